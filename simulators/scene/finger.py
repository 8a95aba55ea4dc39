"""A living finger, and how it is put down."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from simulators.scene import ridges
from simulators.scene.fields import Map, bell, blur, grid, mottle, stream
from simulators.scene.presentation import Presentation
from simulators.scene.slot import (
    COARSE,
    COARSE_PX_MM,
    SHEET,
    SHEET_PX_MM,
    SHEET_TIP,
    SHEET_U,
    SHEET_V,
    refine,
)

# At 1200, 1300, 1450 and 1550 nm, from NIST's spectra of 100 people (doi:10.18434/M38597).
SKIN = np.array([0.297, 0.357, 0.059, 0.094])
SKIN_SD = np.array([0.012, 0.019, 0.006, 0.008])
OWN = 0.25  # of that spread: how far one band strays from the others


class Finger:
    """Its maps are coarse and in the slot's frame, unless they say otherwise."""

    def __init__(self, presentation: Presentation) -> None:
        p = presentation
        whose = f"seed {p.seed}" if p.person is None else f"person {p.person}"
        which = f"seed {p.seed}" if p.finger is None else f"finger {p.finger}"
        self._key = whose, which
        person, finger, today = stream(whose), stream(whose, which), stream(whose, which, p.seed)

        # The bands rise and fall together, and the water bands with how moist the skin is.
        level, water = person.normal(size=2)
        spread = 0.8 * level + OWN * person.normal(size=4) + 0.45 * water * np.array([0, 0, 1, 1])
        moisture = today.normal()
        reflectance = SKIN + SKIN_SD * (spread - moisture * np.array([0.1, 0.1, 0.3, 0.3]))
        self.visible = person.uniform(0.36, 0.54)
        self.gloss = 0.06 * float(np.exp(0.4 * moisture))
        self.tau_ms = float(np.clip(person.lognormal(-0.4, 0.5) * today.lognormal(0, 0.3), 0.1, 5))
        self.pulse_hz = person.uniform(0.95, 1.4) * today.uniform(0.92, 1.08)
        size = float(np.clip(person.normal(1, 0.05), 0.88, 1.12)) * finger.uniform(0.96, 1.04)
        self.crease_mm = 25 * size
        self.passes_940 = person.uniform(0.9, 1.1) / size

        turn = today.normal(0, 0.02)
        x, y = grid(COARSE, COARSE_PX_MM)
        y = y - (today.normal(0, 0.3) + p.offset_mm - 20 * turn)
        x = x - today.uniform(-22.3, -20)
        # In mm: from the tip towards the hand, and from the axis.
        self.u: Map = math.cos(turn) * x + math.sin(turn) * y
        self.v: Map = math.cos(turn) * y - math.sin(turn) * x

        # A rounded tip, a waist at the joint, and a finger that thickens towards the hand.
        waist = bell((self.u - self.crease_mm) / 2.5)
        half_mm = size * (7.3 + 0.025 * self.u - 0.3 * waist)
        tip = np.maximum(1 - self.u / (10 * size), 0)
        radius = np.hypot(tip, self.v / half_mm)
        self.inside_mm: Map = (1 - radius) * half_mm  # how far in from the outline
        self.facing: Map = np.sqrt(np.clip(1 - radius**3, 0, 1))  # 1 where square to the camera

        # The skin curves away at the sides and the tip, so more of it lies behind a pixel there.
        roundness = finger.uniform(0.45, 0.8) * today.uniform(0.9, 1.1)
        sine = np.clip(radius, 1e-3, 1)
        arc = roundness * (np.arcsin(sine) / sine - 1)
        self._sheet_xy = _stretch(today, self.u - arc * tip * 10 * size, self.v * (1 + arc))

        self.tone: Map = 0.7 * self._lay(mottle(finger, SHEET, 30)) + 0.5 * mottle(
            today, COARSE, 5 * COARSE_PX_MM
        )
        # Water absorbs at 1450 and 1550 nm, so those bands show moist and dry patches the most.
        # Each band also strays from place to place, or their ratios would be implausibly even.
        patchiness, tissue = (0.015, 0.015, 0.045, 0.035), stream("tissue", whose, which)
        self.bands: list[Map] = [
            float(mean) * (1 + k * self.tone) + float(sd) * self._lay(mottle(tissue, SHEET, 30))
            for mean, sd, k in zip(reflectance, OWN * SKIN_SD, patchiness, strict=True)
        ]
        self.veins = self._lay(_veins(finger, self.crease_mm))
        self.folds = _folds(finger, self.crease_mm)  # on the sheet
        self.joint = bell((self.u - self.crease_mm + 1) / 4)

    def relief(self, image: bytes | None, *whose: object) -> Map:
        """Fine ridges and pores: this finger's, or those of `whose` on a finger of this shape."""
        rng = stream("ridges", *(whose or self._key))
        grown = ridges.grow(rng, self.crease_mm, image)
        fine = ridges.with_pores(rng, grown - self.folds * (grown + 1.6))
        x, y = (refine(2 * xy + 0.5) for xy in self._sheet_xy)
        return cv2.remap(fine, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def _lay(self, sheet: Map) -> Map:
        return cv2.remap(sheet, *self._sheet_xy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _stretch(rng: Generator, u: Map, v: Map) -> tuple[Map, Map]:
    """Pixels of the sheet, for skin that rolls and stretches anew each time it is put down."""
    along, across, shear = map(float, rng.normal(0, 0.015, 3))
    roll_mm = rng.normal(0, 0.5)
    du, dv = (0.1 * mottle(rng, COARSE, 8 * COARSE_PX_MM) for _ in "uv")
    u, v = u + along * (u - 14) + du, v + across * v + shear * (u - 14) + roll_mm + dv
    return u * SHEET_PX_MM + SHEET_TIP[0], v * SHEET_PX_MM + SHEET_TIP[1]


def _folds(rng: Generator, crease_mm: float) -> Map:
    """The flexion crease, and finer wrinkles across the finger: 1 at their deepest."""
    folds = np.zeros(SHEET, np.float32)
    lines = [(crease_mm, 0.0, 12.0, 0.22), (crease_mm + rng.uniform(0.8, 1.8), 0.0, 5.0, 0.14)]
    for _ in range(rng.integers(2, 8)):
        lines.append((rng.uniform(crease_mm - 5, 44), rng.uniform(-6, 6), rng.uniform(1, 3), 0.07))
    for u, v, reach, width in lines:
        near = slice(*np.searchsorted(SHEET_U[0], (u - 3, u + 3)))
        path = u + rng.normal(0, 0.06) * SHEET_V + 0.008 * SHEET_V**2
        path += 0.08 * mottle(rng, (SHEET[0], 1), 20)
        line = bell((SHEET_U[:, near] - path) / width) * bell((SHEET_V - v) / reach)
        folds[:, near] = np.maximum(folds[:, near], line)
    return folds


def _veins(rng: Generator, crease_mm: float) -> Map:
    """The shadows of the palmar veins: trunks along the finger, and branches that join them."""
    u = np.linspace(3, 47, 45)

    def wander(mm: float) -> Map:
        return mm * mottle(rng, (1, u.size), 6)[0]

    lanes = np.linspace(-4.2, 4.2, rng.integers(3, 5))
    trunks = [(lane + wander(1.0)) * np.minimum(0.4 + u / 30, 1) for lane in lanes]
    paths = [(u, v, int(rng.integers(5, 10))) for v in trunks]
    for _ in range(rng.integers(5, 9)):
        i, start, length = rng.integers(lanes.size - 1), rng.integers(2, 35), rng.integers(4, 10)
        part = slice(start, start + length)
        across = (0.5 + 0.5 * np.cos(np.linspace(0, np.pi, length)))[:: rng.choice([-1, 1])]
        v = trunks[i][part] * across + trunks[i + 1][part] * (1 - across)
        paths.append((u[part], v, int(rng.integers(3, 6))))
    veins = np.zeros(SHEET, np.uint8)
    for path_u, path_v, width in paths:
        points = np.column_stack([path_u, path_v]) * SHEET_PX_MM + SHEET_TIP
        cv2.polylines(veins, [points.astype(np.int32)], False, 1, width)
    # They are finer and deeper towards the tip.
    return blur(veins.astype(np.float32), 3.5) * np.clip(SHEET_U / crease_mm, 0.3, 1)
