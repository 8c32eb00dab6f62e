"""Short IR for what kernels do most: indexing, slicing, loops over ranges, and calls.

Numba's own is two to ten times as long, and tests every index for being negative, which slows every gather.
Here only a constant may count from the end of an axis. With bounds checks on, any other negative index is an error.
"""

import operator
from math import prod
from typing import Any

from numba.core import callconv, cgutils, ir, ir_utils, types
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_whole = cgutils.intp_t
_SCALARS = {types.int64, types.float64, types.float32, types.boolean}


def emit_call(context: Any, builder: Any, function: Any, result: Any, kinds: Any, arguments: list[Any]) -> Any:
    """In Numba's own calling convention. The callee reports any error straight to the caller's caller."""
    convention = context.call_conv
    place = cgutils.alloca_once(builder, convention.get_return_type(result).pointee)
    passed = convention._get_arg_packer(kinds).as_arguments(builder, arguments)
    code = builder.call(function, [place, convention._get_excinfo_argument(builder.function), *passed])
    failed = builder.icmp_signed("!=", code, callconv.RETCODE_OK)
    if result == types.none:
        failed = builder.and_(failed, builder.icmp_signed("!=", code, callconv.RETCODE_NONE))
    with builder.if_then(failed, likely=False):
        builder.ret(code)
    return context.get_returned_value(builder, result, builder.load(place))


class _Lower(Lower):
    def _struct(self, kind: Any, **fields: Any) -> Any:
        """Fields that are not given are zero."""
        model = self.context.data_model_manager[kind]
        value = model.get_value_type()(None)
        for name, field in fields.items():
            value = model.set(self.builder, value, field, name)
        return value

    def _field(self, variable: Any, name: str, *inner: int) -> Any:
        place = self.context.data_model_manager[self.typeof(variable.name)].get_field_position(name)
        return self.builder.extract_value(self.loadvar(variable.name), [place, *inner])

    def _nested(self, kind: Any, record: Any, name: str) -> Any:
        """An array within a record."""
        offset, item = self.typeof(record.name).offset(name), self.context.get_data_type(kind.dtype)
        data = cgutils.get_record_member(self.builder, self.loadvar(record.name), offset, item)
        shape, strides = (cgutils.ir.Constant.literal_array([*map(_whole, row)]) for row in (kind.shape, kind.strides))
        sizes = {"nitems": _whole(prod(kind.shape)), "itemsize": _whole(kind.strides[-1])}
        return self._struct(kind, data=data, shape=shape, strides=strides, **sizes)

    def _run(self, kind: Any, array: Any, index: Any) -> Any:
        """A row of a matrix, or a slice of a row. Only its end may be negative."""
        builder, length = self.builder, self._field(array, "shape", 0)
        if self.typeof(index.name) == types.slice2_type:
            first, last = self._field(index, "start"), self._field(index, "stop")
            last = builder.select(cgutils.is_neg_int(builder, last), builder.add(last, length), last)
            last = builder.select(builder.icmp_signed("<", last, length), last, length)
            count = builder.select(builder.icmp_signed("<", first, last), builder.sub(last, first), _whole(0))
        else:
            row = self.context.cast(builder, self.loadvar(index.name), self.typeof(index.name), types.intp)
            count = self._field(array, "shape", 1)
            first = builder.mul(row, count)
        size = self._field(array, "itemsize")
        shape, strides = (cgutils.pack_array(builder, [each]) for each in (count, size))
        data = builder.gep(self._field(array, "data"), [first])
        return self._struct(kind, data=data, nitems=count, itemsize=size, shape=shape, strides=strides)

    def _first_of_range(self, kind: Any, span: Any) -> Any:
        start, stop, step = (self._field(span, name) for name in ("start", "stop", "step"))
        with self.builder.if_then(cgutils.is_null(self.builder, step), likely=False):
            self.call_conv.return_user_exc(self.builder, ValueError, ("range() arg 3 must not be zero",))
        return self._struct(kind, iter=cgutils.alloca_once_value(self.builder, start), stop=stop, step=step)

    def _next_of_range(self, kind: Any, iterator: Any) -> Any:
        place, stop, step = (self._field(iterator, name) for name in ("iter", "stop", "step"))
        builder, value = self.builder, self.builder.load(place)
        builder.store(builder.add(value, step, flags=["nsw"]), place)
        above, below = (builder.icmp_signed(order, value, stop) for order in "><")
        return self._struct(kind, first=value, second=builder.select(cgutils.is_neg_int(builder, step), above, below))

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op == "getattr" and isinstance(kind, types.NestedArray):
            return self._nested(kind, expression.value, expression.attr)
        if expression.op == "getiter" and self.typeof(expression.value.name) == types.range_state64_type:
            return self._first_of_range(kind, expression.value)
        if expression.op == "iternext" and self.typeof(expression.value.name) == types.range_iter64_type:
            return self._next_of_range(kind, expression.value)
        return super().lower_expr(kind, expression)

    def lower_binop(self, kind: Any, expression: Any, operation: Any) -> Any:
        """Without typing it again for each constant, which only a power gains by."""
        signature, names = self.fndesc.calltypes[expression], (expression.lhs.name, expression.rhs.name)
        if operation in (operator.pow, operator.ipow) or not all(each in _SCALARS for each in signature.args):
            return super().lower_binop(kind, expression, operation)
        context, builder = self.context, self.builder
        sides = zip(names, signature.args, strict=True)
        values = [context.cast(builder, self.loadvar(name), self.typeof(name), side) for name, side in sides]
        return context.cast(
            builder, context.get_function(operation, signature)(builder, values), signature.return_type, kind
        )

    def delvar(self, name: str) -> None:
        """Kernels count no references."""

    def _lower_call_normal(self, callee: Any, call: Any, signature: Any) -> Any:
        if not isinstance(callee, types.Dispatcher):
            return super()._lower_call_normal(callee, call, signature)
        compiled = callee.dispatcher.overloads[signature.args]
        self.context.add_linking_libs([compiled.library])
        function = self.context.declare_function(self.builder.module, compiled.fndesc)
        arguments = self.fold_call_args(callee, signature, call.args, call.vararg, call.kws)
        return emit_call(self.context, self.builder, function, signature.return_type, signature.args, arguments)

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
        offset = None
        for axis, place in enumerate(cgutils.unpack_tuple(builder, given) if several else [given]):
            length = self._field(array, "shape", axis)
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, place, length, axis)
            offset = builder.add(builder.mul(offset, length), place) if axis else place
        return builder.gep(self._field(array, "data"), [offset], inbounds=True)

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        whole, part = self.typeof(array.name), self.typeof(index.name)
        if isinstance(result, types.Array) and isinstance(whole, types.Array) and whole.layout == "C":
            sliced, counted = part == types.slice2_type, part in types.integer_domain
            if whole.ndim == (1 if sliced else 2 if counted else 0) and not self.context.enable_boundscheck:
                return self._run(result, array, index)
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
