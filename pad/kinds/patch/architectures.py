"""The two networks in PyTorch. Each gives the log odds of an attack, place by place."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pad.kinds.edges import DIRECTIONS, REACH, step_kernels, whitening
from pad.kinds.networks.architectures import conv_layer
from pad.kinds.networks.backbones import Residual
from pad.kinds.patch.captures import DETAIL
from pad.sample import Image, NoAnswer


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
        self.step = nn.Conv2d(1, DIRECTIONS, 2 * REACH + 1, padding=REACH, bias=False)
        self.step.weight = nn.Parameter(torch.tensor(np.array(step_kernels()))[:, None], False)
        finger, levels, speckle, _ = bona_fide.split(self.counts, 1)
        inside = _inside(finger)
        # The bands rise and fall together, with shading and creases. Whitening takes that out, and
        # leaves the percent or two by which a clear film changes one band against another.
        self.levels = _whitening(_pixels(levels, inside))
        steps = _pixels(
            self._steps(levels).transpose(1, 2).flatten(0, 1),
            inside.repeat_interleave(DIRECTIONS, 0),
        )
        lengths = np.linalg.norm(steps @ whitening(steps), axis=1, keepdims=True)
        self.steps = _whitening(steps * lengths / lengths.mean())
        self.speckle = _whitening(_pixels(speckle, inside)) if lasers else None
        self.coarse = conv_layer(2 + 2 * bands + lasers, 32)
        first = nn.Conv2d(1, 16, DETAIL, DETAIL // 2, DETAIL // 4, bias=False)
        layers = first, nn.BatchNorm2d(16), nn.ReLU(inplace=True), conv_layer(16, 16, 2)
        self.fine = nn.Sequential(*layers) if photo else None
        self.joint = nn.Sequential(
            conv_layer(48 if photo else 32, 32, 2),
            *(Residual(conv_layer(32, 32), conv_layer(32, 32)) for _ in range(2)),
            nn.Conv2d(32, 1, 1),
        )

    def forward(self, planes: Tensor, shown: Tensor | None = None) -> Tensor:
        """In training, `shown` is 0 or 1 for the bands, the lasers and the photo of each."""
        finger, levels, speckle, photo = planes.split(self.counts, 1)
        weights = [finger] * 3 if shown is None else (finger * shown[..., None, None]).split(1, 1)
        inside = _inside(finger)
        energy = self._steps(self.steps(levels)).square().mean(2) + 1e-3
        # Against the finger's usual, which a noisier camera or a trembling hand raises.
        usual = (energy.log() * inside).mean((2, 3), True) / (inside.mean((2, 3), True) + 1e-6)
        edges = (energy / usual.exp() / 4).log1p() * inside * 2
        coarse = [finger, inside, torch.cat([_tamed(self.levels(levels)), edges], 1) * weights[0]]
        if self.speckle:
            coarse.append(_tamed(self.speckle(speckle)) * weights[1])
        features = [self.coarse(torch.cat(coarse, 1))]
        if self.fine:
            features.append(self.fine(functional.pixel_shuffle(photo, DETAIL)) * weights[2])
        return self.joint(torch.cat(features, 1))[:, 0]

    def metrics(self) -> list[Image]:
        """The matrices that say how far a change of the bands stands out, at an edge and within."""
        return [layer.weight[..., 0, 0].numpy() for layer in (self.steps, self.levels)]

    def _steps(self, levels: Tensor) -> Tensor:
        """(batch, bands, directions, rows, columns)"""
        return self.step(levels.flatten(0, 1)[:, None]).unflatten(0, levels.shape[:2])


def _inside(finger: Tensor) -> Tensor:
    """Where a step is measured on the finger alone."""
    share = functional.avg_pool2d(finger, (1, 2 * REACH + 1), 1, (0, REACH))
    return (functional.avg_pool2d(share, (2 * REACH + 1, 1), 1, (REACH, 0)) > 0.999).float()


def _tamed(deviations: Tensor) -> Tensor:
    return deviations / (1 + deviations.abs() / 8)


def _pixels(planes: Tensor, inside: Tensor) -> Image:
    if not inside.any():
        raise NoAnswer("the finger is too few pixels across")
    return planes.permute(0, 2, 3, 1)[inside[:, 0] > 0].numpy()


def _whitening(pixels: Image) -> nn.Conv2d:
    """A fixed layer after which these have no correlation, mean 0 and deviation 1."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(pixels.T)))
    matrix = axes / np.sqrt(np.maximum(variances, 1e-8)) @ axes.T
    layer = nn.Conv2d(len(matrix), len(matrix), 1)
    state = {"weight": matrix[..., None, None], "bias": -matrix @ pixels.mean(axis=0, dtype=float)}
    layer.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    return layer.requires_grad_(False)
