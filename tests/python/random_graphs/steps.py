"""The ways to grow a graph. Each takes the builder and a value, and gives a new value."""

import math

import numpy as np

from . import reference as ref
from .builder import DTYPES, MAX_ELEMENTS, RUNS, SMALL_SIZES, bulk, fixed, is_fixed, times
from .reference import BOOL, FLOATS, INT64, chosen, discrete, moved, need

MAX_PRODUCTS = 4_000_000
STEPS = []


def step(weight):
    def register(function):
        STEPS.append((function, weight))
        return function

    return register


def on_first(compute):
    """For an op whose other operands, such as axes, the generator knows already."""
    return lambda x, *_: compute(x)


def limits(dtype):
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def is_finite(x):
    return all(np.isfinite(run.value).all() for run in x.runs)


def as_float(g, x):
    return x if x.dtype in FLOATS else g.cast(x, FLOATS[0])


# Elementwise


def broadcast_size(a, b):
    need(all(p == q or 1 in (p, q) for p, q in zip(a, b, strict=True)))
    return tuple(q if p == 1 else p for p, q in zip(a, b, strict=True))


def narrowed(g, shape):
    """A shape that broadcasts to `shape`, now and then in only some of the runs."""
    result = []
    for size in shape[g.random.randint(0, len(shape)) if g.chance(0.4) else 0 :]:
        if g.chance(0.04):
            result.append(tuple(1 if g.chance(0.5) else number for number in size))
        else:
            result.append(fixed(1) if g.chance(0.25) else size)
    return result


def partner(g, x, dtype):
    """A value that broadcasts with `x`."""
    if g.chance(0.45):
        other = g.random.choice(g.pool)
    else:
        wider = [g.size() if size == fixed(1) and g.chance(0.4) else size for size in x.shape]
        other = g.fresh(dtype, narrowed(g, wider))
    shapes = [[fixed(1)] * (max(x.rank, other.rank) - v.rank) + v.shape for v in (x, other)]
    need(bulk(*map(broadcast_size, *shapes)) <= MAX_ELEMENTS)
    return g.cast(other, dtype)


COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
BITWISE = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}


def binary_op(g, op, a, b):
    dtype = a.dtype
    compute = {
        "Add": ref.added(dtype, np.add),
        "Sub": ref.added(dtype, np.subtract),
        "Mul": ref.multiplied(dtype),
        "Div": ref.divided(dtype) if dtype in FLOATS else discrete(ref.truncating_quotient),
        "Mod": discrete(np.mod),
        "Min": chosen(np.minimum, np.maximum),
        "Max": chosen(np.maximum, np.maximum),
        **{name: discrete(function) for name, function in (LOGIC | BITWISE).items()},
    }[op]
    return g.node(op, [a, b], compute)


@step(20)
def binary(g, x):
    ops = ["Add", "Add", "Sub", "Mul", "Mul", "Div", "Min", "Max"]
    if x.dtype not in FLOATS:
        ops = list(LOGIC) if x.dtype == BOOL else [*ops, "Mod", g.random.choice(list(BITWISE))]
    operands = [x, partner(g, x, x.dtype)]
    g.random.shuffle(operands)
    return binary_op(g, g.random.choice(ops), *operands)


@step(3)
def compare(g, x):
    op = g.random.choice(list(COMPARISONS))
    return g.node(op, [x, partner(g, x, x.dtype)], discrete(COMPARISONS[op]), BOOL)


@step(4)
def select(g, x):
    condition = compare(g, x) if g.chance(0.5) else g.operand(BOOL, narrowed(g, x.shape))
    if x.dtype in FLOATS and g.chance(0.2):
        other = g.constant(-np.inf, x.dtype)
    else:
        other = g.operand(x.dtype, narrowed(g, x.shape))

    def compute(mask, a, b):
        return moved(lambda p, q: np.where(mask.value, p, q))(a, b)

    return g.node("Where", [condition, x, other], compute, x.dtype)


def erf(value):
    return np.vectorize(math.erf, otypes=[np.float64])(value)


