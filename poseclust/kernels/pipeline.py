"""A leaner Numba pipeline and cache, which halve the wait at the first call and change no result.

Numba optimises and assembles every function together with all that it calls, so code that lies five calls deep is
compiled five times. Here a kernel that only other kernels call stays as LLVM IR until an entry links it in.
This leans on Numba's internals, so `jit` uses it only with the release that it was written against.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

NUMBA_RELEASE = (0, 68)

# Passes for features that kernels do not use: closures, `with`, array expressions, literal unrolling.
_IDLE_PASSES = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    untyped_passes.ReconstructSSA,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
}


class _EntryLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Without the preliminary round, which is there to prune reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InnerLibrary(JITCodeLibrary):
    """Holds IR for its callers to link, and makes no machine code."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without first importing all that Numba can compile, which takes as long as the rest of a warm start."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class Pipeline(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        library = _InnerLibrary if state.flags.no_cpython_wrapper else _EntryLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (manager,) = super().define_pipelines()
        manager.passes = [each for each in manager.passes if each[0] not in _IDLE_PASSES]
        manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        """With the cycle collector paused: compiling makes millions of objects and frees almost none."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()
