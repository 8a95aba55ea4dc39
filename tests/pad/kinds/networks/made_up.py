"""Small examples, and weight files in the published layouts."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from safetensors.numpy import save_file

from pad.sample import Example, Sample

SIZE = (32, 48)
BANDS = {"swir_1200": 0.3, "swir_1300": 0.35, "swir_1450": 0.06, "swir_1550": 0.09}
VGG16 = [(0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)]
VGG19 = [(0, 2), (5, 7), (10, 12, 14, 16), (19, 21, 23, 25), (28, 30, 32, 34)]
VGG_KEYS = {
    "vgg16": [[f"features.{n}" for n in block] for block in VGG16],
    "vgg19": [[f"features.{n}" for n in block] for block in VGG19],
    "vggface": [[f"conv{b}_{i + 1}" for i in range(len(n))] for b, n in enumerate(VGG16, 1)],
}


@contextmanager
def one_thread():
    """PyTorch's threads spin while they wait for each other, which crawls on a loaded machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def sample(seed, attack, size=SIZE, frames=10):
    """An attack covers the right half: its speckle stands still, and it holds no water."""
    rng = np.random.default_rng(seed)
    gain = rng.uniform(0.9, 1.1)
    channels = {name: rng.normal(gain * v, 0.01, (1, *size)) for name, v in BANDS.items()}
    channels["laser_1310"] = laser = rng.uniform(0, 0.6, (frames, *size))
    if attack:
        right = np.s_[..., size[1] // 2 :]
        laser[right] = laser[0][right]
        channels["swir_1450"][right] += 0.3
    return Sample.of({name: stack.astype(np.float32) for name, stack in channels.items()})


def examples(count, first=0, every=2, **shape):
    """One in `every` is an attack."""
    return [
        Example(
            f"e{n}",
            f"s{n}",
            "fakefinger/wax" if n % every == 0 else None,
            "simulated",
            partial(sample, n, n % every == 0, **shape),
        )
        for n in range(first, first + count)
    ]


def _kernel(rng, *shape):
    return rng.standard_normal(shape, np.float32) * np.float32(np.sqrt(2 / np.prod(shape[1:])))


def vgg_weights(layout, filters=64):
    rng, weights, channels = np.random.default_rng(0), {}, 3
    for keys, width in zip(VGG_KEYS[layout], [1, 2, 4, 8, 8], strict=True):
        for key in keys:
            weights[f"{key}.weight"] = _kernel(rng, filters * width, channels, 3, 3)
            weights[f"{key}.bias"] = rng.uniform(0, 0.1, filters * width).astype(np.float32)
            channels = filters * width
    return weights


def mobilenet_weights():
    rng, weights = np.random.default_rng(0), {}
    add = partial(_add_layer, rng, weights)
    add("conv_stem", "bn1", 32, 3, 3, 3)
    add("blocks.0.0.conv_dw", "blocks.0.0.bn1", 32, 1, 3, 3)
    add("blocks.0.0.conv_pw", "blocks.0.0.bn2", 16, 32, 1, 1)
    channels = 16
    for stage, outs in enumerate([[24] * 2, [32] * 3, [64] * 4, [96] * 3], 1):
        for index, out in enumerate(outs):
            key = f"blocks.{stage}.{index}"
            add(f"{key}.conv_pw", f"{key}.bn1", 6 * channels, channels, 1, 1)
            add(f"{key}.conv_dw", f"{key}.bn2", 6 * channels, 1, 3, 3)
            add(f"{key}.conv_pwl", f"{key}.bn3", out, 6 * channels, 1, 1)
            channels = out
    return weights


def saved(weights, folder, name="weights"):
    save_file(weights, path := folder / f"{name}.safetensors")
    return str(path)


def small_settings(kind, folder):
    """For a few quick steps of any architecture."""
    settings = {"size": SIZE, "epochs": 2, "batch": 4}
    name = kind.partition("-")[2]
    if name == "mobilenetv2":
        return settings | {"pretrained": saved(mobilenet_weights(), folder, name)}
    if name in VGG_KEYS:
        settings["pretrained"] = saved(vgg_weights(name, 4), folder, name)
    return settings | {"filters": 4} | ({"length": 10} if name == "lrcn" else {})


def resnet_weights():
    rng, weights = np.random.default_rng(0), {}
    _add_layer(rng, weights, "conv1", "bn1", 64, 3, 7, 7)
    for key, channels, out in ("1.0", 64, 64), ("1.1", 64, 64), ("2.0", 64, 128), ("2.1", 128, 128):
        for n, wide in enumerate([channels, out], 1):
            _add_layer(rng, weights, f"layer{key}.conv{n}", f"layer{key}.bn{n}", out, wide, 3, 3)
    _add_layer(rng, weights, "layer2.0.downsample.0", "layer2.0.downsample.1", 128, 64, 1, 1)
    return weights


def _add_layer(rng, weights, conv, norm, *shape):
    weights[f"{conv}.weight"] = _kernel(rng, *shape)
    for part, middle in ("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1):
        weights[f"{norm}.{part}"] = rng.normal(middle, 0.1, shape[0]).astype(np.float32)