def unary_op(g, op, x):
    compute = {
        "Neg": chosen(np.negative, np.asarray),
        "Abs": chosen(np.abs, np.asarray),
        "Relu": chosen(lambda value: np.maximum(value, 0), np.asarray),
        "Sign": discrete(np.sign),
        "Floor": discrete(np.floor),
        "Round": discrete(np.rint),
        "Not": discrete(np.logical_not),
        "Exp": ref.monotonic(x.dtype, np.exp, floor=1e-30),
        "Log": ref.monotonic(x.dtype, np.log),
        "Sqrt": ref.monotonic(x.dtype, np.sqrt),
        "Tanh": ref.monotonic(x.dtype, np.tanh),
        "Erf": ref.monotonic(x.dtype, erf),
        "Sigmoid": ref.monotonic(x.dtype, lambda value: 1 / (1 + np.exp(-value)), floor=1),
    }[op]
    return g.node(op, [x], compute)


@step(8)
def unary(g, x):
    ops = ["Not"] if x.dtype == BOOL else ["Neg", "Abs", "Relu", "Sign"]
    if x.dtype in FLOATS:
        ops += ["Abs", "Floor", "Round", "Exp", "Log", "Sqrt", "Tanh", "Erf", "Sigmoid"]
    op = g.random.choice(ops)
    if op in ("Log", "Sqrt"):
        x = binary_op(g, "Add", unary_op(g, "Abs", x), g.constant(1, x.dtype))
    return unary_op(g, op, x)


def square(g, x):
    need(x.dtype != BOOL)
    if g.chance(0.5):
        return binary_op(g, "Mul", x, x)
    return g.node("Pow", [x, g.constant(2, x.dtype)], lambda a, _: ref.multiplied(x.dtype)(a, a))


@step(6)
def cast(g, x):
    dtype = g.random.choice(DTYPES)
    need(dtype != x.dtype)
    return g.cast(x, dtype)


# Views


def transposed(g, x, order):
    return g.node("Transpose", [x], moved(lambda value: value.transpose(order)), perm=order)


@step(7)
def transpose(g, x):
    need(x.rank > 1)
    return transposed(g, x, g.random.sample(range(x.rank), x.rank))


@step(6)
def strided_slice(g, x):
    axis = g.axis(x)
    stride = g.random.choice([1, 1, 1, 2, 3, -1, -1, -2])
    start, end = g.random.choice([0, 0, 1, 2, -3]), g.random.choice([2**63 - 1, 2**63 - 1, -1, 5])
    if stride < 0:
        start, end = -1, g.random.choice([-(2**63), 0])
    index = (slice(None),) * (axis % x.rank) + (slice(start, end, stride),)
    arguments = [g.constant([number]) for number in (start, end, axis, stride)]
    return g.node("Slice", [x, *arguments], on_first(moved(lambda value: value[index])))


@step(4)
def pad(g, x):
    need(x.rank > 0)
    before, after = (g.random.choices([0, 0, 0, 1, 2, 3], k=x.rank) for _ in range(2))
    amounts = list(zip(before, after, strict=True))
    operands = [x, g.constant(before + after)]
    if g.chance(0.2):
        mode = g.random.choice(["edge", "reflect", "wrap"])
        need(all(min(size) > max(pair) for size, pair in zip(x.shape, amounts, strict=True)))
        compute = on_first(moved(lambda value: np.pad(value, amounts, mode)))
        return g.node("Pad", operands, compute, mode=mode)
    padded = moved(lambda value, fill: np.pad(value, amounts, constant_values=fill))
    return g.node("Pad", [*operands, g.fresh(x.dtype, [])], lambda a, _, fill: padded(a, fill))


@step(5)
def concat(g, x):
    axis = g.axis(x)
    pieces = [x]
    for _ in range(g.random.choice([1, 1, 1, 2, 3, 4])):
        shape = x.shape
        if g.chance(0.5):
            shape[axis] = g.size()
        pieces.append(g.operand(x.dtype, shape))
    g.random.shuffle(pieces)
    return g.node("Concat", pieces, moved(lambda *parts: np.concatenate(parts, axis)), axis=axis)


