"""How much of each light a presentation sends to the cameras: skin, and any layer over it."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from simulators.scene.fields import Map, bell, blur, grid, mottle, ramp, stream
from simulators.scene.finger import Finger
from simulators.scene.presentation import Presentation
from simulators.scene.slot import COARSE, COARSE_PX_MM, FINE, FINE_PX_MM, coarsen, refine
from simulators.scene.species import MATERIALS, VARIATIONS, Material
from simulators.scene.speckle import GRAIN_MM, Speckle

# Surfaces are known in white light, which stands for all up to 700 nm, and in four bands.
KNOWN_NM = 700, 1200, 1300, 1450, 1550
# Skin's mean reflectance. NIST's at 940, 1310 and those bands; the rest is illustrative.
SPECTRUM = {
    400: 0.25, 450: 0.36, 550: 0.45, 600: 0.53, 700: 0.62, 800: 0.62, 940: 0.532, 1100: 0.5,
    1200: 0.297, 1300: 0.357, 1310: 0.337, 1400: 0.11, 1450: 0.059, 1550: 0.094, 1650: 0.16,
    1700: 0.14,
}  # fmt: skip
KNOWN_SKIN = [SPECTRUM[nm] for nm in (550, *KNOWN_NM[1:])]
THROUGH_NM = 800, 1000  # these LEDs are behind the finger, to show its veins
SKIN_940 = 0.42  # what a finger passes, on the scale of a reflectance
# Light that goes deep blurs the ridges; the water bands come from the surface and keep them.
RIDGE_DEPTH = 0.17, 0.035, 0.035, 0.09, 0.07
# How often tremor renews the speckle of a finger at rest on the slot, and of a fake in the hand.
RESTING_HZ, HELD_HZ = 4, 20


@dataclass
class Surface:
    """What is on the slot before it is lit. Maps are coarse, but for the last two."""

    bands: list[Map]  # reflectance
    visible: Map
    passes_940: Map
    gloss: Map
    skin: Map  # the share of the returned laser light that has been in living skin
    wet: Map  # the share that has been in skin or in anything else that is mostly water
    speckle: Map  # the contrast of what has not been in skin
    relief: Map
    marks: Map  # what ink, threads and bubbles leave of the light


class View:
    """A presentation under any light, as a reflectance at each place of the slot."""

    def __init__(self, presentation: Presentation) -> None:
        self._presentation = p = presentation
        self._key = "instrument", p.kind, p.seed, p.person, p.finger
        self._finger = None if p.kind in ("none", "target") else Finger(p)
        self.tremor = 0.0  # against an ordinary hand's
        if finger := self._finger:
            self.tremor = p.tremor * float(np.exp(stream("tremor", *self._key).normal(0, 0.6)))
            self._surface, self._flow = _dress(stream(*self._key), p, finger)
            self._body = ramp(finger.inside_mm * COARSE_PX_MM / 1.5)
            self._lit = self._body * (0.4 + 0.6 * finger.facing)
            self._shine = self._body * self._surface.gloss * bell((1 - finger.facing) * 25)
            self._relief, self._marks = coarsen(self._surface.relief), coarsen(self._surface.marks)

    def image(self, nm: float, laser: bool) -> Map:
        through = not laser and THROUGH_NM[0] <= nm <= THROUGH_NM[1]
        if not self._finger:
            level = 0.5 if self._presentation.kind == "target" else 0.001
            return np.full(COARSE, level * (0.6 if through else 1), np.float32)
        if through:
            return self._transmitted(self._finger)
        surface, depth = self._surface, float(np.interp(nm, KNOWN_NM, RIDGE_DEPTH))
        diffuse = self._lit * _reflectance(surface, nm)
        if nm >= THROUGH_NM[0]:
            return diffuse * self._marks * (1 + depth * self._relief) + 0.03 * self._shine
        # The LEDs light the ridges from one side, and glint on their crests.
        flank = cv2.Sobel(surface.relief, -1, 1, 0, scale=0.04, delta=1)
        photo = refine(diffuse) * cv2.scaleAdd(surface.relief, depth, flank)
        photo += refine(self._shine) * ramp(surface.relief - 0.4)
        return photo * surface.marks

    def speckle(self, laser: str, seen: Callable[[Map], Map]) -> Speckle:
        """`seen` takes a map of the slot to the camera's pixels."""
        p, finger, rng = self._presentation, self._finger, stream(laser, *self._key)
        renewal_hz = self.tremor * (HELD_HZ if p.kind.startswith("fakefinger/") else RESTING_HZ)
        renewal_hz += p.speed_mm_s / GRAIN_MM
        if not finger:
            one = seen(np.ones(COARSE, np.float32))
            return Speckle(rng, 0 * one, one, one, 1, renewal_hz)
        tau_ms = finger.tau_ms / self._flow * np.exp(0.012 * (finger.u - 20) - 0.15 * finger.tone)
        skin, contrast = seen(self._surface.skin), seen(self._surface.speckle)
        return Speckle(rng, skin, contrast, seen(tau_ms), finger.pulse_hz, renewal_hz)

    def _transmitted(self, finger: Finger) -> Map:
        # The finger is thinner at its sides, and scatters some light round them.
        through = self._body * self._surface.passes_940 * (1.35 - 0.4 * finger.facing)
        through *= (1 + 0.02 * self._relief) * (0.5 + 0.5 * self._marks)
        return blur(through + 0.3 * bell((finger.inside_mm + 0.3) / 0.7), 0.7)


