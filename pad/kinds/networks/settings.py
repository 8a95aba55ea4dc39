"""What can be set for each family of network."""

from typing import Annotated

from pydantic import Field

from pad.kinds.networks.planes import BANDS, LASER
from pad.model import ModelSettings

MIN_SIDE = 16  # the networks halve their input four times
Side = Annotated[int, Field(ge=MIN_SIDE, le=2048)]
FrameIndex = Annotated[int, Field(ge=0, lt=1000)]
Filters = Annotated[int, Field(ge=1, le=128)]  # of the first layer; the others are in proportion


class NetworkSettings(ModelSettings):
    size: tuple[Side, Side] | None = None  # height and width to resize to; else the data's own
    epochs: int = Field(50, ge=1)
    patience: int = Field(5, ge=1)  # epochs without a lower validation loss
    batch: int = Field(16, ge=2)
    learning_rate: float = Field(1e-3, gt=0, le=1)  # pretrained layers get a tenth


class Bands(NetworkSettings):
    bands: list[str] = Field(list(BANDS), min_length=1, max_length=32)


class Laser(NetworkSettings):
    laser: str = LASER


class ThreeFrames(Laser):
    # Early, so that scoring is over before the burst is; 40 ms apart, so that blood has moved.
    frames: tuple[FrameIndex, FrameIndex, FrameIndex] = (0, 4, 8)


class LrcnSettings(Laser):
    length: int = Field(100, ge=2, le=1000)  # frames
    filters: Filters = 8
    batch: int = Field(4, ge=2)


class ScratchSettings(NetworkSettings):
    filters: Filters = 16


class PretrainedSettings(NetworkSettings):
    pretrained: str | None = None  # a .safetensors file, or a name on the Hugging Face hub


class VggSettings(PretrainedSettings):
    filters: Filters = 64
    int8: bool = True  # serve it in 8-bit integers


class StandInSettings(VggSettings):
    stand_in: bool = False  # start from VGG16's weights, for want of its own


class LaserScratchSettings(ThreeFrames, ScratchSettings):
    pass


class LaserVggSettings(ThreeFrames, VggSettings):
    pass


class LaserStandInSettings(ThreeFrames, StandInSettings):
    pass


class SwirScratchSettings(Bands, ScratchSettings):
    pass


class SwirPretrainedSettings(Bands, PretrainedSettings):
    pass


class SwirVggSettings(Bands, VggSettings):
    pass


class SwirStandInSettings(Bands, StandInSettings):
    pass