def unsqueezed(g, x, axis):
    compute = on_first(moved(lambda value: np.expand_dims(value, axis)))
    return g.node("Unsqueeze", [x, g.constant([axis])], compute)


@step(2)
def unsqueeze(g, x):
    return unsqueezed(g, x, g.random.randint(0, x.rank))


@step(3)
def expand(g, x):
    if fixed(1) not in x.shape:
        x = unsqueeze(g, x)
    sizes = [*g.known_sizes(), fixed(3)]
    shape = [g.random.choice(sizes) if size == fixed(1) else size for size in x.shape]
    need(bulk(*shape) <= MAX_ELEMENTS)

    def compute(a, target):
        return moved(lambda value: np.broadcast_to(value, target.value))(a)

    return g.node("Expand", [x, g.shape_tensor(shape)], compute)


@step(1)
def tile(g, x):
    need(x.rank > 0)
    repeats = g.random.choices([1, 1, 2, 3], k=x.rank)
    need(bulk(*x.shape) * math.prod(repeats) <= MAX_ELEMENTS)
    return g.node("Tile", [x, g.constant(repeats)], on_first(moved(lambda v: np.tile(v, repeats))))


def reshaped(g, x, shape):
    """At most one size may be new, and it is spelled -1."""
    new = [k for k, size in enumerate(shape) if not is_fixed(size) and size not in g.known_sizes()]
    need(len(new) <= 1)
    spelled = [fixed(-1) if k in new else size for k, size in enumerate(shape)]
    need(not new or 0 not in times(*spelled))

    def compute(a, target):
        return moved(lambda value: value.reshape(target.value))(a)

    return g.node("Reshape", [x, g.shape_tensor(spelled)], compute, allowzero=int(not new))


@step(5)
def merge_axes(g, x):
    need(x.rank > 1)
    first = g.random.randrange(x.rank - 1)
    last = g.random.randint(first + 2, x.rank)
    return reshaped(g, x, [*x.shape[:first], times(*x.shape[first:last]), *x.shape[last:]])


def split_size(g, size):
    divisors = [
        divisor
        for divisor in [*g.known_sizes(), *map(fixed, (2, 3, 4, 8))]
        if divisor not in (size, fixed(1)) and 0 not in divisor and not np.mod(size, divisor).any()
    ]
    need(divisors)
    divisor = g.random.choice(divisors)
    return g.random.sample([divisor, tuple(np.floor_divide(size, divisor).tolist())], 2)


@step(8)
def split_axis(g, x):
    axis = g.axis(x) % x.rank
    return reshaped(g, x, [*x.shape[:axis], *split_size(g, x.shape[axis]), *x.shape[axis + 1 :]])


@step(2)
def reshape_across_axes(g, x):
    """A reshape that no splitting and merging of loops can follow."""
    need(x.rank > 1)
    return reshaped(g, x, g.random.sample(x.shape, x.rank))


# Indexing


def gathered(g, op, x, indices, axis):
    take = np.take if op == "Gather" else np.take_along_axis

    def compute(a, index):
        return moved(lambda value: take(value, index.value, axis))(a)

    return g.node(op, [x, indices], compute, axis=axis)


def fresh_indices(g, shape, size):
    need(min(size) > 0 and bulk(*shape) <= MAX_ELEMENTS)
    dtype = g.random.choice([np.dtype(np.int32), INT64])
    shapes = [[size[run] for size in shape] for run in range(RUNS)]
    if all(map(is_fixed, shape)) and g.chance(0.5):
        return g.constant(g.numbers.integers(-min(size), min(size), shapes[0]), dtype)
    draws = [g.numbers.integers(-n, n, s, dtype) for n, s in zip(size, shapes, strict=True)]
    return g.input(dtype, draws)


@step(4)
def gather(g, x):
    axis = g.axis(x)
    shape = x.shape
    if g.chance(0.3):
        shape[axis] = g.size()
        return gathered(g, "GatherElements", x, fresh_indices(g, shape, x.shape[axis]), axis)
    index_shape = [g.size() for _ in range(g.random.choice([0, 1, 1, 2]))]
    shape[axis] = times(*index_shape)
    need(bulk(*shape) <= MAX_ELEMENTS)
    return gathered(g, "Gather", x, fresh_indices(g, index_shape, x.shape[axis]), axis)


