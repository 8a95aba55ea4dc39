"""What the report shows of the samples themselves: the worst mistakes, and their features."""

import base64
import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pad.data.splits import lot
from pad.detector import Detector
from pad.evaluation.grid import Cell
from pad.evaluation.protocols import Partition
from pad.sample import Example, Image, NoAnswer
from swirbox.files import write_whole
from swirbox.workers.payload import as_in_a_worker

WORST = 3  # mistakes of each class
PICTURE_SIZE = 192
POINTS = {"test": 100, "training": 50}  # of each class, in a t-SNE
MAX_FEATURES = 4096


@dataclass(frozen=True)
class Request:
    cell: Cell
    partition: Partition
    with_pictures: bool
    with_embedding: bool


def illustrate(workdir: Path, request: Request) -> dict[str, Any]:
    cell, partition = request.cell, request.partition
    shown = [(example.id, example.stamp, example.species) for example in partition.test]
    key = json.dumps([cell.version, shown, request.with_pictures, request.with_embedding])
    memo = workdir / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.drawing.json"
    if memo.exists():
        return json.loads(memo.read_text())
    detector = Detector.load(cell.file)
    drawing = {
        "mistakes": [
            {"id": example.id, "species": example.species, "score": cell.outcomes[example.id].score}
            | (_pictures(detector, example) if request.with_pictures else {})
            for example in _worst(cell, partition)
        ],
        "embedding": _embedding(detector, partition) if request.with_embedding else [],
    }
    write_whole(memo, json.dumps(drawing).encode())
    return drawing


def _worst(cell: Cell, partition: Partition) -> list[Example]:
    answered = [example for example in partition.test if not cell.outcomes[example.id].reason]
    ranked = sorted(answered, key=lambda example: (cell.outcomes[example.id].score, example.id))
    accepted = {e.id for e in ranked if cell.outcomes[e.id].score >= cell.card.threshold}
    missed = [e for e in reversed(ranked) if not e.bona_fide and e.id in accepted]
    refused = [e for e in ranked if e.bona_fide and e.id not in accepted]
    return missed[:WORST] + refused[:WORST]


def _pictures(detector: Detector, example: Example) -> dict[str, str]:
    found = {}
    with suppress(NoAnswer, OSError):
        sample = detector.view(example.load())
        image = sample.read(next(iter(detector.model.needs)))[0]
        found["picture"] = picture(image)
        if (heat := detector.model.heatmap(sample)) is not None:
            found["heatmap"] = picture(image, heat)
    return found


def picture(image: Image, heat: Image | None = None) -> str:
    """A small JPEG as a data URI. A heat map is laid over it, yellow at its highest."""
    scale = PICTURE_SIZE / max(image.shape)
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    pixels = _stretched(image, size)
    if heat is not None:
        colours = cv2.applyColorMap(_stretched(heat, size), cv2.COLORMAP_INFERNO)
        pixels = cv2.addWeighted(colours, 0.7, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR), 0.3, 0)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _stretched(image: Image, size: tuple[int, int]) -> NDArray[Any]:
    small = cv2.resize(np.nan_to_num(image).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return ((small - small.min()) * (255 / (np.ptp(small) or 1))).astype(np.uint8)


def _embedding(detector: Detector, partition: Partition) -> list[dict[str, Any]]:
    points, vectors = [], []
    for part, limit in POINTS.items():
        examples = sorted(partition.parts[part], key=lambda example: lot(example.id, 0))
        for bona_fide in True, False:
            for example in [e for e in examples if e.bona_fide == bona_fide][:limit]:
                with suppress(NoAnswer, OSError):
                    if (vector := detector.model.features(detector.view(example.load()))) is None:
                        return []
                    vectors.append(_sketch(np.ravel(vector)))
                    points.append({"part": part, "species": example.species})
    if len(points) < 10 or not np.ptp(vectors, axis=0).any():
        return []

    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, len(points) / 4), init="random", max_iter=500, random_state=0)
    with as_in_a_worker():
        places = tsne.fit_transform(np.array(vectors)).tolist()
    return [point | {"x": x, "y": y} for point, (x, y) in zip(points, places, strict=True)]


def _sketch(vector: NDArray[Any]) -> NDArray[Any]:
    """A long vector folded with random signs, which keeps distances nearly as they were."""
    if len(vector) <= MAX_FEATURES:
        return vector
    signs = np.random.default_rng(0).choice([-1, 1], len(vector))
    return np.bincount(np.arange(len(vector)) % MAX_FEATURES, vector * signs)
