"""Compiling: the options, a cache that cannot go stale, and calls through addresses, all on Numba's public API."""

import hashlib
import pickle
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

PLAIN_PYTHON = bool(vars(numba.config)["DISABLE_JIT"])
LEAN = numba.version_info.short == (0, 68) and not PLAIN_PYTHON
if LEAN:
    from . import lean
_CHECKED = bool(vars(numba.config)["BOUNDSCHECK"])

_FOLDERS = [Path(__file__).parents[1] / part for part in ("kernels", "models", "bayes", "field", "clusters")]
_SOURCES = sorted(path for folder in _FOLDERS for path in folder.rglob("*.py"))
# Numba checks only a function's own file for edits, so cache entries are named after all kernel sources, and after
# the ways of compiling that it does not tell apart.
_DIGEST = hashlib.sha256(b"".join([*map(Path.read_bytes, _SOURCES), bytes([LEAN, _CHECKED])])).hexdigest()[:12]

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # a division that cannot raise can be vectorised
    "fastmath": {"reassoc", "contract"},  # wider sets break tests for NaN
    "forceinline": False,  # or a kernel takes it from its first caller, and the last digits depend on which that was
}


def _dispatcher(function: Callable[..., Any], inner: bool, cache: bool = False, **options: Any) -> Any:
    options = _OPTIONS | options
    if LEAN:
        return lean.dispatcher(function, options, inner, cache)
    return (register_jitable(**options) if inner else numba.njit(cache=cache, **options))(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other kernels call, by name."""
    return cast(Function, _dispatcher(function, inner=True))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that is always written into its callers, because a loop round it must vectorise."""
    return cast(Function, _dispatcher(function, inner=True, forceinline=True))


def _as_it_is(_: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, kind, values[0])
        return values[0]

    return kind(kind), emit


# A named tuple as one pointer, which holds until the caller returns. Off the fast path it stays a tuple.
by_reference: Any = lean.by_reference if LEAN else (lambda value: value) if PLAIN_PYTHON else intrinsic(_as_it_is)


def _mending[Result](dispatcher: Any, work: Callable[..., Result], *arguments: Any) -> Result:
    """Do work that may load from the cache. If a file there was cut short, empty the index and compile afresh."""
    try:
        return work(*arguments)
    except EOFError, pickle.UnpicklingError:
        dispatcher.recompile()
        return work(*arguments)


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, or that kernels reach through a `Slot`, and cache it on disk.

    Its arguments must always have the same types: the fast path resolves them once, which saves 2 us a call.
    With bounds checks on, every call is checked against the first.
    """
    if PLAIN_PYTHON:
        return function
    function.__qualname__ += f"_{_DIGEST}"
    try:
        cached = Path(function.__code__.co_filename) in _SOURCES  # no other source is covered by the digest
        dispatcher = _dispatcher(function, inner=False, cache=cached, nogil=True)
    except RuntimeError:  # nowhere to write: compile in each process
        dispatcher = _dispatcher(function, inner=False, nogil=True)
    compiled = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if not LEAN:
            return _mending(dispatcher, dispatcher, *arguments)
        if compiled is None or _CHECKED:
            resolved = _mending(dispatcher, lean.resolved, dispatcher, arguments)
            assert compiled in (None, resolved), f"{function.__name__} was called with other types"
            compiled = resolved
        return compiled(*arguments)

    vars(call)["dispatcher"] = dispatcher
    return cast(Function, call)


def _emit_c_call(context: Any, builder: Any, signature: Any, address: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(context.get_value_type(signature.return_type), [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


class Slot:
    """A kernel signature that is filled at run time, so that its callers compile once for all pose classes.

    `address(f)` gives an integer to keep in a record, and a kernel runs `f` with `call(address, *arguments)`.
    """

    def __init__(self, result: Any, *arguments: Any) -> None:
        self._signature = signature = result(*arguments)
        self._filled: dict[int, Any] = {}  # by address; keeps each function alive

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            passed = [builder.extract_value(values[1], index) for index in range(len(arguments))]
            return (lean.emit_call_at if LEAN else _emit_c_call)(context, builder, signature, values[0], passed)

        def typed(_: Any, address: Any, *given: Any) -> Any:
            return result(numba.int64, numba.types.StarArgTuple.from_types(signature.args)), emit

        self.call: Callable[..., Any] = self._call_plain if PLAIN_PYTHON else intrinsic(typed)

    def _call_plain(self, address: int, *arguments: Any) -> Any:
        return self._filled[address](*arguments)

    def address(self, function: Any) -> int:
        if LEAN:
            return _mending(function.dispatcher, lean.address, function.dispatcher, self._signature)
        if PLAIN_PYTHON:
            address = id(function)
        else:
            build = numba.cfunc(self._signature, cache=bool(function.dispatcher.stats.cache_path), **_OPTIONS)
            function = _mending(function.dispatcher, build, function.__wrapped__)
            address = function.address
        self._filled[address] = function
        return address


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