def _reflectance(surface: Surface, nm: float) -> Map:
    """Straight between the known bands, but with skin's own curve as far as the surface is wet."""
    known = [surface.visible, *surface.bands]
    place = float(np.interp(nm, KNOWN_NM, range(len(known))))
    below = min(int(place), len(known) - 2)
    straight = known[below] + (place - below) * (known[below + 1] - known[below])
    skin = np.interp(nm, list(SPECTRUM), list(SPECTRUM.values()))
    return straight * (1 + float(skin / np.interp(nm, KNOWN_NM, KNOWN_SKIN) - 1) * surface.wet)


def _dress(rng: Generator, p: Presentation, finger: Finger) -> tuple[Surface, float]:
    """The finger with any instrument on it or in its place, and what is left of its blood flow."""
    surface, flow = _skin(finger), 1.0
    if p.kind == "bona_fide":
        surface.relief = finger.relief(p.ridges)
    else:
        names = VARIATIONS[p.kind]
        drawn = names[rng.integers(len(names))]
        material = MATERIALS[p.kind][p.variation or drawn]
        if p.kind.startswith("fakefinger/"):
            cover, depth_mm = np.ones(COARSE, np.float32), np.full(COARSE, 15, np.float32)
            surface.passes_940 = np.full(COARSE, SKIN_940 * material.passes_940, np.float32)
        else:
            cover, depth_mm = _overlay(rng, finger, material)
            surface.relief = finger.relief(None)
            surface.passes_940 *= np.exp(-0.25 * depth_mm * cover * min(material.scatter, 4))
            surface.passes_940 *= 1 - cover * max(1 - 2 * material.passes_940, 0)
            flow = rng.uniform(0.7, 1)  # an overlay is pressed on
        relief = finger.relief(p.ridges, p.kind, p.seed, p.person, p.finger)
        _coat(rng, surface, material, cover, depth_mm, relief)
    _soil(stream("dirt", p.seed, p.person, p.finger), surface)
    return surface, flow


def _skin(finger: Finger) -> Surface:
    one = np.ones(COARSE, np.float32)
    return Surface(
        bands=finger.bands,
        visible=finger.visible * (1 + 0.035 * finger.tone - 0.04 * finger.veins),
        passes_940=SKIN_940
        * finger.passes_940
        * (0.85 + 0.35 * finger.joint + 0.3 * bell(finger.u / 9) + 0.025 * finger.tone)
        * (1 - 0.4 * finger.veins),
        gloss=finger.gloss * one,
        skin=one,
        wet=one,
        speckle=one,
        relief=np.zeros(FINE, np.float32),
        marks=np.ones(FINE, np.float32),
    )


