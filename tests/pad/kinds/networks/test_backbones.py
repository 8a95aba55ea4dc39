from functools import partial
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from torch.nn import functional

from pad.kinds.networks.backbones import load_backbone, load_resnet
from tests.pad.kinds.networks import made_up

IMAGE = torch.rand(1, 3, 32, 48, generator=torch.Generator().manual_seed(0))
IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
FOR_IMAGENET = (IMAGE - IMAGENET[0]) / IMAGENET[1]
FOR_FACES = IMAGE * 255 - torch.tensor([129.1863, 104.7624, 93.5940])[:, None, None]


def features(name, pretrained=None, notes=None, filters=4, stand_in=False):
    settings = SimpleNamespace(pretrained=pretrained, filters=filters, stand_in=stand_in)
    backbone = load_backbone(name, settings, [] if notes is None else notes)
    return backbone.last_block(backbone.frozen(IMAGE)).detach()


def assert_close(found, expected):
    assert expected.std() > 0.01
    assert (found - expected).abs().max() < 1e-4 * expected.abs().max()


@pytest.mark.parametrize("name", made_up.VGG_KEYS)
def test_a_full_size_vgg_computes_what_its_file_says(name, tmp_path):
    weights = made_up.vgg_weights(name)
    expected = FOR_FACES if name == "vggface" else FOR_IMAGENET
    for block, keys in enumerate(made_up.VGG_KEYS[name]):
        expected = functional.max_pool2d(expected, 2) if block else expected
        for key in keys:
            layer = (torch.tensor(weights[f"{key}.{part}"]) for part in ("weight", "bias"))
            expected = functional.conv2d(expected, *layer, padding=1).relu()
    assert_close(features(name, made_up.saved(weights, tmp_path), filters=64), expected)


def normalised_conv(weights, x, conv, norm, stride=1):
    kernel = torch.tensor(weights[f"{conv}.weight"])
    groups = x.shape[1] // kernel.shape[1]
    x = functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2, 1, groups)
    parts = "running_mean", "running_var", "weight", "bias"
    return functional.batch_norm(x, *(torch.tensor(weights[f"{norm}.{p}"]) for p in parts))


def test_resnet_on_a_grey_plane_computes_what_its_file_says_of_three_alike(tmp_path):
    layer = partial(normalised_conv, weights := made_up.resnet_weights())
    x = layer(IMAGE[:, [0, 0, 0]], "conv1", "bn1").relu()
    x = functional.max_pool2d(x, 3, 2, 1)
    for key, stride in ("layer1.0", 1), ("layer1.1", 1), ("layer2.0", 2), ("layer2.1", 1):
        y = layer(x, f"{key}.conv1", f"{key}.bn1", stride).relu()
        x = layer(x, f"{key}.downsample.0", f"{key}.downsample.1", 2) if stride == 2 else x
        x = (x + layer(y, f"{key}.conv2", f"{key}.bn2")).relu()
    trunk, _ = load_resnet(SimpleNamespace(pretrained=made_up.saved(weights, tmp_path)), [])
    assert_close(trunk.eval()(IMAGE[:, :1]), x)


def test_mobilenet_with_folded_norms_computes_what_its_file_says(tmp_path):
    layer = partial(normalised_conv, weights := made_up.mobilenet_weights())
    x = layer(FOR_IMAGENET, "conv_stem", "bn1", 2).clamp(0, 6)
    x = layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").clamp(0, 6)
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    blocks = sorted({key[:10] for key in weights if "conv_pwl" in key})
    for key in blocks:
        stride = 2 if key[7:] in ("1.0", "2.0", "3.0") else 1
        y = layer(x, f"{key}.conv_pw", f"{key}.bn1").clamp(0, 6)
        y = layer(y, f"{key}.conv_dw", f"{key}.bn2", stride).clamp(0, 6)
        y = layer(y, f"{key}.conv_pwl", f"{key}.bn3")
        x = x + y if x.shape == y.shape else y
    assert len(blocks) == 12
    assert_close(features("mobilenetv2", made_up.saved(weights, tmp_path)), x)


@pytest.mark.parametrize("name", ["vgg19", "vggface"])
def test_vgg16_stands_in_only_when_asked_and_the_notes_say_so(name, tmp_path):
    file, notes = made_up.saved(made_up.vgg_weights("vgg16", 4), tmp_path), []
    with pytest.raises(ValueError, match="does not hold the weights of VGG"):
        features(name, file)
    assert_close(features(name, file, notes, stand_in=True), features("vgg16", file))
    assert "VGG16's weights stand in" in notes[0]
    assert "weights.safetensors" in notes[1]


def test_published_weights_are_fetched_by_name_and_need_no_note(tmp_path, monkeypatch):
    file, notes = made_up.saved(made_up.vgg_weights("vgg16", 4), tmp_path), []
    hub = {("timm/vgg16.tv_in1k", "model.safetensors"): file}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *name: hub[name])
    assert_close(features("vgg16", notes=notes), features("vgg16", file))
    assert not notes
    with pytest.raises(OSError, match=r"could not fetch timm/vgg19.*pretrained=FILE"):
        features("vgg19")


def test_missing_or_wrong_weights_are_an_error(tmp_path):
    with pytest.raises(ValueError, match="VGGFace's weights are yours to obtain"):
        features("vggface")
    with pytest.raises(FileNotFoundError):
        features("vgg16", str(tmp_path / "absent.safetensors"))
    (tmp_path / "face.pth").write_bytes(b"\x80\x04 a pickle")
    with pytest.raises(ValueError, match="not a safetensors file"):
        features("vggface", str(tmp_path / "face.pth"))
    with pytest.raises(ValueError, match=r"features.0.weight is \[8, 3, 3, 3\], not \[4,"):
        features("vgg16", made_up.saved(made_up.vgg_weights("vgg16", 8), tmp_path))
    with pytest.raises(ValueError, match="does not hold the weights of VGG16"):
        features("vgg16", made_up.saved(made_up.vgg_weights("vgg19", 4), tmp_path))
