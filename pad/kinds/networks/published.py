"""Where pretrained weights come from."""

from pathlib import Path
from typing import Any

PUBLISHED = {
    "vgg16": "timm/vgg16.tv_in1k",
    "vgg19": "timm/vgg19.tv_in1k",
    "vggface": None,  # its licence leaves that to the user
    "mobilenetv2": "timm/mobilenetv2_100.ra_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
}
NAMES = {
    "vgg16": "VGG16",
    "vgg19": "VGG19",
    "vggface": "VGGFace",
    "mobilenetv2": "MobileNetV2",
    "resnet18": "ResNet-18",
}


def layout_of(name: str, settings: Any) -> str:
    """The network whose weights `name` starts from."""
    return "vgg16" if getattr(settings, "stand_in", False) else name


def is_file(source: str) -> bool:
    return source.endswith(".safetensors") or Path(source).exists()


def weight_file(name: str, settings: Any) -> Path:
    """The user's file, or the hub's, which is fetched once."""
    layout = layout_of(name, settings)
    source = settings.pretrained or PUBLISHED[layout]
    advice = "Set pretrained=FILE.safetensors"
    if hasattr(settings, "stand_in") and layout == name:
        advice += ", or stand_in=true to start from VGG16's weights instead"
    if not source:
        raise ValueError(f"{NAMES[name]}'s weights are yours to obtain. {advice}")
    if is_file(source):
        return Path(source)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = str(error).partition("\n")[0]
        raise OSError(f"could not fetch {source} from Hugging Face ({cause}). {advice}") from error
