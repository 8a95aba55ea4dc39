"""points @ matrix + bias, a few rows at a time: PCA, word distances and Gaussian densities.

BLAS would write every product to memory before the best is picked, and run its own threads.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pad.kinds.kernels import kernel
from pad.kinds.sift.simd import LANES, at_least, largest, load, lowest_bit, maximum, store
from pad.sample import Image

BLOCK = 48  # points whose products are held at once
NEVER = -1e30  # the bias of the columns that fill the last panel


def aligned(count: int) -> Image:
    """Zeros that start on a cache line: a vector that straddles two takes two loads."""
    spare = np.zeros(count + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:count]


class Affine(NamedTuple):
    panels: Image  # flat; for every LANES columns, their bias and then their rows
    width: int  # columns, rounded up to LANES

    @classmethod
    def of(cls, matrix: NDArray[Any], bias: NDArray[Any]) -> Self:
        table = np.pad(np.vstack([bias, matrix]), [(0, 0), (0, -len(bias) % LANES)])
        table[0, len(bias) :] = NEVER
        panels = aligned(table.size)
        panels[:] = table.reshape(len(table), -1, LANES).transpose(1, 0, 2).ravel()
        return cls(panels, table.shape[1])

    def __call__(self, points: Image) -> Image:
        products = aligned(len(points) * self.width)
        multiply(points, self.panels, self.width, products)
        return products.reshape(-1, self.width)


@kernel
def multiply(points: Image, panels: Image, width: int, out: Image) -> None:
    """Fill the flat `out`. Six points by LANES columns is twelve registers of sums."""
    count, depth = points.shape
    last = count - 1  # a short tile repeats the last point
    for block in range(0, count, BLOCK):
        for column in range(0, width, LANES):
            panel = column * (depth + 1)
            for a in range(block, min(block + BLOCK, count), 6):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                e, f = min(a + 4, last), min(a + 5, last)
                sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = load(panels, panel, LANES)
                for i in range(depth):
                    row = load(panels, panel + (i + 1) * LANES, LANES)
                    sum_a += row * points[a, i]
                    sum_b += row * points[b, i]
                    sum_c += row * points[c, i]
                    sum_d += row * points[d, i]
                    sum_e += row * points[e, i]
                    sum_f += row * points[f, i]
                store(out, a * width + column, sum_a)
                store(out, b * width + column, sum_b)
                store(out, c * width + column, sum_c)
                store(out, d * width + column, sum_d)
                store(out, e * width + column, sum_e)
                store(out, f * width + column, sum_f)


@kernel
def peak(products: Image) -> float:
    best = load(products, 0, LANES)
    for start in range(LANES, len(products), LANES):
        best = maximum(best, load(products, start, LANES))
    return largest(best)


@kernel
def reaching(products: Image, floor: float, columns: NDArray[np.intp]) -> int:
    """List in `columns` those whose product is at least `floor`, and return how many."""
    count = 0
    for start in range(0, len(products), LANES):
        bits = at_least(load(products, start, LANES), floor)
        while bits:
            columns[count] = start + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    return count
