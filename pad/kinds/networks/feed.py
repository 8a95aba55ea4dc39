"""Examples as batches, read from disk, so that memory does not grow with the data set."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pad.kinds.networks.planes import Planes
from pad.kinds.networks.settings import MIN_SIDE
from pad.sample import Example, Image, NoAnswer
from swirbox.files import write_whole

MAX_CACHED_BYTES = 1 << 20  # a whole laser burst is read again instead: 12 MB each fills a disk
SURVEYED = 64


def survey(
    planes: Planes, examples: Sequence[Example], seed: int
) -> tuple[list[float], tuple[int, ...]]:
    """How bright each plane's channel gets, and the planes' height and width."""
    ends = np.cumsum([len(frames) for frames in planes.frames.values()])
    bright: list[list[float]] = []
    sizes = []
    for index in np.random.default_rng(seed).permutation(len(examples)):
        try:
            stack = planes.read(examples[index].load())
        except NoAnswer as error:
            reason = error
            continue
        sizes.append(stack.shape[1:])
        bright.append([np.quantile(part[0], 0.99) for part in np.split(stack, ends[:-1])])
        if len(bright) == SURVEYED:
            break
    if not bright:
        raise reason
    if min(sizes[0]) < MIN_SIDE:
        raise NoAnswer(f"its frames are under {MIN_SIDE} pixels a side; set a size to enlarge them")
    levels = np.maximum(np.quantile(bright, 0.9, axis=0), 1e-3)
    return np.repeat(levels, np.diff(ends, prepend=0)).tolist(), sizes[0]


class Feed:
    """What the trunk makes of each example that can be read."""

    def __init__(
        self, planes: Planes, size: tuple[int, ...], trunk: nn.Module, folder: Path
    ) -> None:
        self.planes, self.size, self.trunk, self.folder = planes, size, trunk, folder
        self.examples: list[Example] = []
        self.skipped: list[str] = []  # the reasons
        self._files: list[Path] = []

    def add(self, examples: Iterable[Example]) -> None:
        for number, example in enumerate(examples):
            file = self.folder / f"{number}.npy"
            try:
                if (
                    not file.exists()
                    and (array := self._compute(example)).nbytes <= MAX_CACHED_BYTES
                ):
                    np.save(content := io.BytesIO(), array)
                    write_whole(file, content.getvalue())
            except NoAnswer as error:
                self.skipped.append(str(error))
                continue
            self.examples.append(example)
            self._files.append(file)

    @property
    def attacks(self) -> NDArray[np.bool_]:
        return np.array([not example.bona_fide for example in self.examples], bool)

    def inputs(self, most: int, seed: int) -> list[list[Image]]:
        """The whole network's, for so many examples of each class."""
        order = np.random.default_rng(seed).permutation(len(self.examples))
        classes = (order[self.attacks[order] == value] for value in np.unique(self.attacks))
        return [[self.planes.read(self.examples[i].load()) for i in own[:most]] for own in classes]

    def batch(self, indices: Iterable[int]) -> Tensor:
        arrays = [
            np.load(self._files[i]) if self._files[i].exists() else self._compute(self.examples[i])
            for i in indices
        ]
        return torch.from_numpy(np.stack(arrays))

    def _compute(self, example: Example) -> Image:
        stack = self.planes.read(example.load())
        if stack.shape[1:] != self.size:
            raise ValueError(
                f"{example.id} has frames of {stack.shape[1:]} pixels and others have {self.size}; "
                "set a size to resize them all to"
            )
        with torch.no_grad():
            device = next(self.trunk.buffers()).device
            return self.trunk(torch.from_numpy(stack)[None].to(device))[0].cpu().numpy()


def balanced(attacks: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.intp]:
    """An epoch's order: as many draws as examples, from each class that there is in turn."""
    classes = [np.flatnonzero(attacks == value) for value in np.unique(attacks)]
    each = -(-len(attacks) // len(classes))
    draws = [
        np.concatenate([rng.permutation(members) for _ in range(-(-each // len(members)))])[:each]
        for members in classes
    ]
    return np.stack(draws, axis=1).ravel()
