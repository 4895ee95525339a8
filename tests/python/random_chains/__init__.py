"""Random chains of reductions over long axes, each with a reference in NumPy."""

import numpy as np

from .bounded import Bounded
from .chain import Chain

END = 2**62

# Steps


def source(chain):
    if chain.chance(0.6):
        return chain.fresh(chain.layout)
    left = chain.operand([*chain.layout[:-1], "D"])
    right = chain.operand(["D", chain.layout[-1]])
    product = chain.node("MatMul", left, right)
    return chain.define(product, chain.arithmetic.mat_mul, [left, right], set(chain.layout))


def elementwise(chain):
    x = chain.pick()
    if chain.chance(0.4):
        return chain.apply(chain.random.choice(["Neg", "Abs", "Tanh", "Tanh"]), x)
    some_axes = [name for name in chain.layout if chain.chance(0.6)]
    other = chain.fresh(some_axes) if chain.chance(0.4) else chain.pick(long=False)
    return chain.apply(chain.random.choice(["Add", "Sub", "Mul", "Max"]), x, other)


def view(chain):
    x, name = chain.pick(), chain.random.choice(chain.layout + chain.long * 3)
    axis, axes = chain.layout.index(name), chain.axes[x]

    def part(array, *bounds):
        return array[(slice(None),) * axis + (slice(*bounds),)]

    match chain.random.choice(["reverse", "roll", "shift", "gather", "shuffle", "stride"]):
        case "reverse":
            return chain.moved(
                chain.slice(x, axis, -1, -END, -1), x, lambda a: np.flip(a, axis), axes
            )
        case "roll":
            parts = chain.slice(x, axis, 1, END, 1), chain.slice(x, axis, 0, 1, 1)
            rolled = chain.node("Concat", *parts, axis=axis)
            return chain.moved(rolled, x, lambda a: np.roll(a, -1, axis), axes)
        case "shift":
            padded = chain.node("Pad", x, chain.constant([2, 0]), "", chain.constant([axis]))
            pads = [(2 * (other == name), 0) for other in chain.layout]
            return chain.moved(
                chain.slice(padded, axis, 0, -2, 1), x, lambda a: part(np.pad(a, pads), -2), axes
            )
        case "gather" if name in chain.long:
            picked = chain.node("Gather", x, chain.constant([-1]), axis=axis)
            chain.runs = [sizes for sizes in chain.runs if sizes[name]]
            chain.moved(picked, x, lambda a: part(a, -1, None), axes - {name})
            return chain.apply("Sub", x, picked)
        case "shuffle" if name in axes:
            # Element i comes from i * i modulo the length.
            length = chain.node("Squeeze", chain.node("Shape", x, start=axis, end=axis + 1))
            places = chain.node("Range", chain.constant(0), length, chain.constant(1))
            places = chain.node("Mod", chain.node("Mul", places, places), length)

            def shuffle(a):
                return a.take(np.arange(a.shape[axis]) ** 2 % a.shape[axis], axis)

            return chain.moved(chain.node("Gather", x, places, axis=axis), x, shuffle, axes)
        case _:
            half = chain.moved(
                chain.slice(x, axis, 0, END, 2), x, lambda a: part(a, 0, None, 2), None
            )
            return chain.reduce("ReduceMax", half, sorted({name, *chain.long}), axes)


def reduction(chain):
    op = chain.random.choice(
        ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceLogSumExp"]
    )
    names = chain.random.choice(chain.layout) if chain.chance(0.2) else None
    return chain.reduce(op, chain.pick(), names)


def deviation(chain, x, usual):
    """From the usual reduction of `x`, or from another with the usual one beside it."""
    center = chain.reduce(usual, x)
    if chain.chance(0.2):
        chain.outputs.append(center)
        center = chain.reduce(chain.random.choice(["ReduceMean", "ReduceMax", "ReduceMin"]), x)
    return chain.apply("Sub", x, center)


def variance(chain):
    d = deviation(chain, chain.pick(), "ReduceMean")
    spread = chain.reduce("ReduceMean", chain.apply("Mul", d, d))
    return chain.apply("Add", d, spread) if chain.chance(0.5) else spread


def exponentials(chain):
    e = chain.apply("Exp", deviation(chain, chain.pick(), "ReduceMax"))
    total = chain.reduce("ReduceSum", e)
    if chain.chance(0.5):
        e = chain.apply("Div", e, total)
    else:
        chain.outputs.append(total)
    return (
        chain.reduce("ReduceSum", chain.apply("Mul", e, chain.pick())) if chain.chance(0.5) else e
    )