def _overlay(rng: Generator, finger: Finger, material: Material) -> tuple[Map, Map]:
    """Where an overlay lies (0 to 1), and how thick it is there."""
    if rng.random() < material.partial:
        u, v = rng.uniform(11, 17), rng.normal(0, 1.2)
        half_u, half_v = rng.uniform(6, 10), rng.uniform(4.5, 7)
    else:
        u, v = 12.0, rng.normal(0, 0.5)
        half_u, half_v = rng.uniform(16, 26), rng.uniform(8, 12)
    radius = (((finger.u - u) / half_u) ** 2) ** 2 + (((finger.v - v) / half_v) ** 2) ** 2
    inside_mm = (1 - np.sqrt(np.sqrt(radius))) * half_v
    if material.relief:  # cast and torn, where a sheet is cut
        inside_mm += 0.25 * mottle(rng, COARSE, 3 * COARSE_PX_MM)
    thickness_mm = float(np.exp(rng.uniform(*np.log(material.thickness_mm))))
    uneven = np.exp(0.15 * mottle(rng, COARSE, 6 * COARSE_PX_MM))
    return ramp(inside_mm * 4), thickness_mm * uneven


def _coat(
    rng: Generator, surface: Surface, material: Material, cover: Map, depth_mm: Map, relief: Map
) -> None:
    """Lay a material on the surface: some light turns back in it, and the rest reaches skin."""
    batch = rng.lognormal(0, 0.06) * rng.lognormal(0, 0.025, 4)
    blotches = 1 + 0.02 * mottle(rng, COARSE, 4 * COARSE_PX_MM)
    clear = np.exp(-np.minimum(material.scatter * rng.lognormal(0, 0.25) * depth_mm, 8))
    for i, bare in enumerate(surface.bands):
        own = cover * (1 - clear) * float(material.reflectance[i] * batch[i]) * blotches
        lost = np.minimum(2 * material.absorption[i] * depth_mm, 8)
        beneath = bare * (1 - cover + cover * clear * np.exp(-lost))
        surface.bands[i] = own + beneath
        if KNOWN_NM[1 + i] == 1300:
            surface.skin = beneath / (own + beneath)
    if material.reflectance[2] > material.reflectance[1] / 2:  # water absorbs at 1450 nm
        surface.wet = surface.skin
    hidden = cover * (1 - clear * clear)  # short waves scatter more
    colour = material.visible * rng.lognormal(0, 0.08) * blotches
    surface.visible += hidden * (colour - surface.visible)
    edge = 4 * cover * (1 - cover) * np.minimum(depth_mm, 0.6)
    surface.visible *= 1 - 0.5 * edge
    surface.gloss += cover * (material.gloss * rng.lognormal(0, 0.3) - surface.gloss)
    surface.speckle = surface.speckle * min(material.speckle * rng.lognormal(0, 0.08), 1)

    # A cast copies its mould better in some places than in others.
    fidelity = rng.uniform(0.7, 1.1) * (1 + 0.15 * mottle(rng, COARSE, 4 * COARSE_PX_MM))
    # A cast fills the ridges beneath it; a foil lies on top of them.
    surface.relief *= refine(1 - cover + cover * clear * (0.15 if material.relief else 0.7))
    surface.relief += refine(cover * fidelity * material.relief) * relief
    surface.marks -= refine(cover) * _marks(rng, material, relief)


def _marks(rng: Generator, material: Material, relief: Map) -> Map:
    bubbles = np.zeros(FINE, np.uint8)
    for _ in range(rng.poisson(material.bubbles * 6.75)):  # the slot's square centimetres
        y, x = map(int, rng.integers(FINE))
        cv2.circle(bubbles, (x, y), int(rng.lognormal(1.3, 0.4)), 70, 2, cv2.LINE_AA)
    marks = bubbles * np.float32(1 / 255)
    if material.ink:
        marks += material.ink * ramp(2 * relief)
    if material.weave:
        across, along = grid(FINE, FINE_PX_MM * rng.uniform(0.5, 0.7) / np.pi)
        marks += material.weave * np.maximum(np.sin(across) ** 2, np.sin(along) ** 2)
    return marks


def _soil(rng: Generator, surface: Surface) -> None:
    """Fingers come as they are: some with a smudge of dirt or ink."""
    if rng.random() < 0.15:
        smudge = ramp(mottle(rng, COARSE, 3 * COARSE_PX_MM) - 1.8) * rng.uniform(0.1, 0.5)
        surface.visible *= 1 - smudge
        surface.bands = [band * (1 - 0.2 * smudge) for band in surface.bands]
