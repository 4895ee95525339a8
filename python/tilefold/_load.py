"""`load`, which opens what `Model.save` wrote."""

import os

from tilefold._model import Model
from tilefold._options import encoded_path, thread_cap
from tilefold._sources import LibrarySource


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    weights: str | os.PathLike[str] | None = None,
) -> Model:
    """Opens a compiled library. That runs its code, so open only one that you trust.

    The model can be called, but has no graph to explain, export or save. It pickles as its path.

    Args:
        path: A ".so" file that `Model.save` or `tilefold compile` wrote.
        threads: The most threads that one call may use. By default, all that the process may have.
        weights: Their file, if they have one and it is not beside the library.

    Raises:
        Error: The file is no such library or is damaged, or this processor cannot run it.
    """
    elsewhere = b"" if weights is None else os.path.abspath(encoded_path(weights, "weights"))
    library = os.path.abspath(encoded_path(path, "the path"))
    return Model(*LibrarySource(library, thread_cap(threads), elsewhere).open())
