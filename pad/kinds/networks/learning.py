"""The one training loop: seeded, class-balanced, stopped early, and resumed by the epoch."""

from itertools import chain
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from pad.kinds.networks.architectures import Net, build
from pad.kinds.networks.backbones import load_backbone
from pad.kinds.networks.export import INT8_TOLERANCE, deviation, export, in_int8
from pad.kinds.networks.feed import Feed, balanced, survey
from pad.kinds.networks.memory import keep_freed_memory
from pad.kinds.networks.planes import Planes
from pad.kinds.networks.published import PUBLISHED
from pad.model import Training, Weights
from pad.sample import NoAnswer
from swirbox.files import write_whole

# Examples of each class:
CHECKED = 4  # held out, on which the exported graph must agree with PyTorch
SCALED = 16  # that set the 8-bit scales
ROUNDED = 32  # held out, that show what 8 bits cost
MAX_LOSS = 3  # times its batch's median: an autoencoder must not learn a mislabelled attack


def learn(architecture: str, planes: Planes, settings: Any, training: Training) -> Weights:
    learner = Learner(architecture, planes, settings, training)
    net = learner.run()
    held_out = learner.validation.inputs(ROUNDED, training.seed)
    graph = export(net, [planes for inputs in held_out for planes in inputs[:CHECKED]])
    if architecture.startswith("vgg") and settings.int8:  # the others gain nothing by it
        rounded = in_int8(graph, [*chain(*learner.examples.inputs(SCALED, training.seed))])
        if (error := deviation(graph, rounded, *held_out)) <= INT8_TOLERANCE:
            graph = rounded
        else:
            training.notes.append(
                f"Served in 32 bits, as 8 moved the held-out scores by {error:.0%} of their spread."
            )
    return {"graph": graph, "validation_loss": np.array(learner.losses)}


def untrained(
    architecture: str, planes: Planes, settings: Any, training: Training
) -> tuple[Net, tuple[int, ...]]:
    """The network before its first step, and the height and width of its input."""
    levels, size = survey(planes, training.examples, training.seed)
    torch.manual_seed(training.seed)
    pretrained = architecture in PUBLISHED
    backbone = load_backbone(architecture, settings, training.notes) if pretrained else None
    return build(architecture, settings, backbone, levels, size), size


class Learner:
    def __init__(
        self, architecture: str, planes: Planes, settings: Any, training: Training
    ) -> None:
        self.planes, self.settings, self.training = planes, settings, training
        self.one_class = architecture == "autoencoder"
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.backends.cudnn.deterministic = True
        keep_freed_memory()
        self.net, self.size = untrained(architecture, planes, settings, training)
        self.net.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.examples = self._feed("training")
        self.validation = self._feed("validation")
        self.parameters = [p for p in self.net.parameters() if p.requires_grad]
        rate = settings.learning_rate
        groups = [
            {"params": [p], "lr": rate / 10 if id(p) in self.net.tuned else rate}
            for p in self.parameters
        ]
        self.optimiser = torch.optim.Adam(groups)
        self.losses: list[float] = []  # on the validation examples, after each epoch
        self.best: dict[str, Tensor] = {}
        self.checkpoint = training.workdir / "checkpoint.safetensors"

    def run(self) -> Net:
        """The network of the epoch with the lowest validation loss."""
        if self.checkpoint.exists():
            self._resume()
        while (epoch := len(self.losses)) < self.settings.epochs:
            if self.losses and epoch - np.argmin(self.losses) > self.settings.patience:
                break
            self._train(epoch)
            self.losses.append(self._validate())
            if not np.isfinite(self.losses[-1]):
                raise ValueError(f"training diverged in epoch {epoch + 1}; lower the learning_rate")
            if np.argmin(self.losses) == epoch:
                self.best = {name: tensor.clone() for name, tensor in self._learnt().items()}
            self._save()
        self._restore(self.best)
        return self.net.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]

    def _feed(self, part: str) -> Feed:
        training = self.training
        examples = training.examples if part == "training" else training.validation
        feed = Feed(self.planes, self.size, self.net.trunk, training.workdir / part)
        feed.add(training.track(examples, f"Reading {part} examples"))
        if set(feed.attacks) != ({False} if self.one_class else {False, True}):
            wanted = "bona fide alone" if self.one_class else "of both classes"
            raise NoAnswer(feed.skipped[0] if feed.skipped else f"{part} examples must be {wanted}")
        if feed.skipped:
            training.notes.append(
                f"Left out {len(feed.skipped)} {part} example(s): {feed.skipped[0]}."
            )
        return feed

    def _batches(self, order: Any) -> list[Any]:
        """Of nearly equal size, as a last one of a single example would upset the norms."""
        return np.array_split(order, max(1, len(order) // self.settings.batch))

    def _loss(self, feed: Feed, indices: Any) -> Tensor:
        """Of each example."""
        evidence = self.net.body(feed.batch(indices).to(self.device)).mean((1, 2))
        if self.one_class:
            return evidence.minimum(MAX_LOSS * evidence.detach().median())
        attacks = torch.tensor([not feed.examples[i].bona_fide for i in indices]).to(evidence)
        return functional.binary_cross_entropy_with_logits(evidence, attacks, reduction="none")

    def _train(self, epoch: int) -> None:
        self.net.train()
        norms = [module for module in self.net.modules() if isinstance(module, nn.BatchNorm2d)]
        order = balanced(self.examples.attacks, np.random.default_rng([self.training.seed, epoch]))
        label = f"Epoch {epoch + 1}" + (f", best loss {min(self.losses):.3g}" if epoch else "")
        for step, indices in enumerate(self.training.track(self._batches(order), label), 1):
            for norm in norms:  # in a short epoch, the usual 0.1 would keep stale statistics
                norm.momentum = max(0.1, 1 / step)
            self.optimiser.zero_grad()
            self._loss(self.examples, indices).mean().backward()
            nn.utils.clip_grad_norm_(self.parameters, 1)
            self.optimiser.step()

    @torch.no_grad()
    def _validate(self) -> float:
        """Each class counts equally."""
        self.net.eval()
        attacks = self.validation.attacks
        batches = self.training.track(self._batches(np.arange(len(attacks))), "Validating")
        losses = torch.cat([self._loss(self.validation, indices) for indices in batches]).cpu()
        return float(np.mean([losses.numpy()[attacks == c].mean() for c in np.unique(attacks)]))

    def _learnt(self) -> dict[str, Tensor]:
        """All that training changes."""
        trained = {name: p.detach() for name, p in self.net.named_parameters() if p.requires_grad}
        return trained | dict(self.net.named_buffers())

    def _restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._learnt().items():
            tensor.copy_(state[name])

    def _save(self) -> None:
        parts = {"now": self._learnt(), "best": self.best} | self.optimiser.state_dict()["state"]
        flat = {f"{part}/{k}": v.contiguous() for part in parts for k, v in parts[part].items()}
        flat["losses/all"] = torch.tensor(self.losses, dtype=torch.float64)
        write_whole(self.checkpoint, safetensors.torch.save(flat))

    def _resume(self) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in safetensors.torch.load(self.checkpoint.read_bytes()).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = tensor
        self._restore(parts.pop("now"))
        self.best, self.losses = parts.pop("best"), parts.pop("losses")["all"].tolist()
        moments = {int(index): state for index, state in parts.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