def softmax(chain):
    x, op = chain.pick(), chain.random.choice(["Softmax", "Softmax", "LogSoftmax"])
    axis, formula = chain.layout.index("L"), chain.arithmetic.of(op)
    return chain.define(
        chain.node(op, x, axis=axis), lambda x: formula(x, (axis,)), [x], chain.axes[x]
    )


def flat_softmax(chain):
    """Over the last two axes, by way of a reshape."""
    x, axis = chain.pick(), len(chain.layout) - 2
    flat = chain.node("Softmax", chain.node("Flatten", x, axis=axis))
    y = chain.node("Reshape", flat, chain.node("Shape", x), allowzero=1)
    return chain.define(
        y, lambda x: chain.arithmetic.softmax(x, (axis, axis + 1)), [x], chain.axes[x]
    )


def mask(chain):
    """Weights, of which another operand makes some 0."""
    x, other = chain.pick(), chain.fresh(chain.long)
    keep = chain.node("Greater", other, chain.constant(-1, chain.dtype))

    def masked(x, other):
        return Bounded(np.where(other.value > -1, x.value, -np.inf), x.error)

    y = chain.node("Where", keep, x, chain.constant(-np.inf, chain.dtype))
    chain.define(y, masked, [x, other], chain.axes[x])
    return chain.random.choice([exponentials, softmax])(chain)


# Steps whose results are only outputs


def projection(chain):
    x = chain.pick()
    if chain.layout[-1] in chain.axes[x]:
        weights = chain.operand([chain.layout[-1], "E"])
        product = chain.node("MatMul", x, weights)
        chain.outputs.append(chain.define(product, chain.arithmetic.mat_mul, [x, weights], None))


def transposition(chain):
    x, order = chain.pick(), chain.random.sample(range(len(chain.layout)), len(chain.layout))
    moved = chain.node("Transpose", x, perm=order)
    chain.outputs.append(chain.moved(moved, x, lambda a: a.transpose(order), None))


def arg_reduction(chain):
    x, axis = chain.pick(), chain.layout.index("L")
    largest, last = chain.chance(0.5), chain.chance(0.5)
    index = chain.node("ArgMax" if largest else "ArgMin", x, axis=axis, select_last_index=last)
    chain.runs = [sizes for sizes in chain.runs if sizes["L"]]
    chain.rankings.append((index, x, axis, largest, last, True))


def top_k(chain):
    x, largest = chain.pick(), chain.chance(0.5)
    name = chain.layout[-1] if chain.layout[-1] in chain.axes[x] else "L"
    axis = chain.layout.index(name)
    if chain.chance(0.25):
        k = chain.node("Shape", x, start=axis, end=axis + 1)
    else:
        count = min(chain.random.choice([1, 5, 100, 256, 600]), chain.runs[0][name])
        chain.runs = [sizes for sizes in chain.runs if sizes[name] >= count]
        k = chain.constant([count])
    values, indices = chain.node("TopK", x, k, count=2, axis=axis, largest=largest)

    def best(x):
        ranked = np.flip(np.sort(x.value, axis), axis) if largest else np.sort(x.value, axis)
        kept = range(chain.constants[k][0] if k in chain.constants else ranked.shape[axis])
        return Bounded(ranked.take(kept, axis), x.error.max(axis, keepdims=True, initial=0))

    chain.outputs.append(chain.define(values, best, [x], None))
    chain.rankings.append((indices, x, axis, largest, False, largest))


STEPS = [elementwise] * 4 + [view, reduction, variance, exponentials] * 2
STEPS += [softmax, flat_softmax, mask]
ENDS = [projection, projection, transposition, arg_reduction, top_k, top_k]


def generate(seed):
    chain = Chain(seed)
    last = source(chain)
    for _ in range(chain.random.randint(1, 4)):
        last = chain.random.choice(STEPS)(chain)
        if chain.chance(0.15):
            chain.outputs.append(last)
    # Most chains end in one value, as only then do all their stages share a kernel.
    if not set(chain.long) <= chain.axes[last] and chain.chance(0.6):
        last = chain.apply("Add", chain.pick(), last)
    if chain.chance(0.5):
        chain.random.choice(ENDS)(chain)
    elif chain.chance(0.5):
        last = reduction(chain)
    if chain.chance(0.3) or not any(last in node.input for node in chain.nodes):
        chain.outputs.append(last)
    if chain.chance(0.7):
        gather_small_outputs(chain)
    chain.outputs = list(dict.fromkeys(chain.outputs))
    return chain


def gather_small_outputs(chain):
    """Adds a value that needs all the reductions among the outputs."""
    small = [name for name in chain.outputs if "L" not in chain.axes.get(name, "L")]
    for other in small[1:]:
        small[0] = chain.apply("Add", small[0], other)
    chain.outputs += small[:1]
