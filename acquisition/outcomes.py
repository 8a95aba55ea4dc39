"""What a capture can come to: the decisions, their reasons, and the advice for a bad one."""

from typing import Literal

Decision = Literal["bona_fide", "attack", "undecided"]


Reason = Literal[
    "no_model",
    "simulated_model",
    "model_failed",
    "model_slow",
    "no_answer",
    "bad_capture",
    "light_drift",
]

ADVICE = {
    "moved": "The finger moved. Rest it on the slot and keep still until the capture ends.",
    "off_centre": "The finger is off centre. Lay it flat along the middle of the slot.",
    "blurred": "The finger photo shows no ridges. Press the finger lightly down on the slot.",
    "saturated": "The picture is too bright. Dry the finger, or run `swirbox calibrate`.",
    "light_leak": "Room light is getting in. Cover the whole slot, and check the box's lid.",
    "light_drift": "A light has changed since the box was calibrated. Calibrate it again.",
    "poor_print": "The print is too faint to match. Dry the finger and lay its pad on the slot.",
}
