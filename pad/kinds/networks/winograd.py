"""Winograd's 3 x 3 convolution (as in Lavin and Gray, 2016), in operations that ONNX has.

onnxruntime's own convolution already runs at the processor's peak, so only fewer multiplications
make VGG faster. This needs a third of them or less and, unlike 8-bit arithmetic, keeps the scores.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Measured on VGG16's layers.
MIN_FILTERS = 128  # with fewer, moving the tiles about costs more than is saved
STEPS = {100: 3, 300: 4, 1000: 5}  # from so many pixels, the best side for an output tile
FEW_TILES = 64

# Toom and Cook's method: evaluate at these points and at infinity, multiply, and interpolate.
POINTS = np.array([0, 1, -1, 2, -0.5, 0.5])


def suits(conv: nn.Conv2d, shape: Sequence[int]) -> bool:
    """Whether `Winograd` computes `conv` on an input of this shape, and faster."""
    batch, _, height, width = shape
    form = batch, conv.groups, conv.kernel_size, conv.stride, conv.padding, conv.dilation
    is_plain = form == (1, 1, (3, 3), (1, 1), (1, 1), (1, 1)) and conv.bias is not None
    return is_plain and conv.out_channels >= MIN_FILTERS and height * width >= min(STEPS)


class Winograd(nn.Module):
    """A padded 3 x 3 `conv`, for one image of a fixed size."""

    def __init__(self, conv: nn.Conv2d, height: int, width: int) -> None:
        super().__init__()
        step = max(step for pixels, step in STEPS.items() if height * width >= pixels)
        side = step + 2  # of an input tile
        rows, columns = -(-height // step), -(-width // step)
        self.padding = (0, 0, 1, step * columns + 1 - width, 1, step * rows + 1 - height)
        padded = torch.arange((step * rows + 2) * (step * columns + 2)).view(step * rows + 2, -1)
        self.tiles = padded.unfold(0, side, step).unfold(1, side, step).permute(2, 3, 0, 1).ravel()
        tiled = torch.arange(step * step * rows * columns).view(step, step, rows, columns)
        self.pixels = tiled.permute(2, 0, 3, 1).reshape(step * rows, -1)[:height, :width].ravel()

        def evaluation(terms: int) -> np.ndarray:
            powers = np.vander(POINTS[: side - 1], terms, increasing=True)
            return np.vstack([powers, np.eye(terms)[-1]])

        self.spread_kernel = _both_axes(evaluation(3))
        self.spread = _both_axes(np.linalg.inv(evaluation(side)).T)
        self.collect = _both_axes(evaluation(step).T)
        self.kernel = conv.weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        assert conv.bias is not None
        self.bias = conv.bias.detach()

    def forward(self, image: Tensor) -> Tensor:
        _, channels, height, width = image.shape
        points = len(self.spread)
        # Constant, so onnxruntime computes it on loading, and the file holds only 3 x 3 kernels.
        kernel = (self.spread_kernel @ self.kernel).view(points, channels, -1)
        padded = functional.pad(image.permute(0, 2, 3, 1), self.padding).reshape(-1, channels)
        tiles = self.spread @ padded.index_select(0, self.tiles).view(points, -1)
        tiles = tiles.view(points, -1, channels)
        if tiles.shape[1] > FEW_TILES:
            tiles = self.collect @ (tiles @ kernel).flatten(1)
        else:  # onnxruntime repacks a product's right side at every call: make that the small one
            tiles = self.collect @ (kernel.mT @ tiles.mT).flatten(1)
            tiles = tiles.view(len(tiles), len(self.bias), -1).mT
        pixels = tiles.reshape(-1, len(self.bias)).index_select(0, self.pixels)
        return (pixels.view(1, height, width, -1) + self.bias).permute(0, 3, 1, 2)


def _both_axes(matrix: np.ndarray) -> Tensor:
    return torch.tensor(np.kron(matrix, matrix), dtype=torch.float32)
