"""A finger's photo from an image file."""

from pathlib import Path

import numpy as np
from PIL import Image as Picture
from PIL import ImageOps

from acquisition.recording.prints.image import Map

FORMATS = "PNG", "JPEG", "BMP", "TIFF", "WEBP"
MIN_SIDE, MAX_SIDE, MAX_PIXELS = 64, 20_000, 80_000_000


def read_photo(path: Path) -> Map:
    """Its grey levels, upright as a viewer shows it. What is transparent counts as dark ground."""
    with path.open("rb") as file:
        try:
            with Picture.open(file, formats=FORMATS) as image:
                short, long = sorted(image.size)
                if short >= MIN_SIDE and long <= MAX_SIDE and short * long <= MAX_PIXELS:
                    return _grey(image)
        except Picture.DecompressionBombError:
            pass
        except (OSError, SyntaxError, ValueError):
            raise ValueError(
                f"{path} is neither a capture file nor a whole PNG, JPEG, BMP, TIFF or WebP image"
            ) from None
    raise ValueError(
        f"{path} must have {MIN_SIDE} to {MAX_SIDE} pixels a side, and at most "
        f"{MAX_PIXELS // 10**6} million in all"
    )


def _grey(image: Picture.Image) -> Map:
    ImageOps.exif_transpose(image, in_place=True)
    grey = np.nan_to_num(np.array(image.convert("F")), posinf=0).clip(min=0)
    if image.has_transparency_data:
        grey *= np.asarray(image.convert("RGBA").getchannel("A"))
    return grey
