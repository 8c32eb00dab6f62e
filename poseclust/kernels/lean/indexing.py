"""Read and write single elements without Numba's test for a negative index, which slows every gather.

Only a constant may count from the end of an axis. With bounds checks on, any other negative index is an error.
"""

from typing import Any

from numba.core import cgutils, ir, ir_utils, types
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _Lower(Lower):
    def _address(self, array: Any, index: Any) -> Any:
        """Of one element of a contiguous array; None for any other indexing."""
        kind, context, builder = self.typeof(array.name), self.context, self.builder
        made = ir_utils.guard(ir_utils.get_definition, self.func_ir, index)
        several = isinstance(made, ir.Expr) and made.op == "build_tuple"
        parts = [self.typeof(each.name) for each in (made.items if several else [index])]
        if not (isinstance(kind, types.Array) and kind.layout == "C" and kind.ndim == len(parts)):
            return None
        if not all(isinstance(part, types.Integer) and getattr(part, "literal_value", 0) >= 0 for part in parts):
            return None
        wanted = types.UniTuple(types.intp, len(parts)) if several else types.intp
        given = context.cast(builder, self.loadvar(index.name), self.typeof(index.name), wanted)
        value, model = self.loadvar(array.name), context.data_model_manager[kind]
        offset = None
        for axis, place in enumerate(cgutils.unpack_tuple(builder, given) if several else [given]):
            length = builder.extract_value(value, [model.get_field_position("shape"), axis])
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, place, length, axis)
            offset = builder.add(builder.mul(offset, length), place) if axis else place
        return builder.gep(model.get(builder, value, "data"), [offset], inbounds=True)

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(result, expression, array, index, signature)
        kind = self.typeof(array.name).dtype
        return self.context.cast(self.builder, self.context.unpack_value(self.builder, kind, address), kind, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        kind = self.typeof(array.name).dtype
        stored = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), kind)
        return self.context.pack_value(self.builder, kind, stored, address)


@register_pass(mutates_CFG=True, analysis_only=False)
class DirectLowering(NativeLowering):
    _name = "poseclust_lowering"

    @property
    def lowering_class(self) -> Any:
        return _Lower
