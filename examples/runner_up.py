"""A reducer of one's own: the best two values of each row with their indices, in one pass.

The gap between the two tells how sure a classifier is. Of equal values the earlier one is better,
and NaN counts as the least.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilefold

Entry = tuple[Any, Any]  # a value and its index
NOBODY = (-np.inf, np.inf)  # which any element beats


def beats(a: Entry, b: Entry) -> Any:
    return (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))


def either(condition: Any, a: Entry, b: Entry) -> Entry:
    return tilefold.where(condition, a[0], b[0]), tilefold.where(condition, a[1], b[1])


def combine(a: Any, b: Any) -> tuple[Any, ...]:
    """Second place goes to the loser of the final, or to the second on the winner's side."""
    a_wins = beats(a[:2], b[:2])
    loser, other = either(a_wins, b[:2], a[:2]), either(a_wins, a[2:], b[2:])
    return *either(a_wins, a[:2], b[:2]), *either(beats(loser, other), loser, other)


best_two = tilefold.Reducer(
    name="best_two",
    state={"best": None, "best_index": np.int32, "second": None, "second_index": np.int32},
    identity=NOBODY + NOBODY,
    lift=lambda x, index: (tilefold.where(x == x, x, -np.inf), index, *NOBODY),
    combine=combine,
    commutative=True,  # since the indices settle ties
)


@tilefold.jit
def runner_up(scores: Any) -> Any:
    return best_two(scores, axis=-1)


def with_numpy(scores: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    rows, rest = np.arange(len(scores)), scores.copy()
    first = scores.argmax(axis=-1)
    rest[rows, first] = -np.inf
    second = rest.argmax(axis=-1)
    return scores[rows, first], first, scores[rows, second], second


def main() -> None:
    best_two.check(np.float32)
    best_two.check(np.array([np.nan, -np.inf, 0, np.inf], np.float32))

    scores = np.random.default_rng(0).standard_normal((500, 1003), np.float32).round(1)
    print(runner_up.explain(scores))
    found = runner_up(scores)
    for part, expected in zip(found, with_numpy(scores), strict=True):
        np.testing.assert_array_equal(part, expected)
    print(f"{(found.best == found.second).sum()} of {len(scores)} rows end in a tie.")
    print("The results agree with NumPy.")


if __name__ == "__main__":
    main()
