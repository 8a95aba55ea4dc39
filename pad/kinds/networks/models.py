"""The ten detectors of Kolberg, Gomez-Barrero and Busch, section 4.

Each network yields a map of evidence of an attack. The map's mean decides, and so the heat map
is no estimate of what the network saw: it is what the score was made of.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pad.kinds.networks.graph import Graph
from pad.kinds.networks.planes import Planes
from pad.kinds.networks.published import PUBLISHED, weight_file
from pad.kinds.networks.settings import (
    LaserScratchSettings,
    LaserStandInSettings,
    LaserVggSettings,
    LrcnSettings,
    SwirPretrainedSettings,
    SwirScratchSettings,
    SwirStandInSettings,
    SwirVggSettings,
)
from pad.model import Model, Training, Weights
from pad.sample import Image, Sample

TRAIN_EXTRA = ("torch", "onnx", "onnxscript", "safetensors", "huggingface_hub")


def require_train_extra() -> None:
    if missing := [name for name in TRAIN_EXTRA if not find_spec(name)]:
        raise ValueError(
            f"training a network needs {', '.join(missing)}: in a clone, pip install '.[train]'"
        )


class Network(Model):
    architecture: ClassVar[str]

    def __init__(self, settings: Any, weights: Weights) -> None:
        super().__init__(settings, weights)
        self._planes = self.planes(settings)
        self.needs = self._planes.needs
        self._graph = Graph(weights["graph"])
        self._graph.warm(tuple(n or 1 for n in self._graph.shape))

    @classmethod
    def planes(cls, settings: Any) -> Planes:
        return Planes(dict.fromkeys(settings.bands, (0,)), settings.size)

    @classmethod
    def files(cls, settings: Any) -> list[Path]:
        require_train_extra()
        return [weight_file(cls.architecture, settings)] if cls.architecture in PUBLISHED else []

    @classmethod
    def fit(cls, settings: Any, training: Training) -> Weights:
        require_train_extra()
        from pad.kinds.networks.learning import learn

        return learn(cls.architecture, cls.planes(settings), settings, training)

    @classmethod
    def score_of(cls, evidence: Image) -> float:
        """From 0 to 1. A classifier's evidence is in log odds, an autoencoder's squared error."""
        mean = evidence.mean(dtype=np.float64)
        if not np.isfinite(mean):
            return np.nan
        return float(1 / (1 + mean) if cls.one_class else np.exp(-np.logaddexp(0, mean)))

    def score(self, sample: Sample) -> float:
        return self.score_of(self._evidence(sample))

    def heatmap(self, sample: Sample) -> Image | None:
        evidence = self._evidence(sample)
        return self._planes.spread(evidence, sample) if evidence.size > 1 else None

    def _evidence(self, sample: Sample) -> Image:
        return self._graph.run(self._planes.read(sample)[None])["evidence"][0]


class LaserNetwork(Network):
    @classmethod
    def planes(cls, settings: Any) -> Planes:
        return Planes({settings.laser: settings.frames}, settings.size)


class LaserLrcn(Network):
    """A VGG16-style CNN on every laser frame, and an LSTM over them."""

    Settings = LrcnSettings
    architecture = "lrcn"

    @classmethod
    def planes(cls, settings: Any) -> Planes:
        return Planes({settings.laser: range(settings.length)}, settings.size)


class LaserVgg16(LaserNetwork):
    """VGG16 on three laser frames, with its last block retrained."""

    Settings = LaserVggSettings
    architecture = "vgg16"


class LaserVggFace(LaserNetwork):
    """VGGFace on three laser frames, with its last block retrained."""

    Settings = LaserStandInSettings
    architecture = "vggface"


class LaserResnet(LaserNetwork):
    """A five-layer residual network on three laser frames."""

    Settings = LaserScratchSettings
    architecture = "resnet"


class LaserAutoencoder(LaserNetwork):
    """An autoencoder of three laser frames of bona fide fingers."""

    Settings = LaserScratchSettings
    architecture = "autoencoder"
    one_class = True


class SwirVgg16(Network):
    """VGG16 on a learnt mix of the SWIR bands."""

    Settings = SwirVggSettings
    architecture = "vgg16"


class SwirVgg19(Network):
    """VGG19 on a learnt mix of the SWIR bands."""

    Settings = SwirStandInSettings
    architecture = "vgg19"


class SwirVggFace(Network):
    """VGGFace on a learnt mix of the SWIR bands."""

    Settings = SwirStandInSettings
    architecture = "vggface"


class SwirMobileNetV2(Network):
    """Twelve blocks of MobileNetV2 on a learnt mix of the SWIR bands."""

    Settings = SwirPretrainedSettings
    architecture = "mobilenetv2"


class SwirAutoencoder(Network):
    """An autoencoder of the SWIR bands of bona fide fingers."""

    Settings = SwirScratchSettings
    architecture = "autoencoder"
    one_class = True
