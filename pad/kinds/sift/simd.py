"""Short float32 vectors for numba kernels, which LLVM keeps in the processor's registers.

numba vectorises a loop but cannot hold a tile of sums in registers across one, and that is where
the time goes. Nothing here checks bounds. numba's cache watches only a kernel's own file: after a
change here, delete `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, models, overload, register_model

# Two registers. The features are those that numba compiles for, and files its cache under.
LANES = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16

_FLOATS = types.Array(types.float32, 1, "C", readonly=True)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def _address(context: Any, builder: Any, array: Any, index: Any, vector: Any) -> Any:
    data = context.make_array(_FLOATS)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _spread(builder: Any, scalar: Any, vector: Any) -> Any:
    int32 = ir.IntType(32)
    first = builder.insert_element(vector(None), scalar, int32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(int32, vector.count)(None))


@intrinsic(prefer_literal=True)
def _load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, args[0], args[1], vector), align=4)

    return Vector(lanes.literal_value)(_FLOATS, types.intp, lanes), build


@intrinsic
def _store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, args[0], args[1], args[2].type), align=4)

    return types.void(_FLOATS, types.intp, vector), build


@intrinsic
def _largest(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{vector.lanes}f32"
        kind = ir.FunctionType(ir.FloatType(), [args[0].type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, args, fastmath=["nnan"])

    return types.float32(vector), build


def _binary(emit: Callable[..., Any], result: Any = None) -> Any:
    """An operation on a vector and either another or a number, which stands for every lane."""

    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = args
            return emit(builder, a, b if right == left else _spread(builder, b, a.type))

        return (result or left)(left, left if right == left else types.float32), build

    return operation


def _arithmetic(instruction: str, *operators: Any) -> None:
    operation = _binary(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )

    def apply(a: Any, b: Any) -> Any:
        return operation(a, b)

    def choose(a: Any, b: Any) -> Any:
        return apply if isinstance(a, Vector) else None

    for each in operators:
        overload(each)(choose)


def _bits_at_least(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(a.type.count))
    return builder.zext(bits, ir.IntType(64))


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul)

load: Any = _load  # (array, index, lanes): the vector that starts at this index of a flat array
store: Any = _store  # (array, index, vector)
largest: Any = _largest  # (vector): its largest lane
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
at_least = _binary(_bits_at_least, types.int64)  # bit i is set if a[i] >= b[i]
lowest_bit: Any = trailing_zeros
