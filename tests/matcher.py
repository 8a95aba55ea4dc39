"""NIST's mindtct and Bozorth3. `minutiae(a).compare(minutiae(b))` is the score of two prints."""

import cv2
import nbis

EXTRACTOR = nbis.new_nbis_extractor(
    nbis.NbisExtractorSettings(
        min_quality=0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
)
MATCH = 40  # Bozorth3's customary threshold


def minutiae(image):
    """Of a print at 500 ppi: its pixels, or an image file's bytes."""
    encoded = image if isinstance(image, bytes) else cv2.imencode(".bmp", image)[1].tobytes()
    return EXTRACTOR.extract_minutiae(encoded)