@step(2)
def positions(g, x):
    """Combines `x` with the positions along its last axis."""
    need(x.rank > 0 and x.dtype != BOOL)
    count = g.node("Squeeze", [g.size_tensor(x.shape[-1])], moved(np.squeeze))
    ramp = g.node("Range", [g.constant(0), count, g.constant(1)], discrete(np.arange))
    return binary_op(g, g.random.choice(["Add", "Min"]), x, g.cast(ramp, x.dtype))


@step(1)
def triangle(g, x):
    need(x.rank > 1)
    upper = g.chance(0.5)
    return g.node("Trilu", [x], moved(np.triu if upper else np.tril), upper=int(upper))


# Reductions


def some_axes(g, x):
    need(x.rank > 0)
    if g.chance(0.35):
        return (-1,)
    axes = g.random.sample(range(x.rank), min(x.rank, g.random.choice([1, 1, 2, 2, 3])))
    return tuple(axis - x.rank if g.chance(0.3) else axis for axis in axes)


def reduced(g, op, x, axes, keepdims):
    dtype = x.dtype
    lowest, highest = limits(dtype)
    over = {"axis": axes, "keepdims": keepdims}

    def total(value):
        return value.sum(**over, dtype=value.dtype)

    def mean(value):
        return total(value) / np.float64(math.prod(value.shape[axis] for axis in axes))

    def largest_error(error):
        return error.max(**over, initial=0)

    need(op != "ReduceMean" or dtype in FLOATS)
    compute = {
        "ReduceSum": ref.summed(dtype, total),
        "ReduceMean": ref.summed(dtype, mean, is_scaled=True),
        "ReduceProd": ref.product(dtype, axes, keepdims),
        "ReduceMax": chosen(lambda value: value.max(**over, initial=lowest), largest_error),
        "ReduceMin": chosen(lambda value: value.min(**over, initial=highest), largest_error),
    }[op]
    return g.node(op, [x, g.constant(axes)], on_first(compute), keepdims=int(keepdims))


def any_reduction(g, x, axes, keepdims):
    ops = ["ReduceSum"] * 3 + ["ReduceMean", "ReduceProd", "ReduceMax", "ReduceMax", "ReduceMin"]
    return reduced(g, g.random.choice(ops), x, axes, keepdims)


def arg_reduced(g, x, axis, keepdims):
    is_max, is_last = g.chance(0.5), g.chance(0.3)
    return g.node(
        "ArgMax" if is_max else "ArgMin",
        [x],
        discrete(lambda value: ref.arg_extreme(value, axis, keepdims, is_max, is_last)),
        INT64,
        axis=axis,
        keepdims=int(keepdims),
        select_last_index=int(is_last),
    )


@step(14)
def reduction(g, x):
    return any_reduction(g, x, some_axes(g, x), g.chance(0.5))


@step(6)
def arg_reduction(g, x):
    return arg_reduced(g, x, g.axis(x), g.chance(0.5))


@step(1)
def element_at_extreme(g, x):
    axis = g.axis(x)
    indices = arg_reduced(g, x, axis, True)
    return gathered(g, "GatherElements", g.operand(x.dtype, x.shape), indices, axis)


@step(4)
def sibling_reductions(g, x):
    axes, keepdims = some_axes(g, x), g.chance(0.5)
    first = any_reduction(g, x, axes, keepdims)
    other = g.random.choice([lambda _, same: same, unary, square])(g, x)
    if len(axes) == 1 and g.chance(0.4):
        second = arg_reduced(g, other, axes[0], keepdims)
    else:
        second = any_reduction(g, other, axes, keepdims)
    g.pool.append(first)
    return second


@step(6)
def reduce_and_broadcast_back(g, x):
    op = "Xor" if x.dtype == BOOL else g.random.choice(["Sub", "Sub", "Add", "Mul", "Max"])
    return binary_op(g, op, x, any_reduction(g, x, some_axes(g, x), True))


