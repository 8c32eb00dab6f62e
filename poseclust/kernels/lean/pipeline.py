"""Compile each kernel once.

Numba optimises and assembles every function together with all that it calls, so code that lies five calls deep is
compiled five times. Here a kernel that only other kernels call stays as LLVM IR until an entry links it in.
"""

import gc
from collections.abc import Callable
from graphlib import TopologicalSorter
from types import SimpleNamespace
from typing import Any, ClassVar

import llvmlite.binding as llvm
import numba
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NativeLowering

from .lowering import DirectLowering, emit_call
from .references import Reference

# Passes for features that kernels do not use: closures, `with`, array expressions, literal unrolling, reference counts.
_IDLE_PASSES = {
    "WithLifting",
    "InlineClosureLikes",
    "RewriteSemanticConstants",
    "DeadBranchPrune",
    "RewriteDynamicRaises",
    "MakeFunctionToJitFunction",
    "InlineInlinables",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "LiteralPropagationSubPipelinePass",
    "ReconstructSSA",
    "PreLowerStripPhis",
    "InlineOverloads",
    "NopythonRewrites",
    "NoPythonSupportedFeatureValidation",
    "IRLegalization",
}


class _Library(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Simplify it only enough to make it small, as the entry's passes go over it all again."""
        parsed = llvm.parse_assembly(cgutils.normalize_ir_text(str(module)))
        parsed.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(parsed, self._codegen._pass_builder())
        self._final_module.link_in(parsed)


class _EntryLibrary(_Library):
    def finalize(self) -> None:
        """Link each kernel once, and after its callers, since the linker leaves out what nothing calls yet."""
        calls, waiting = {}, [self]
        while waiting:
            if (library := waiting.pop()) not in calls:
                calls[library] = library._linking_libraries if isinstance(library, _Library) else []
                waiting += calls[library]
        self._linking_libraries = [*TopologicalSorter(calls).static_order()][-2::-1]
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Without the preliminary round, which is there to prune reference counts."""
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":  # a kernel; LLVM may then drop arguments that it never reads
                function.linkage = "internal"
                # One that takes a reference is mostly a long move, cheap to call and slow to compile twice.
                if Reference.__name__ in function.name and b"alwaysinline" not in b"".join(function.attributes):
                    function.add_function_attribute("noinline")
        tuning = llvm.create_pipeline_tuning_options(3)
        tuning.slp_vectorization = tuning.loop_vectorization = True
        tuning.loop_interleaving = False  # longer code, which these short loops run no faster
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _InnerLibrary(_Library):
    """Holds one kernel's IR for the entries to link, and makes no machine code."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without first importing all that Numba can compile, which takes as long as the rest of a warm start."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Typing:
    """Numba's typing context, with a memory. It would try every overload of an operator again at each use."""

    _signatures: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, named: Any) -> Any:
        key = function, *arguments, *named.items()
        if self._signatures.get(key) is None:
            self._signatures[key] = self._context.resolve_function_type(function, arguments, named)
        return self._signatures[key]


class Pipeline(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        library = _InnerLibrary if state.flags.no_cpython_wrapper else _EntryLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _Typing(state.typingctx)
        (manager,) = super().define_pipelines()
        manager.passes = [
            (DirectLowering if each is NativeLowering else each, name)
            for each, name in manager.passes
            if each.__name__ not in _IDLE_PASSES
        ]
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


def dispatcher(function: Callable[..., Any], options: dict[str, Any], inner: bool, cache: bool) -> Any:
    """Kernels never allocate, so they count no references. An `inner` one is only called by other kernels."""
    private: dict[str, Any] = {
        "_nrt": False,
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": inner,
        "pipeline_class": Pipeline,
    }
    compiler = numba.njit(**options, **private)(function)
    # Left alone, Numba compiles a callee again for each constant that it is passed.
    resolve = compiler.get_call_template
    compiler.get_call_template = lambda args, named: resolve(tuple(map(numba.types.unliteral, args)), named)
    if cache:
        compiler._cache = Cache(function)
    return compiler


def resolved(compiler: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these arguments' types, which takes calls without looking at their types again."""
    return compiler.compile(tuple(map(numba.typeof, arguments)))


def address(compiler: Any, signature: Any) -> int:
    compiler.compile(signature)
    compiled = compiler.overloads[signature.args]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def emit_call_at(context: Any, builder: Any, signature: Any, address: Any, arguments: list[Any]) -> Any:
    result = signature.return_type
    function = builder.inttoptr(address, context.call_conv.get_function_type(result, signature.args).as_pointer())
    return emit_call(context, builder, function, result, signature.args, arguments)
