"""Ops on single elements. PyTorch has already chosen the result's type."""

import functools
import operator
from collections.abc import Callable

import numpy as np
import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from tilefold._array import Array, elementwise, floats
from tilefold._array.primitives import apply, cast, like, select, widen
from tilefold._array.promotion import BOOL, INT64, DType, is_float
from tilefold._torch.nodes import ELEMENT_TYPES
from tilefold._torch.ops.table import (
    Operand,
    Result,
    computed,
    converted,
    lowers,
    require,
    require_floats,
    require_numbers,
)
from tilefold._tracing import emit_one

Formula = Callable[..., Array]


def _promoting(names: str, formula: Formula, takes_bools: bool = True) -> None:
    """The formula gets its operands in the type that the result is computed in."""

    @lowers(names)
    def lower(result: Result, *operands: Operand) -> Array:
        if not takes_bools:
            require_numbers(result.dtype)
        return formula(*[computed(operand, result.dtype) for operand in operands])


def _op(name: str) -> Formula:
    return functools.partial(apply, name)


def _activation(name: str) -> Formula:
    return lambda x: emit_one("activation", x, function=name)


def _with_scalars(name: str) -> str:
    return f"{name}.Tensor {name}.Scalar"


# Arithmetic

for _name in ["abs", "neg", "sqrt", "exp", "expm1", "log", "log1p", "erf"]:
    _promoting(_name, _op(_name))
for _name in ["sin", "cos", "tan", "asin", "acos", "atan"]:
    _promoting(_name, _op(_name))
    _promoting(f"{_name}h", _op(f"{_name}h"))
for _name in ["exp2", "log2", "log10", "atan2"]:
    _promoting(_name, getattr(floats, _name))
for _name in ["floor", "ceil", "trunc", "round"]:
    _promoting(_name, getattr(floats, _name), takes_bools=False)
for _name in ["minimum", "maximum", "fmin", "fmax", "reciprocal"]:
    _promoting(_name, getattr(elementwise, _name))
_promoting(_with_scalars("mul"), operator.mul)
_promoting(_with_scalars("div"), _op("div"))
_promoting(_with_scalars("copysign"), floats.copysign)
_promoting("rsqrt", lambda x: 1 / floats.sqrt(x))
_promoting(
    "sign sgn", lambda x: x if x.dtype == BOOL else cast(x > 0, x.dtype) - cast(x < 0, x.dtype)
)


@lowers("hypot")
def _hypot(result: Result, a: Array, b: Array) -> Array:
    require(is_float(a.dtype) or is_float(b.dtype), "it is compiled only for floats")
    return floats.hypot(computed(a, result.dtype), computed(b, result.dtype))


def _type_of(operand: Operand) -> DType:
    return operand.dtype if isinstance(operand, Array) else np.dtype(type(operand))


def _scaled(result: Result, operand: Operand, alpha: Operand) -> Array:
    x = computed(operand, result.dtype)
    require(is_float(result.dtype) or not isinstance(alpha, float), "alpha is no integer")
    require(result.dtype == BOOL or not isinstance(alpha, bool), "alpha is a bool")
    return x if isinstance(alpha, int) and alpha == 1 else x * computed(alpha, result.dtype)


@lowers(_with_scalars("add"))
def _add(result: Result, a: Operand, b: Operand, alpha: Operand = 1) -> Array:
    return computed(a, result.dtype) + _scaled(result, b, alpha)


@lowers(_with_scalars("sub"))
def _subtract(result: Result, a: Operand, b: Operand, alpha: Operand = 1) -> Array:
    for operand in (a, b):
        require_numbers(_type_of(operand))
    return computed(a, result.dtype) - _scaled(result, b, alpha)


def _dividing(formula: Formula, result: Result, a: Operand, b: Operand) -> Array:
    require_numbers(result.dtype)
    divisor = computed(b, result.dtype)
    if not is_float(result.dtype) and (isinstance(b, Array) or b == 0):
        # Dividing integers by 0 must fail the call, as an index of 1 into one element does.
        zeros = emit_one("checked_indices", cast(divisor == 0, INT64), 1)
        divisor = divisor + cast(zeros, divisor.dtype)
    return formula(computed(a, result.dtype), divisor)


lowers("floor_divide floor_divide.Scalar")(functools.partial(_dividing, elementwise.floor_divide))
lowers(_with_scalars("fmod"))(functools.partial(_dividing, _op("rem")))
lowers(f"{_with_scalars('remainder')} remainder.Scalar_Tensor")(
    functools.partial(_dividing, _op("mod"))
)


@lowers("div.Tensor_mode div.Scalar_mode")
def _divide(result: Result, a: Operand, b: Operand, *, rounding_mode: str | None) -> Array:
    formulas: dict[str | None, Formula] = {
        None: _op("div"),
        "floor": elementwise.floor_divide,
        "trunc": lambda x, y: floats.trunc(cast(apply("div", x, y), result.dtype)),
    }
    require(rounding_mode in formulas, f"there is no rounding mode {rounding_mode}")
    return _dividing(formulas[rounding_mode], result, a, b)