@step(3)
def normalize(g, x):
    x = as_float(g, x)
    axes = some_axes(g, x)
    if g.chance(0.7):
        x = binary_op(g, "Sub", x, reduced(g, "ReduceMean", x, axes, True))
    variance = reduced(g, "ReduceMean", square(g, x), axes, True)
    spread = unary_op(g, "Sqrt", binary_op(g, "Add", variance, g.constant(0.25, x.dtype)))
    return binary_op(g, "Div", x, spread)


def softmax_op(g, op, x, axis):
    return g.node(op, [x], ref.softmax(x.dtype, axis, op == "LogSoftmax"), axis=axis)


@step(4)
def softmax(g, x):
    x = as_float(g, x)
    if g.chance(0.6):
        return softmax_op(g, g.random.choice(["Softmax", "Softmax", "LogSoftmax"]), x, g.axis(x))
    axes = some_axes(g, x)
    powers = unary_op(g, "Exp", binary_op(g, "Sub", x, reduced(g, "ReduceMax", x, axes, True)))
    return binary_op(g, "Div", powers, reduced(g, "ReduceSum", powers, axes, True))


# Contractions and windows


def multiplied_matrices(g, a, b):
    need(bulk(*a.shape, b.shape[-1]) <= MAX_PRODUCTS)
    need(bulk(*b.shape, *a.shape[-2:-1]) <= MAX_PRODUCTS)
    return g.node("MatMul", [a, b], ref.summed(a.dtype, np.matmul))


@step(8)
def matmul(g, x):
    need(x.rank > 0)
    batch = narrowed(g, x.shape[:-2]) if g.chance(0.5) else []
    if g.chance(0.1):
        return multiplied_matrices(g, x, g.operand(x.dtype, x.shape[-1:]))
    if x.rank > 1 and g.chance(0.25):
        return multiplied_matrices(g, g.operand(x.dtype, [*batch, g.size(), x.shape[-2]]), x)
    return multiplied_matrices(g, x, g.operand(x.dtype, [*batch, x.shape[-1], g.size()]))


