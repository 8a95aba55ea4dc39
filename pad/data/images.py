"""Folders of fingerprint images, laid out as LivDet and its copies are."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from pad.metrics.scores import UNNAMED_SPECIES
from pad.sample import Example, Image, NoAnswer, Sample

SUFFIXES = {".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg"}
FORMATS = "PNG", "BMP", "TIFF", "JPEG"
BONA_FIDE = {"live", "alive", "real", "bonafide"}
ATTACK = {"fake", "fakes", "spoof", "spoofs", "attack", "attacks"}
HALVES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SUBJECT = re.compile(r"^\D*\d+")  # 012_3_0.png and 012TamLIdx.bmp are of subject 12
_SUBJECT_FOLDER = re.compile(r"(s|subject|user|person|id)?[\W_]*\d+", re.IGNORECASE)
SPELLINGS = {"gelatin": "gelatine", "playdough": "playdoh", "silicon": "silicone"}
MAX_PIXELS = 25_000_000
MIN_CONTRAST = 1.5 / 255  # of full scale, once noise is smoothed; a faint print has ten times it


def read_image(path: Path) -> Image:
    """Grey, (height, width), from 0 to 1."""
    try:
        # Given a path, Pillow maps the file, and then scrambles a TIFF that has an orientation.
        with path.open("rb") as file, PIL.Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            if image.mode == "F":
                raise ValueError("it has floating-point pixels; save it with 8 or 16 bits")
            PIL.ImageOps.exif_transpose(image, in_place=True)
            if deep := image.mode.startswith("I"):
                grey = np.asarray(image, np.float32) / np.float32(65535)
            else:
                image.info.pop("transparency", None)
                grey = np.asarray(image.convert("L"), np.float32) / np.float32(255)
    except PIL.UnidentifiedImageError as error:
        raise NoAnswer("unreadable image: it is no PNG, BMP, TIFF or JPEG") from error
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise NoAnswer(f"unreadable image: {error}") from error
    full_scale = grey.max() if deep else 1  # a 16-bit file may use only its lowest bits
    if np.asarray(PIL.Image.fromarray(grey).reduce(2)).std() <= MIN_CONTRAST * full_scale:
        raise NoAnswer("blank image")
    return grey


def image_sample(path: Path) -> Sample:
    return Sample({"visible": 1}, lambda channel, count: read_image(path)[None])


def image_examples(root: Path, subject: str | None = None) -> tuple[list[Example], list[str]]:
    """The labelled images under `root`, and the names of those that no folder labels."""
    try:
        pattern = re.compile(subject) if subject else None
    except re.error as error:
        raise ValueError(f"the subject pattern {subject!r} is not valid: {error}") from error
    examples, unlabelled = [], []
    for path in _image_files(root):
        relative = path.relative_to(root)
        name = os.fsencode(relative.as_posix()).decode(errors="backslashreplace")
        *folders, file = name.split("/")
        try:
            species, owner, sensor = _place(folders if _labels(folders) else [root.name, *folders])
        except LookupError:
            unlabelled.append(name)
            continue
        stem = file.rpartition(".")[0]
        found = (pattern or _SUBJECT).search(stem)
        person = owner if owner and not pattern else found[0] if found else stem
        person = re.sub(r"(?<!\d)0+(?=\d)", "", person).casefold()
        load, details = partial(image_sample, path), {"sensor": sensor}
        examples.append(Example(name, person, species, "imported", load, details=details))
    return examples, unlabelled


def half(examples: Sequence[Example], which: str) -> Sequence[Example]:
    """The "train" or "test" half of a set that has folders for both; else the whole set."""
    halves: dict[str | None, list[Example]] = {"train": [], "test": [], None: []}
    for example in examples:
        words = [word for folder in example.id.split("/")[:-1] for word in _words(folder)]
        halves[next((HALVES[word] for word in words if word in HALVES), None)].append(example)
    return halves[which] if halves["train"] and halves["test"] else examples


def mixed_sensors(examples: Sequence[Example]) -> list[str]:
    """Their names, if the training or the test half has more than one."""
    halves = ({e.details["sensor"] for e in half(examples, which)} for which in ("train", "test"))
    return sorted({sensor for sensors in halves if len(sensors) > 1 for sensor in sensors})


def material(name: str) -> str:
    """Wood Glue is WoodGlue, and one LivDet set spells gelatine in two ways."""
    name = re.sub(r"[\W_]+", "", name.casefold())
    return SPELLINGS.get(name, name)


def _image_files(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        above = {path.resolve() for path in [here, *here.parents]}  # links may form a loop
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith((".", "__MACOSX")) and (here / name).resolve() not in above
        ]
        for name in sorted(files):
            if Path(name).suffix.lower() in SUFFIXES and not name.startswith("."):
                yield here / name


def _words(folder: str) -> list[str]:
    """`LivDet2015-Training` and `BiometrikaTest` end in the words training and test."""
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", folder)).lower()
    return words.replace("bona fide", "bonafide").split()


def _labels(folders: Sequence[str]) -> list[tuple[int, bool]]:
    """The depth of each folder that names one class, and whether that is bona fide."""
    exact: list[tuple[int, bool]] = []
    partly: list[tuple[int, bool]] = []
    for depth, folder in enumerate(folders):
        for words, labels in ({folder.strip().lower()}, exact), (set(_words(folder)), partly):
            if bool(words & BONA_FIDE) != bool(words & ATTACK):
                labels.append((depth, bool(words & BONA_FIDE)))
    return exact or partly


def _place(folders: Sequence[str]) -> tuple[str | None, str | None, str]:
    """The species, the subject if it has a folder, and the sensor. Or a LookupError."""
    labels = _labels(folders)
    if len({bona_fide for _, bona_fide in labels}) != 1:
        raise LookupError
    depth, bona_fide = labels[-1]
    owner = next(filter(_SUBJECT_FOLDER.fullmatch, reversed(folders[depth + 1 :])), None)
    above = list(folders[: labels[0][0]])
    if above and _SUBJECT_FOLDER.fullmatch(above[-1]):
        above.pop()
    names = (re.sub(r"(?i)(train|test)(ing)?|[\W_]", "", name).casefold() for name in above)
    sensor = "/".join(filter(None, names)) or "unnamed"
    if bona_fide:
        return None, owner, sensor
    below = (name for name in folders[depth + 1 :] if name != owner and name.lower() not in HALVES)
    return material(next(below, "")) or UNNAMED_SPECIES, owner, sensor
