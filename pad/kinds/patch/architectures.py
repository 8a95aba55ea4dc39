"""The two networks in PyTorch. Each gives the log odds of an attack, place by place."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pad.kinds.networks.architectures import conv_layer
from pad.kinds.networks.backbones import Residual
from pad.kinds.patch.captures import DETAIL, MARGIN

NEAR = 5  # pixels across the neighbourhood that a band's step is measured against


class PrintNet(nn.Module):
    """From (batch, patches, side, side) to (batch, patches)."""

    def __init__(self, trunk: nn.Module, channels: int) -> None:
        super().__init__()
        self.trunk, self.head = trunk, nn.Linear(channels, 1)

    def forward(self, patches: Tensor) -> Tensor:
        each = patches.flatten(0, 1)[:, None]
        each = each - each.mean((2, 3), keepdim=True)
        each = each / (each.square().mean((2, 3), keepdim=True).sqrt() + 1e-3)
        return self.head(self.trunk(each).mean((2, 3))).view(patches.shape[:2])


class CaptureNet(nn.Module):
    """From a `Layout`'s planes to (batch, rows, columns)."""

    def __init__(self, counts: Sequence[int], bona_fide: Tensor) -> None:
        super().__init__()
        self.counts = list(counts)
        _, bands, lasers, photo = counts
        finger, levels, speckle, _ = bona_fide.split(self.counts, 1)
        inside = -functional.max_pool2d(-finger, 2 * MARGIN + 1, 1, MARGIN)
        # The bands rise and fall together, with shading and ridges. Whitening takes that out, and
        # leaves the percent or two by which a clear film changes one band against another.
        self.levels = _whitening(levels, inside)
        self.steps = _whitening(_steps(levels, finger), inside)
        self.speckle = _whitening(speckle, inside) if lasers else None
        self.coarse = conv_layer(1 + 2 * bands + lasers, 24, 2)
        self.fine = (
            nn.Sequential(conv_layer(1, 8, 2), conv_layer(8, 16, 2), conv_layer(16, 16, 2))
            if photo
            else None
        )
        self.joint = nn.Sequential(
            conv_layer(40 if photo else 24, 32, 2),
            *(Residual(conv_layer(32, 32), conv_layer(32, 32)) for _ in range(2)),
            nn.Conv2d(32, 1, 1),
        )

    def forward(self, planes: Tensor, shown: Tensor | None = None) -> Tensor:
        """In training, `shown` is 0 or 1 for the bands, the lasers and the photo of each."""
        finger, levels, speckle, photo = planes.split(self.counts, 1)
        weights = [finger] * 3 if shown is None else (finger * shown[..., None, None]).split(1, 1)
        bands = torch.cat([self.levels(levels), self.steps(_steps(levels, finger))], 1)
        coarse = [finger, _tamed(bands) * weights[0]]
        if self.speckle:
            coarse.append(_tamed(self.speckle(speckle)) * weights[1])
        features = [self.coarse(torch.cat(coarse, 1))]
        if self.fine:
            features.append(self.fine(functional.pixel_shuffle(photo * weights[2], DETAIL)))
        return self.joint(torch.cat(features, 1))[:, 0]


def _steps(levels: Tensor, finger: Tensor) -> Tensor:
    """Each pixel less the mean of its neighbours on the finger."""
    total, share = (functional.avg_pool2d(x, NEAR, 1, NEAR // 2) for x in (levels, finger))
    return levels - total / share.clamp(min=1e-3)


def _tamed(deviations: Tensor) -> Tensor:
    return deviations / (1 + deviations.abs() / 8)


def _whitening(planes: Tensor, inside: Tensor) -> nn.Module:
    """A fixed layer after which these pixels have no correlation, mean 0 and deviation 1."""
    pixels = planes.permute(0, 2, 3, 1)[inside[:, 0] > 0].numpy()
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(pixels.T)))
    matrix = axes / np.sqrt(np.maximum(variances, 1e-6)) @ axes.T
    layer = nn.Conv2d(len(matrix), len(matrix), 1)
    state = {"weight": matrix[..., None, None], "bias": -matrix @ pixels.mean(axis=0, dtype=float)}
    layer.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    return layer.requires_grad_(False)
