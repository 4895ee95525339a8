"""Max and min pooling with strides and dilations, for any pair of types, from one definition."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

import tilefold

WINDOW, STRIDES, DILATIONS = (3, 3), (2, 4), (1, 2)
TYPE_PAIRS = [
    ("float32", "float32"),
    ("float32", "int32"),
    ("int8", "int32"),
    ("uint8", "uint8"),
]

pooling = tilefold.define("""
    O[n, oh, ow, c] = reducer over kh, kw of cast(U, I[n, oh*sh + kh*dh, ow*sw + kw*dw, c])
        for kh, kw in window
""")


@tilefold.jit
def pool(images: Any, reducer: str, dtype: DTypeLike) -> Any:
    (sh, sw), (dh, dw) = STRIDES, DILATIONS
    return pooling(images, WINDOW, reducer=reducer, U=dtype, sh=sh, sw=sw, dh=dh, dw=dw)


def with_numpy(images: NDArray[Any], reducer: str, dtype: DTypeLike) -> Any:
    (kh, kw), (sh, sw), (dh, dw) = WINDOW, STRIDES, DILATIONS
    span = ((kh - 1) * dh + 1, (kw - 1) * dw + 1)
    windows = sliding_window_view(images.astype(dtype, copy=False), span, axis=(1, 2))
    return getattr(windows[:, ::sh, ::sw, :, ::dh, ::dw], reducer)(axis=(-2, -1))


def main() -> None:
    random = np.random.default_rng(0)
    for source, target in TYPE_PAIRS:
        least = 0 if source == "uint8" else -128
        images = random.uniform(least, least + 255, (2, 37, 50, 24)).astype(source)
        for reducer in ("max", "min"):
            pooled = pool(images, reducer, target)
            np.testing.assert_array_equal(pooled, with_numpy(images, reducer, target), strict=True)
            print(f"{reducer} of {source}{list(images.shape)} is {target}{list(pooled.shape)}")
    print("The results agree with NumPy.")


if __name__ == "__main__":
    main()
