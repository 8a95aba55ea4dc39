"""The networks in PyTorch. Each turns (batch, planes, height, width) into maps of evidence."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pad.kinds.networks.backbones import VGG16_DEPTHS, VGG_WIDTHS, Backbone, Normalise, Residual
from pad.kinds.networks.settings import Bands

LATENT = 64
MEMORY = 64


class Net(nn.Module):
    def __init__(self, trunk: nn.Module, body: nn.Module, tuned: Sequence[Tensor] = ()) -> None:
        super().__init__()
        self.trunk = trunk  # never trained, so its output is computed once
        self.body = body
        self.tuned = {id(parameter) for parameter in tuned}  # pretrained, and trained gently

    def forward(self, planes: Tensor) -> Tensor:
        return self.body(self.trunk(planes))


def build(
    architecture: str,
    settings: Any,
    backbone: Backbone | None,
    levels: Sequence[float],
    size: Sequence[int],
) -> Net:
    """`levels` has the brightness of each plane that the network is to see as 1."""
    planes = len(levels)
    brighten = Normalise([0] * planes, levels)
    if backbone is None:
        scratch = {"lrcn": Lrcn, "resnet": Resnet, "autoencoder": Autoencoder}[architecture]
        return Net(brighten, scratch(settings.filters, planes, size))
    frozen = backbone.frozen.requires_grad_(False)
    top = backbone.last_block, Head(backbone.channels)
    tuned = list(backbone.last_block.parameters())
    if not isinstance(settings, Bands):
        return Net(nn.Sequential(brighten, frozen), nn.Sequential(*top), tuned)
    return Net(brighten, nn.Sequential(_block_0(planes), frozen, *top), tuned)


def _block_0(bands: int) -> nn.Module:
    """Starts as a false-colour picture, which a pretrained network can see from the first step."""
    conv = nn.Conv2d(bands, 3, 3, padding=1)
    weight = torch.zeros_like(conv.weight)
    for colour in range(3):  # each is the mean of a third of the bands
        first = colour * bands // 3
        last = max((colour + 1) * bands // 3, first + 1)
        weight[colour, first:last, 1, 1] = 1 / (last - first)
    conv.load_state_dict({"weight": weight, "bias": torch.zeros(3)})
    return conv


def conv_layer(channels: int, out: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(channels, out, 3, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out), nn.ReLU(inplace=True))


class Head(nn.Sequential):
    """A linear layer at every place: the map's mean is global average pooling's answer."""

    def __init__(self, channels: int) -> None:
        conv = nn.Conv2d(channels, 1, 1)
        nn.init.zeros_(conv.weight)
        super().__init__(nn.BatchNorm2d(channels, affine=False), conv, nn.Flatten(1, 2))


class Resnet(nn.Sequential):
    def __init__(self, filters: int, planes: int, size: Sequence[int]) -> None:
        def block() -> nn.Module:
            return Residual(conv_layer(filters, filters), conv_layer(filters, filters)[:2])

        stages = [layer for _ in range(2) for layer in (nn.MaxPool2d(2), block(), nn.ReLU())]
        super().__init__(conv_layer(planes, filters), *stages, Head(filters))


class Lrcn(nn.Module):
    def __init__(self, filters: int, planes: int, size: Sequence[int]) -> None:
        super().__init__()
        self.cnn = nn.Sequential()
        channels = 1
        for depth, width in zip(VGG16_DEPTHS, VGG_WIDTHS, strict=True):
            if len(self.cnn):
                self.cnn.append(nn.MaxPool2d(2))
            for _ in range(depth):
                self.cnn.append(conv_layer(channels, filters * width))
                channels = filters * width
        self.lstm = nn.LSTM(channels, MEMORY, batch_first=True)
        self.decide = nn.Linear(MEMORY, 1)

    def forward(self, frames: Tensor) -> Tensor:
        batch, length, height, width = frames.shape
        features = self.cnn(frames.reshape(-1, 1, height, width)).mean((2, 3))
        states, _ = self.lstm(features.view(batch, length, -1))
        return self.decide(states.mean(1))[..., None]


class Autoencoder(nn.Module):
    def __init__(self, filters: int, planes: int, size: Sequence[int]) -> None:
        super().__init__()
        widths = planes, filters, 2 * filters, 4 * filters
        code = widths[-1], -(-size[0] // 8), -(-size[1] // 8)
        flat = code[0] * code[1] * code[2]
        self.layers = nn.Sequential()
        for level in range(3):
            self.layers.extend([nn.Conv2d(widths[level], widths[level + 1], 3, 2, 1), nn.ReLU()])
        dense = (
            nn.Flatten(),
            nn.Linear(flat, LATENT),
            nn.Linear(LATENT, flat),
            nn.Unflatten(1, code),
        )
        self.layers.extend(dense)
        for level in reversed(range(3)):
            conv = nn.Conv2d(widths[level + 1], widths[level], 3, padding=1)
            self.layers.extend([nn.ReLU(), nn.Upsample(scale_factor=2), conv])

    def forward(self, planes: Tensor) -> Tensor:
        copy = self.layers(planes)[..., : planes.shape[2], : planes.shape[3]]
        return functional.mse_loss(copy, planes, reduction="none").mean(1)
