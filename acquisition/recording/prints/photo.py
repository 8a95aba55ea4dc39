"""A finger's photo from an image file."""

from pathlib import Path

import numpy as np
from PIL import Image as Picture
from PIL import ImageOps

from pad.sample import Image

FORMATS = "PNG", "JPEG", "BMP", "TIFF", "WEBP"
MIN_SIDE, MAX_PIXELS = 64, 80_000_000


def read_photo(path: Path) -> Image:
    """Its grey levels, upright as a viewer shows it. What is transparent counts as dark ground."""
    try:
        with path.open("rb") as file, Picture.open(file, formats=FORMATS) as image:
            if min(image.size) < MIN_SIDE or image.width * image.height > MAX_PIXELS:
                raise Picture.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            photo = np.array(image.convert("F"))
            if image.has_transparency_data:
                photo *= np.asarray(image.convert("RGBA").getchannel("A"))
            return np.nan_to_num(photo, posinf=0, neginf=0).clip(min=0) / max(photo.max(), 1e-6)
    except Picture.DecompressionBombError:
        raise ValueError(
            f"{path} must be at least {MIN_SIDE} pixels a side, and at most "
            f"{MAX_PIXELS // 10**6} megapixels"
        ) from None
    except (OSError, SyntaxError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(
            f"{path} is neither a capture file nor a whole PNG, JPEG, BMP, TIFF or WebP image"
        ) from None
