"""Times the race's graphs as traced Python functions against their ONNX twins, in one run."""

import sys

import engines
import traced
import twins
from engines import Call, Feeds
from workload import Workload


def tilefold(work: Workload, feeds: Feeds, threads: int) -> Call:
    import tilefold as product

    function = product.jit(traced.FUNCTIONS[work.name], threads=threads)
    arrays = list(feeds.values())
    if len(work.model.graph.output) == 1:
        return lambda: [function(*arrays)]
    return lambda: function(*arrays)


if __name__ == "__main__":
    sys.exit(
        twins.main(__doc__, traced.FUNCTIONS, {"tilefold": tilefold, "onnx": engines.tilefold})
    )
