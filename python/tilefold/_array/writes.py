"""Writes to arrays, and the views that see them.

A graph has no memory to write to. A write makes a new value, and the Python object stands for that
from then on. A view passes its writes up to its base, and reads its base again after any write.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from tilefold._tracing import Trace, Value, current, fail

if TYPE_CHECKING:
    from tilefold._array.array import Array


@dataclass(frozen=True)
class View:
    base: Array
    read: Callable[[Array], Array]
    # From the base and the view's new elements to the new base. None makes the view read-only.
    write: Callable[[Array, Array], Array] | None
    key: object = None  # the index that made it


class Writable(Value):
    def __init__(self, trace: Trace, id: int) -> None:
        super().__init__(trace, id)
        # Gives the value now, if it follows from sizes alone.
        self._settle: Callable[[], Any] | None = None
        self._view: View | None = None
        self._body = trace.body
        # Arrays that surely share memory have one owner. Those that may share it have one list,
        # with the owner of each write so far.
        self._owner = object()
        self._writes: list[object] = []
        self._writes_seen = 0

    def _current_id(self) -> int:
        if self._writes_seen == len(self._writes):
            return self._id
        if any(owner is not self._owner for owner in self._writes[self._writes_seen :]):
            fail(
                "this array may or may not have changed: one that shares its elements through a "
                "reshape was written to, and NumPy's reshape copies for some memory layouts. "
                "Write to a .copy(), or use `x = x + y` in place of `x += y`"
            )
        latest = self._view.read(self._view.base)._id if self._view else self._id
        if self._body is self._trace.body:  # or the new value would not last as long as this array
            self._id, self._writes_seen = latest, len(self._writes)
        return latest

    def _assign(self, value: Array) -> None:
        """From now on this array has the elements of `value`, which has its type and shape."""
        trace = current()
        trace.id_of(self)  # refuses an array that cannot be used
        latest = trace.id_of(value)
        if self._view is None:
            self._check_write()
            self._writes.append(self._owner)
        elif self._view.write is None:
            fail("this view is read-only, as it is in NumPy; write to a .copy() of it")
        else:
            self._view.base._assign(self._view.write(self._view.base, value))
        self._id, self._writes_seen, self._settle = latest, len(self._writes), None

    def _sharing(self, base: Writable, view: View | None = None) -> Self:
        """Makes this new array a view of `base`. Without `view`, NumPy might have made a copy."""
        self._view, self._is_argument = view, base._is_argument
        self._writes, self._writes_seen = base._writes, len(base._writes)
        if view:
            self._owner = base._owner
        return self

    def _check_write(self) -> None:
        if self._body is not self._trace.body:
            fail("a body cannot write to an array from outside it; make that a carried value")
        if self._is_argument and not self._writes:
            warnings.warn(
                f"{self._trace.origin()}: this writes to an argument, but the caller's array will "
                "not change; write to a .copy() of it, and return what the caller needs",
                RuntimeWarning,
                stacklevel=1,
            )


def copy_of(array: Value) -> Array:
    trace = current()
    return trace.wrap(trace.id_of(array))


def view(
    base: Array,
    read: Callable[[Array], Array],
    write: Callable[[Array, Array], Array] | None,
    key: object = None,
) -> Array:
    made = View(base, lambda array: copy_of(read(array)), write, key)
    return made.read(base)._sharing(base, made)
