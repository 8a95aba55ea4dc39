"""Is each light the one that its name says? A finger on the slot tells."""

from itertools import permutations

import numpy as np

from acquisition.bringup.findings import Result
from acquisition.capture.quality import ridge_contrast
from acquisition.recording.drift import read_rim
from acquisition.recording.frames import Recording
from acquisition.recording.spectrum import SKIN, THROUGH_NM, bands_of, finger_levels, skin
from devices.profile import Profile
from devices.sequence import dark_of
from pad.sample import Image

# How far the logarithm of a finger's level strays from skin's, where that is known or interpolated.
MEASURED_SD, INTERPOLATED_SD = 0.09, 0.5
MAX_MISFIT = 6  # a band's mean squared deviation, in those units; a flat target's is about 70
CLEAR = 3  # by this much, summed over the bands, another order must fit better
MAX_SHIFT = 0.05  # of the slot's length: how far from the profile's region the rim is looked for

NO_FINGER: Result = "skipped", "lay a bare finger on the slot to tell swapped lights apart"
IN_ORDER: Result = "passed", "a finger looks as it should under each"


def light_order(recording: Recording, profile: Profile) -> Result:
    """Of one camera's LEDs. The result says nothing of the finger itself."""
    results = [
        check for check in (_by_spectrum(recording), _by_ridges(recording, profile)) if check
    ]
    if not results:
        return "skipped", "a finger cannot tell these lights apart"
    return min(results, key=lambda result: ["failed", "skipped", "passed"].index(result[0]))


def _by_spectrum(recording: Recording) -> Result | None:
    if len(bands := bands_of(recording.header)) < 2:
        return None
    names = list(bands)
    if (levels := finger_levels(recording, names)) is None:
        return NO_FINGER
    if "reflectance" not in recording.corrections:
        if (rims := _rim_levels(recording, names)) is None:
            return "skipped", "the camera does not see the slot's rim: calibrate first"
        levels = levels / rims
    orders = np.array(list(permutations(range(len(names)))))  # the first is the profile's
    usual = np.log([skin(nm)[0] for nm in bands.values()])
    sd = np.array([MEASURED_SD if nm in SKIN else INTERPOLATED_SD for nm in bands.values()])
    off, weights = np.log(np.maximum(levels, 1e-9)) - usual[orders], sd[orders] ** -2
    off -= np.average(off, axis=1, weights=weights, keepdims=True)
    misfits = (off**2 * weights).sum(axis=1)
    if misfits.min() > MAX_MISFIT * (len(names) - 1):
        return NO_FINGER
    if misfits[0] - misfits.min() < CLEAR / 10:
        return IN_ORDER
    if misfits[0] - misfits.min() < CLEAR:
        return "skipped", "this finger leaves it open: try another"
    # Of the orders that fit, the one that blames the fewest lights.
    fitting = orders[misfits < misfits.min() + CLEAR]
    best = min(fitting, key=lambda order: np.count_nonzero(order != orders[0]))
    return _swapped({name: names[i] for name, i in zip(names, best, strict=True)})


def _rim_levels(recording: Recording, names: list[str]) -> Image | None:
    """Each light's strength. The rim is grey, and lies where none of its cells is dark."""
    infos = [recording.header.channels[name] for name in names]
    roi, darks = infos[0].roi, recording.raw(dark_of(infos[0].camera))
    reach, first = round(MAX_SHIFT * roi.width), recording.raw(names[0])
    slots = [roi.model_copy(update={"y": roi.y + shift}) for shift in range(-reach, reach + 1)]
    seen = {slot: rim.cells.min() for slot in slots if (rim := read_rim(first, darks, slot, 1))}
    if not seen or max(seen.values()) <= 0:
        return None
    slot = max(seen, key=seen.__getitem__)
    rims = filter(None, (read_rim(recording.raw(name), darks, slot, 1) for name in names))
    return np.array([rim.cells.mean() for rim in rims]) * [info.gain for info in infos]


def _by_ridges(recording: Recording, profile: Profile) -> Result | None:
    """Light that has gone through the finger shows none."""
    photo = recording.header.photo
    through = [n for n, info in recording.header.lit.items() if info.wavelength_nm in THROUGH_NM]
    if not (photo and through):
        return None
    contrasts = {name: ridge_contrast(recording, name) for name in [photo, *through]}
    sharpest = max(contrasts, key=contrasts.__getitem__)
    if contrasts[sharpest] < max(profile.quality.min_ridge_contrast, 1.5 * min(contrasts.values())):
        return NO_FINGER
    return IN_ORDER if sharpest == photo else _swapped({photo: sharpest, sharpest: photo})


def _swapped(really: dict[str, str]) -> Result:
    wrong = ", and ".join(f"{name} looks like {it}" for name, it in really.items() if name != it)
    return "failed", f"{wrong}. Exchange their wires, or their pins in the profile; then calibrate."
