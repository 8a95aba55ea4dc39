"""VGG, MobileNetV2 and ResNet-18, built from files of their weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from pad.kinds.networks.published import NAMES, PUBLISHED, is_file, layout_of, weight_file

VGG16_DEPTHS, VGG19_DEPTHS, VGG_WIDTHS = (2, 2, 3, 3, 3), (2, 2, 4, 4, 4), (1, 2, 4, 8, 8)
# Channels, blocks and stride of each stage: twelve blocks after the first, which does not expand.
MOBILENET_STAGES = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1)
# The mean and standard deviation that the weights expect, for red, green and blue from 0 to 1.
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FACES = (129.1863 / 255, 104.7624 / 255, 93.5940 / 255), (1 / 255,) * 3


class Normalise(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, mean: Sequence[float], scale: Sequence[float]) -> None:
        super().__init__()
        for name, values in ("mean", mean), ("scale", scale):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32).view(-1, 1, 1))

    def forward(self, planes: Tensor) -> Tensor:
        return (planes - self.mean) / self.scale


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class Sum(nn.ModuleList):
    def forward(self, features: Tensor) -> Tensor:
        return self[0](features) + self[1](features)


@dataclass(frozen=True)
class Backbone:
    frozen: nn.Module  # takes three planes from 0 to 1
    last_block: nn.Module
    channels: int


class WeightFile:
    def __init__(self, path: Path, purpose: str) -> None:
        self.fault = f"{path} does not hold the weights of {purpose}"
        try:
            self._file = safe_open(path, "pt")
        except SafetensorError as error:
            raise ValueError(f"{path} is not a safetensors file: {error}") from error
        self.unused = set(self._file.keys())

    def take(self, key: str, shape: Sequence[int]) -> Tensor:
        if key not in self.unused:
            raise ValueError(f"{self.fault}: it has no {key}")
        self.unused.remove(key)
        tensor = self._file.get_tensor(key).float()
        if list(tensor.shape) != list(shape):
            raise ValueError(f"{self.fault}: {key} is {list(tensor.shape)}, not {list(shape)}")
        return tensor

    def fill(self, conv: nn.Conv2d, name: str, norm: str | None = None) -> nn.Conv2d:
        """Load `conv`, with the batch normalisation that follows it folded in."""
        weight, row = self.take(f"{name}.weight", conv.weight.shape), [conv.out_channels]
        if norm:
            parts = "weight", "bias", "running_mean", "running_var"
            gain, bias, mean, variance = (self.take(f"{norm}.{part}", row) for part in parts)
            gain = gain / (variance + 1e-5).sqrt()
            weight, bias = weight * gain.view(-1, 1, 1, 1), bias - mean * gain
        else:
            bias = self.take(f"{name}.bias", row)
        conv.load_state_dict({"weight": weight, "bias": bias})
        return conv


def load_backbone(name: str, settings: Any, notes: list[str]) -> Backbone:
    file = _open(name, settings, notes)
    if name == "mobilenetv2":
        return _mobilenet(file)
    return _vgg(file, name, layout_of(name, settings), settings.filters)


def load_resnet(settings: Any, notes: list[str]) -> tuple[nn.Module, int]:
    """ResNet-18's first two stages, for one grey plane at twice the detail; and their width."""
    file = _open("resnet18", settings, notes)

    def layer(conv: str, norm: str, channels: int, out: int, side: int, stride: int) -> nn.Module:
        made = nn.Conv2d(channels, out, side, stride, side // 2, bias=False), nn.BatchNorm2d(out)
        weight = file.take(f"{conv}.weight", [out, max(channels, 3), side, side])
        made[0].weight.data = weight.sum(1, keepdim=True) if channels == 1 else weight
        for part in "weight", "bias", "running_mean", "running_var":
            getattr(made[1], part).data = file.take(f"{norm}.{part}", [out])
        return nn.Sequential(*made)

    def block(key: str, channels: int, out: int) -> nn.Module:
        stride = out // channels
        branch = nn.Sequential(
            layer(f"{key}.conv1", f"{key}.bn1", channels, out, 3, stride),
            nn.ReLU(inplace=True),
            layer(f"{key}.conv2", f"{key}.bn2", out, out, 3, 1),
        )
        if stride == 1:
            return Residual(branch)
        shortcut = layer(f"{key}.downsample.0", f"{key}.downsample.1", channels, out, 1, stride)
        return Sum([branch, shortcut])

    # Pooling before the ReLU gives the same, for less work.
    trunk = nn.Sequential(layer("conv1", "bn1", 1, 64, 7, 1), nn.MaxPool2d(3, 2, 1), nn.ReLU())
    for key, channels, out in ("1.0", 64, 64), ("1.1", 64, 64), ("2.0", 64, 128), ("2.1", 128, 128):
        trunk.extend([block(f"layer{key}", channels, out), nn.ReLU(inplace=True)])
    return trunk, 128


def _open(name: str, settings: Any, notes: list[str]) -> WeightFile:
    layout, path, source = (
        layout_of(name, settings),
        weight_file(name, settings),
        settings.pretrained,
    )
    with path.open("rb") as opened:
        digest = hashlib.file_digest(opened, "sha256").hexdigest()[:12]
    if layout != name:
        notes.append(f"Not the paper's model: VGG16's weights stand in for {NAMES[name]}'s.")
    if source and source != PUBLISHED[layout]:
        origin = f"the file {path.name}" if is_file(source) else source
        notes.append(f"Started from weights of the user's choice: {origin} (SHA-256 {digest}).")
    return WeightFile(path, NAMES[layout])


def _vgg(file: WeightFile, name: str, layout: str, filters: int) -> Backbone:
    depths, stored = (VGG19_DEPTHS if n == "vgg19" else VGG16_DEPTHS for n in (name, layout))
    blocks = []
    channels, position = 3, 0  # torchvision numbers convolutions, ReLUs and pools in one row
    for block, width in enumerate(VGG_WIDTHS):
        layers: list[nn.Module] = [nn.MaxPool2d(2)] if block else []
        position += len(layers)
        for index in range(depths[block]):
            conv = nn.Conv2d(channels, filters * width, 3, padding=1)
            channels = conv.out_channels
            if index < stored[block]:
                face_key = f"conv{block + 1}_{index + 1}"
                file.fill(conv, face_key if layout == "vggface" else f"features.{position}")
                position += 2
            else:  # a layer that the stand-in lacks starts by changing nothing
                nn.init.dirac_(conv.weight)
                conv.bias = nn.Parameter(torch.zeros(channels))
            layers += [conv, nn.ReLU(inplace=True)]
        blocks.append(nn.Sequential(*layers))
    *early, last = blocks
    normalise = Normalise(*(FACES if layout == "vggface" else IMAGENET))
    # The last pooling goes with the frozen part, whose cached output is then a quarter the size.
    return Backbone(nn.Sequential(normalise, *early, last[0]), last[1:], channels)


def _mobilenet(file: WeightFile) -> Backbone:
    def depthwise(channels: int, stride: int) -> nn.Conv2d:
        return nn.Conv2d(channels, channels, 3, stride, 1, groups=channels)

    layers: list[nn.Module] = [
        Normalise(*IMAGENET),
        file.fill(nn.Conv2d(3, 32, 3, 2, 1), "conv_stem", "bn1"),
        nn.ReLU6(),
        file.fill(depthwise(32, 1), "blocks.0.0.conv_dw", "blocks.0.0.bn1"),
        nn.ReLU6(),
        file.fill(nn.Conv2d(32, 16, 1), "blocks.0.0.conv_pw", "blocks.0.0.bn2"),
    ]
    channels = 16
    for stage, (out, count, stride) in enumerate(MOBILENET_STAGES, 1):
        for index in range(count):
            key, wide = f"blocks.{stage}.{index}", 6 * channels
            bottleneck = (
                file.fill(nn.Conv2d(channels, wide, 1), f"{key}.conv_pw", f"{key}.bn1"),
                nn.ReLU6(),
                file.fill(depthwise(wide, 1 if index else stride), f"{key}.conv_dw", f"{key}.bn2"),
                nn.ReLU6(),
                file.fill(nn.Conv2d(wide, out, 1), f"{key}.conv_pwl", f"{key}.bn3"),
            )
            layers.append((Residual if index else nn.Sequential)(*bottleneck))
            channels = out
    return Backbone(nn.Sequential(*layers[:-1]), layers[-1], channels)
