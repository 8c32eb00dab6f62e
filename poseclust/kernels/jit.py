"""The one place that calls Numba: compile options, a cache that cannot go stale, and calls through addresses."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from .pipeline import NUMBA_RELEASE, Cache, Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

PLAIN_PYTHON = bool(vars(numba.config)["DISABLE_JIT"])
_CHECKED = bool(vars(numba.config)["BOUNDSCHECK"])

_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(
    path for part in ("kernels", "models", "bayes", "field", "clusters") for path in (_PACKAGE / part).glob("*.py")
)
# Numba checks only a function's own file for edits, so cache entries are named after all kernel sources.
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]
if _CHECKED:  # nor does it tell checked code from unchecked
    _DIGEST += "_checked"

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # a division that cannot raise can be vectorised
    "fastmath": {"reassoc", "contract"},  # wider sets break tests for NaN
    "no_cfunc_wrapper": True,
    "_nrt": False,  # kernels never allocate, so they count no references
}
_LEAN = numba.version_info.short == NUMBA_RELEASE
if _LEAN:
    _OPTIONS["pipeline_class"] = Pipeline


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    if Path(function.__code__.co_filename) not in _SOURCES:
        raise ImportError(f"kernel {function.__name__} lies outside the sources that the cache digest covers")
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    if not PLAIN_PYTHON:
        # Left alone, Numba compiles a callee again for each constant that it is passed.
        resolve = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, named: resolve(tuple(map(numba.types.unliteral, args)), named)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call, by name."""
    return cast(Function, _compile(function, no_cpython_wrapper=True))


def inlined(function: Function) -> Function:
    """A kernel that is always written into its callers, because a loop round it must vectorise."""
    return cast(Function, _compile(function, no_cpython_wrapper=True, forceinline=True))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, or that kernels reach through a `Slot`. It is cached on disk."""
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = _compile(function, nogil=True)
    if not PLAIN_PYTHON:
        with suppress(RuntimeError):  # nowhere to write: compile in each process
            if _LEAN:
                dispatcher._cache = Cache(function)
            else:
                dispatcher.enable_caching()
    return cast(Function, dispatcher)


def steady_entry(function: Function) -> Function:
    """An entry whose arguments always have the same types. These are resolved once, which saves 2 us a call.

    With bounds checks on, every call is checked against the first.
    """
    dispatcher: Any = entry(function)
    if PLAIN_PYTHON:
        return cast(Function, dispatcher)
    compiled = None

    @wraps(dispatcher, updated=())
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None or _CHECKED:
            resolved = dispatcher.compile(tuple(map(numba.typeof, arguments)))
            assert compiled in (None, resolved), f"{function.__name__} was called with other types"
            compiled = resolved
        return compiled(*arguments)

    return cast(Function, call)


class Slot:
    """A kernel signature that is filled at run time, so that its callers compile once for all pose classes.

    `address(f)` gives an integer to keep in a record, and a kernel runs `f` with `call(address, *arguments)`.
    """

    def __init__(self, result: Any, *arguments: Any) -> None:
        self._signature = signature = result(*arguments)
        self._plain: dict[int, Callable[..., Any]] = {}

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            convention = context.call_conv
            pointer = builder.inttoptr(values[0], convention.get_function_type(result, arguments).as_pointer())
            passed = [builder.extract_value(values[1], index) for index in range(len(arguments))]
            status, value = convention.call_function(builder, pointer, result, arguments, passed)
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return value

        def typed(_: Any, address: Any, *given: Any) -> Any:
            return result(numba.int64, numba.types.StarArgTuple.from_types(signature.args)), emit

        self.call: Callable[..., Any] = self._call_plain if PLAIN_PYTHON else intrinsic(typed)

    def _call_plain(self, address: int, *arguments: Any) -> Any:
        return self._plain[address](*arguments)

    def address(self, function: Any) -> int:
        if PLAIN_PYTHON:
            self._plain[id(function)] = function
            return id(function)
        function.compile(self._signature)
        compiled = function.overloads[self._signature.args]
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


count_bits: Any = (lambda word: int(word).bit_count()) if PLAIN_PYTHON else intrinsic(_count_bits)


def _copy_plain(source: Any, start: int, target: Any, first: int, count: int) -> None:
    target[first : first + count] = source[start : start + count]


def _copy_run(_: Any, source: Any, start: Any, target: Any, first: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        origin, goal = (
            builder.gep(context.make_array(signature.args[i])(context, builder, values[i]).data, [values[i + 1]])
            for i in (0, 2)
        )
        cgutils.raw_memcpy(builder, goal, origin, values[4], source.dtype.bitwidth // 8)

    return numba.void(source, numba.int64, target, numba.int64, numba.int64), emit


# target[first : first + count] = source[start : start + count], as a few vector moves. Slices take seconds to compile.
copy_run: Callable[..., None] = _copy_plain if PLAIN_PYTHON else intrinsic(_copy_run)
