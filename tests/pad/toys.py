"""Small models and data, with which training and evaluation can be followed by hand."""

import ctypes
import os
import signal
import sys
from functools import partial

import numpy as np
import PIL.Image

from pad.model import Model, ModelSettings
from pad.sample import Example, NoAnswer, Sample

KINDS = {
    name.lower(): name
    for name in ["Left", "Right", "Usual", "Broken", "Bright", "Dry", "Crashing", "Unruly"]
}
FITS = []  # (kind, training), of every fit
SCORED = []  # the kind, of every score


class LevelSettings(ModelSettings):
    gain: float = 1


class Left(Model):
    """Scores its channel's mean, far from zero so that zero is a useless threshold."""

    Settings = LevelSettings
    needs = {"left": 1}  # noqa: RUF012

    @classmethod
    def fit(cls, settings, training):
        FITS.append((cls.__name__.lower(), training))
        training.notes.append("a <toy>")
        return {"offset": np.array(100.0)}

    def score(self, sample):
        SCORED.append(type(self).__name__.lower())
        if np.isnan(level := self.features(sample).mean()):
            raise NoAnswer("dark")
        return (float(level) + self.weights["offset"]) * self.settings.gain

    def features(self, sample):
        return sample.read(*self.needs).ravel()

    def heatmap(self, sample):
        return -sample.read(*self.needs)[0]


class Right(Left):
    needs = {"right": 1}  # noqa: RUF012


class Bright(Left):
    needs = {"visible": 1}  # noqa: RUF012

    def features(self, sample):
        return sample.read("visible").mean(keepdims=True).ravel()


class Dry(Left):
    """What holds no water is bright at 1450 nm, and scores low."""

    needs = {"swir_1450": 1}  # noqa: RUF012

    def features(self, sample):
        return -super().features(sample)


class Crashing(Dry):
    def score(self, sample):
        os.kill(os.getpid(), signal.SIGKILL)


class Usual(Left):
    one_class = quick = True


class Broken(Left):
    @classmethod
    def fit(cls, settings, training):
        raise ValueError("its weights are missing")


def hang():
    holding_the_gil = ctypes.PyDLL(None)
    holding_the_gil.write(1, b"hanging\n", 8)
    holding_the_gil.sleep(100)


class Unruly(Left):
    """Its pixels tell it how to misbehave; a negative gain makes it crash as it loads."""

    needs = {"visible": 1}  # noqa: RUF012
    ACTS = {  # noqa: RUF012
        "raise": lambda: 1 / 0,
        "text": lambda: "high",
        "blank": lambda: Sample.of({}).read("finger"),
        "nan": lambda: np.nan,
        "inf": lambda: np.inf,
        "exit": lambda: sys.exit(3),
        "crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "hang": hang,
        "pid": os.getpid,
    }

    def __init__(self, settings, weights):
        super().__init__(settings, weights)
        if settings.gain < 0:
            self.ACTS["crash"]()

    @classmethod
    def asked_to(cls, act):
        level = -1 - list(cls.ACTS).index(act) if isinstance(act, str) else act
        return Sample.of({"visible": np.full((1, 4, 4), level)})

    def score(self, sample):
        level = sample.read("visible").mean()
        return level if level >= 0 else list(self.ACTS.values())[-1 - int(level)]()


def sample(left, right):
    return Sample.of({"left": np.full((1, 4, 4), left), "right": np.full((1, 4, 4), right)})


def die_once(flag, load):
    if not flag.exists():
        flag.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return load()


def examples(people=30, each=4, attacks=("latex", "glue"), gaps=(4, 4), seed=0, wearers=False):
    """Attacks lie `gaps` standard deviations below bona fide ones, on the left and the right."""
    rng = np.random.default_rng(seed)
    found = []
    for person in range(people):
        for index, species in enumerate([None] * each + list(attacks)):
            levels = rng.normal(size=2) - np.multiply(gaps, bool(species))
            subject = f"S{person}" if wearers or not species else f"A{person}-{index}"
            name = f"{seed}-{person}-{index}"
            found.append(Example(name, subject, species, "simulated", partial(sample, *levels)))
    return found


def ridges(rng, platen=0.9, noise=0.03):
    """A 96 x 96 print of random ridges on an empty platen."""
    y, x = np.mgrid[-48:48, -48:48]
    angle = rng.uniform(0, np.pi)
    finger = 0.5 + 0.3 * np.sin(0.8 * (x * np.cos(angle) + y * np.sin(angle)))
    finger += rng.normal(0, noise, finger.shape)
    return np.where(np.hypot(x, y) < 24, finger, platen + rng.normal(0, 0.004, finger.shape))


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray((image.clip(0, 1) * 255).astype(np.uint8)).save(path)


def image_folder(root, people=12, materials=("Latex", "Wood Glue"), fake_platen=0.9, seed=0):
    """Fakes are grainier than live fingers."""
    rng = np.random.default_rng(seed)
    for person in range(100 * seed, 100 * seed + people):
        for finger, material in enumerate(materials):
            name = f"{person:03}_{finger}.png"
            save(root / "Live" / name, ridges(rng))
            save(root / "Fake" / material / name, ridges(rng, fake_platen, noise=0.15))
    return root
