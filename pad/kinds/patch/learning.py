"""Training `patch`: a fixed number of steps, on one cycle of the learning rate."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pad.data.splits import lot
from pad.kinds.networks.backbones import load_resnet
from pad.kinds.networks.export import Serialised, export
from pad.kinds.networks.memory import keep_freed_memory
from pad.kinds.patch.architectures import CaptureNet, PrintNet
from pad.kinds.patch.captures import STRIDE, WORST, Layout
from pad.kinds.patch.films import lay_film
from pad.kinds.patch.prints import AT_ONCE, Print, oriented
from pad.model import Training
from pad.sample import Example, Image, NoAnswer
from swirbox.errors import some
from swirbox.files import write_whole

T = TypeVar("T")

PATCHES = 16  # of each class, in a step on prints
CAPTURES = 2, 3, 3  # in a step on captures: bona fide, the same with a film, and attacks
SMOOTHING = 0.05  # how far a label is from 0 or 1
SURVEYED = 32  # bona fide captures that the whitening is fitted on
HIDDEN = 0.2  # how often the bands, the lasers or the photo are hidden, so that each is learnt
# How calibrated boxes differ: in the level of a band, in speckle, and in added shot noise.
GAIN_SPREAD, SPECKLE_SPREAD, MOST_NOISE = 0.01, 0.04, 0.0025


def learn_prints(settings: Any, training: Training) -> Serialised:
    rng = _seeded(training)
    net = PrintNet(*load_resnet(settings, training.notes))
    seed, sizes = training.seed, Counter(example.bona_fide for example in training.examples)

    def draw(example: Example) -> Any:
        count = -(-settings.steps * PATCHES // sizes[example.bona_fide])
        own = np.random.default_rng(list(lot(example.id, seed)))
        return Print(example.load()).draw(count, own).astype(np.float16)

    # Only the patches that training will use are kept, so memory does not grow with the data.
    classes = [_shuffled(np.concatenate(found), rng) for found in _by_class(training, draw)]
    attack = torch.arange(2.0).repeat_interleave(PATCHES)

    def batch() -> Image:
        patches = (next(patches) for patches in classes for _ in range(PATCHES))
        turned = [oriented(patch, int(rng.integers(8))) for patch in patches]
        gamma = np.exp(rng.uniform(-0.3, 0.3, (len(turned), 1, 1)))
        return (np.array(turned) ** gamma).astype(np.float32)

    _optimise(
        net, lambda: _loss(net(torch.tensor(batch())[None])[0], attack), 2e-3, settings, training
    )
    return export(net, [batch()[:AT_ONCE], batch()[-AT_ONCE:]])


def learn_captures(layout: Layout, settings: Any, training: Training) -> Serialised:
    rng = _seeded(training)
    files = _by_class(training, partial(_prepare, layout, training.workdir))
    bona_fide, attacks = (_shuffled(found, rng) for found in files)
    surveyed = np.array([np.load(next(bona_fide)) for _ in range(SURVEYED)], np.float32)
    net = CaptureNet(layout.counts, torch.from_numpy(surveyed))
    clean, filmed, attacked = CAPTURES

    def loss() -> Tensor:
        drawn = [next(bona_fide) for _ in range(clean + filmed)]
        drawn += [next(attacks) for _ in range(attacked)]
        planes = torch.from_numpy(np.array([np.load(file) for file in drawn])).float().numpy()
        finger = planes[:, 0, ::STRIDE, ::STRIDE] > 0
        labels = np.zeros(finger.shape, np.float32)
        for index in range(clean, clean + filmed):
            labels[index] = lay_film(planes[index], net.metrics(), rng)[::STRIDE, ::STRIDE]
        labels[-attacked:] = np.nan  # nobody has marked where an overlay lies
        _as_on_another_box(torch.from_numpy(planes), layout.counts)
        shown = rng.random((len(planes), 3)) > HIDDEN
        shown[clean:-attacked, 0] = True
        shown[~(shown & (np.array(layout.counts[1:]) > 0)).any(axis=1)] = True

        evidence = net(torch.from_numpy(planes), torch.from_numpy(shown))
        on_finger = evidence.masked_fill(torch.from_numpy(~finger), -20).flatten(1)
        worst = on_finger.topk(min(WORST, on_finger.shape[1])).values.mean(1)
        total = _loss(worst[:clean], torch.zeros(clean))
        total += _loss(worst[-attacked:], torch.ones(attacked))
        for label in 0, 1:
            if (places := torch.from_numpy(finger & (labels == label))).any():
                total += _loss(evidence[places], torch.full([int(places.sum())], float(label)))
        return total

    _optimise(net, loss, 5e-3, settings, training)
    return export(net, [surveyed[0], np.load(next(attacks)).astype(np.float32)])


def _as_on_another_box(planes: Tensor, counts: list[int]) -> None:
    finger, bands, speckle, _ = planes.split(counts, 1)
    noise = MOST_NOISE * torch.rand(len(planes), 1, 1, 1) * (-bands / 2).exp()
    bands += finger * noise * torch.randn_like(bands)
    for part, spread in (bands, GAIN_SPREAD), (speckle, SPECKLE_SPREAD):
        part += finger * spread * torch.randn(*part.shape[:2], 1, 1)


def _seeded(training: Training) -> np.random.Generator:
    torch.manual_seed(training.seed)
    return np.random.default_rng(training.seed)


def _prepare(layout: Layout, folder: Path, example: Example) -> Path:
    """On disk, so that memory does not grow with the data."""
    file = folder / f"{lot(example.id, 0).hex()}.npy"
    if not file.exists():
        np.save(content := io.BytesIO(), layout.planes(example.load()).astype(np.float16))
        write_whole(file, content.getvalue())
    return file


def _by_class(training: Training, work: Callable[[Example], T]) -> tuple[list[T], list[T]]:
    """What `work` makes of the bona fide examples, and of the attacks."""
    made: tuple[list[T], list[T]] = [], []
    skipped = {}
    for example, result in training.map(work, "Reading examples"):
        if isinstance(result, NoAnswer):
            skipped[example.id] = result
        else:
            made[not example.bona_fide].append(result)
    reason = next(iter(skipped.values()), "it needs examples of both classes")
    if not all(made):
        raise NoAnswer(str(reason))
    if skipped:
        training.notes.append(f"Left out of training: {some(list(skipped))}. The first: {reason}.")
    return made


def _shuffled(items: Any, rng: np.random.Generator) -> Iterator[Any]:
    while True:
        yield from (items[index] for index in rng.permutation(len(items)))


def _loss(evidence: Tensor, attack: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(evidence, abs(attack - SMOOTHING))


def _optimise(
    net: nn.Module, loss: Callable[[], Tensor], rate: float, settings: Any, training: Training
) -> None:
    keep_freed_memory()
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW([p for p in net.parameters() if p.requires_grad], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, settings.steps)
    for norm in net.modules():
        if isinstance(norm, nn.BatchNorm2d):  # its statistics are of the last 3% of the steps
            norm.momentum = min(30 / settings.steps, 0.5)
    for _ in training.track(range(settings.steps), "Training"):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
    net.to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