@lowers("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar")
def _power(result: Result, base: Operand, exponent: Operand) -> Array:
    require_numbers(_type_of(base))
    x = computed(base, result.dtype)
    if isinstance(exponent, Array):
        if not is_float(result.dtype) and isinstance(result.fake_arguments[1], torch.SymInt):
            exponent = emit_one("checked_indices", exponent, 2**62)
    elif abs(exponent) == 0.5:  # which PyTorch takes as a root, so that -inf gives NaN
        return floats.sqrt(x) if exponent > 0 else elementwise.reciprocal(floats.sqrt(x))
    else:
        require(is_float(result.dtype) or exponent >= 0, "the exponent is negative")
    return apply("pow", x, computed(exponent, result.dtype))


@lowers("round.decimals")
def _round(result: Result, x: Array, *, decimals: int) -> Array:
    require_floats(x)
    return floats.round(widen(x), decimals)


# Comparisons, logic and bits


def _comparison(formula: Formula, result: Result, a: Array, b: Operand) -> Array:
    _, common = elementwise_dtypes(
        *result.fake_arguments, type_promotion_kind=ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    )
    require(common in ELEMENT_TYPES, "a number is complex")
    return formula(converted(a, ELEMENT_TYPES[common]), converted(b, ELEMENT_TYPES[common]))


def _logical(name: str, result: Result, *operands: Array) -> Array:
    return apply(name, *[cast(operand, BOOL) for operand in operands])


for _name in ["eq", "ne", "lt", "le", "gt", "ge"]:
    lowers(_with_scalars(_name))(functools.partial(_comparison, getattr(operator, _name)))
for _name in ["and", "or", "xor"]:
    lowers(f"logical_{_name}")(functools.partial(_logical, _name))
    _promoting(f"{_with_scalars(f'bitwise_{_name}')} bitwise_{_name}.Scalar_Tensor", _op(_name))
for _side in ("left", "right"):
    _names = [
        f"bitwise_{_side}_shift.{kind}" for kind in ("Tensor", "Tensor_Scalar", "Scalar_Tensor")
    ]
    _promoting(" ".join([*_names, _with_scalars(f"__{_side[0]}shift__")]), _op(f"shift_{_side}"))
lowers("logical_not")(functools.partial(_logical, "not"))
_promoting("bitwise_not", _op("not"))
lowers("isnan")(lambda result, x: floats.isnan(x))
lowers("isinf")(lambda result, x: floats.isinf(x))
lowers("signbit")(lambda result, x: floats.signbit(x))

# Choosing


@lowers("where.self")
def _where(result: Result, condition: Array, a: Array, b: Array) -> Array:
    return select(condition, converted(a, result.dtype), converted(b, result.dtype))


@lowers("clamp clamp.Tensor")
def _clamp(
    result: Result, x: Array, min: Operand | None = None, max: Operand | None = None
) -> Array:
    require_numbers(result.dtype)
    require(min is not None or max is not None, "it has no bound")
    x = converted(x, result.dtype)
    for op, bound in (("max", min), ("min", max)):
        x = x if bound is None else apply(op, x, converted(bound, result.dtype))
    return x


@lowers("hardtanh")
def _hardtanh(result: Result, x: Array, min_val: Operand = -1, max_val: Operand = 1) -> Array:
    return _clamp(result, x, min_val, max_val)


# Activations

_promoting("relu", _activation("relu"), takes_bools=False)
_promoting("sigmoid", _activation("sigmoid"))


def _on_floats(names: str) -> Callable[[Formula], None]:
    def register(formula: Formula) -> None:
        @lowers(names)
        def lower(result: Result, x: Array, *args: object, **kwargs: object) -> Array:
            require_floats(x)
            return formula(widen(x), *args, **kwargs)

    return register


_on_floats("mish")(_activation("mish"))
_on_floats("hardswish")(_activation("hard_swish"))
_on_floats("silu")(lambda x: x * _activation("sigmoid")(x))


@_on_floats("gelu")
def _gelu(x: Array, *, approximate: str = "none") -> Array:
    require(approximate in ("none", "tanh"), f"there is no approximation {approximate}")
    return _activation("gelu" if approximate == "none" else "gelu_tanh")(x)


@_on_floats("leaky_relu")
def _leaky_relu(x: Array, negative_slope: Operand = 0.01) -> Array:
    return select(x > 0, x, x * converted(negative_slope, x.dtype))


@_on_floats("softplus")
def _softplus(x: Array, beta: Operand = 1, threshold: Operand = 20) -> Array:
    factor = converted(beta, x.dtype)
    is_linear = x * factor > converted(threshold, x.dtype)
    return select(is_linear, x, _activation("softplus")(x * factor) / factor)


@_on_floats("elu")
def _elu(x: Array, alpha: Operand = 1, scale: Operand = 1, input_scale: Operand = 1) -> Array:
    below = floats.expm1(x * converted(input_scale, x.dtype)) * converted(alpha, x.dtype)
    return select(x > like(x, 0), x, below) * converted(scale, x.dtype)