@step(1)
def attention(g, x):
    need(x.rank > 1)
    x = as_float(g, x)
    keys = g.operand(x.dtype, [*x.shape[:-2], g.size(), x.shape[-1]])
    flipped = transposed(g, keys, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    scores = binary_op(g, "Mul", multiplied_matrices(g, x, flipped), g.constant(0.125, x.dtype))
    values = g.operand(x.dtype, [*keys.shape[:-1], g.size()])
    return multiplied_matrices(g, softmax_op(g, "Softmax", scores, -1), values)


@step(4)
def einsum(g, x):
    sizes = dict(zip("abcde", x.shape, strict=False))
    left = "".join(sizes)
    added = "yz"[: g.random.randint(0, 2)]
    sizes |= {label: g.size() for label in added}
    need(sizes and bulk(*sizes.values()) <= MAX_PRODUCTS)
    right = [label for label in sizes if label in added or g.chance(0.6)]
    result = [label for label in sizes if g.chance(0.6)]
    g.random.shuffle(right)
    g.random.shuffle(result)
    need(bulk(*(sizes[label] for label in result)) <= MAX_ELEMENTS)
    equation = f"{left},{''.join(right)}->{''.join(result)}"
    operands = [x, g.operand(x.dtype, [sizes[label] for label in right])]
    # A label that one operand has alone may be summed before the product, which changes NaNs.
    need((set(left) ^ set(right)) <= set(result) or all(map(is_finite, operands)))
    compute = ref.summed(x.dtype, lambda a, b: np.einsum(equation, a, b))
    return g.node("Einsum", operands, compute, equation=equation)


@step(3)
def distances(g, x):
    """A contraction whose body is not a product."""
    need(x.rank > 0 and x.dtype != BOOL)
    centres = g.operand(x.dtype, [g.size(), x.shape[-1]])
    need(bulk(*x.shape, centres.shape[0]) <= MAX_ELEMENTS)
    gaps = binary_op(g, "Sub", unsqueezed(g, x, -2), centres)
    gaps = square(g, gaps) if g.chance(0.5) else unary_op(g, "Abs", gaps)
    result = any_reduction(g, gaps, (-1,), False)
    return arg_reduced(g, result, -1, False) if g.chance(0.5) else result


def window_attributes(g, x, may_dilate):
    need(x.rank in (3, 4))
    kernel = g.random.choices([1, 2, 3, 3, 5], k=x.rank - 2)
    return {
        "kernel_shape": kernel,
        "pads": [g.random.randrange(size) for size in kernel * 2],
        "strides": g.random.choices([1, 1, 2, 3], k=len(kernel)),
        "dilations": g.random.choices([1, 1, 2] if may_dilate else [1], k=len(kernel)),
    }


@step(8)
def convolve(g, x):
    attributes = window_attributes(g, x, may_dilate=True)
    channels, kernel = x.shape[1], attributes["kernel_shape"]
    groups = 1
    if is_fixed(channels) and g.chance(0.5):
        groups = g.random.choice([k for k in range(1, 66) if channels[0] % k == 0])
    filters = groups * g.random.choice(SMALL_SIZES if groups > 1 else [*SMALL_SIZES, 16, 19])
    shape = [fixed(filters), tuple(count // groups for count in channels), *map(fixed, kernel)]
    need(bulk(*x.shape) * filters * math.prod(kernel) <= MAX_PRODUCTS)
    weights = g.fresh(x.dtype, shape)
    # Whether padding times infinity is NaN is open.
    need(is_finite(weights))

    def convolution(image, taps):
        view = ref.windows(image, 0, **attributes)
        view = view.reshape(len(view), groups, taps.shape[1], *view.shape[2:])
        taps = taps.reshape(groups, filters // groups, *taps.shape[1:])
        at, within = "xy"[: len(kernel)], "uv"[: len(kernel)]
        result = np.einsum(f"ngc{at}{within},gfc{within}->ngf{at}", view, taps)
        return result.reshape(len(view), filters, *result.shape[3:])

    compute = ref.summed(x.dtype, convolution)
    return g.node("Conv", [x, weights], compute, group=groups, **attributes)


@step(6)
def pool(g, x):
    attributes = window_attributes(g, x, may_dilate=False)
    axes = tuple(range(2 - x.rank, 0))
    if g.chance(0.6):

        def largest(fill):
            return lambda value: ref.windows(value, fill, **attributes).max(axes)

        compute = chosen(largest(limits(x.dtype)[0]), largest(0))
        return g.node("MaxPool", [x], compute, **attributes)
    counts_padding = int(g.chance(0.5))

    def average(value):
        counts = ref.windows(np.ones_like(value), counts_padding, **attributes).sum(axes)
        return ref.windows(value, 0, **attributes).sum(axes) / counts

    compute = ref.summed(x.dtype, average, is_scaled=True)
    return g.node("AveragePool", [x], compute, count_include_pad=counts_padding, **attributes)


# Routines


@step(2)
def top_k(g, x):
    axis, largest = g.axis(x), g.chance(0.5)
    k = min(*x.shape[axis], g.random.randint(1, 5))
    need(k > 0)

    def indices(value):
        return ref.best_indices(value, k, axis, largest)

    def values(value):
        return np.take_along_axis(value, indices(value), axis)

    results = [(x.dtype, on_first(discrete(values))), (INT64, on_first(discrete(indices)))]
    both = g.multi_node("TopK", [x, g.constant([k])], results, axis=axis, largest=int(largest))
    g.random.shuffle(both)
    if g.chance(0.5):
        g.pool.append(both[1])
    return both[0]


@step(2)
def running_sum(g, x):
    axis, reverse = g.axis(x), g.chance(0.3)

    def sums(value):
        flip = (lambda array: np.flip(array, axis)) if reverse else np.asarray
        return flip(np.cumsum(flip(value), axis, value.dtype))

    compute = on_first(ref.summed(x.dtype, sums))
    return g.node("CumSum", [x, g.constant(axis)], compute, reverse=int(reverse))
