"""Named tuples that kernels pass as one pointer.

Numba passes a tuple as all of its arrays' fields, which for the engine's state is hundreds of arguments a call.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return Reference.__name__ + self.target.instance_class.__name__, ()

    def field(self, name: str) -> Any:
        kind = self.target[self.target.fields.index(name)]
        return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:  # type: ignore[override]
        return kind.field(name)


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    place = cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name))
    if isinstance(kind.field(name), Reference):
        return place
    return _load(builder, place, place.type.pointee)


def _load(builder: Any, place: Any, kind: Any) -> Any:
    """Scalar by scalar, each marked as unchanging, so that it can leave a loop that writes to memory."""
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(place)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = kind(ir.Undefined)
    for index, part in enumerate(kind.elements):
        value = builder.insert_value(value, _load(builder, cgutils.gep_inbounds(builder, place, 0, index), part), index)
    return value


@intrinsic
def by_reference(_: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = cgutils.alloca_once_value(builder, values[0])
        # No instruction, but LLVM cannot see through it, and so moves no load before the store.
        return builder.asm(ir.FunctionType(place.type, [place.type]), "", "=r,0,~{memory}", [place], True)

    return Reference(target)(target), emit
