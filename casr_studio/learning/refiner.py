"""The refiner: what CASR adds to any model's probabilities.

Small learners vote with the model, and the learned adjacency tells the decoder where to cut.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor

from casr_studio.analysis.prediction import Prediction
from casr_studio.analysis.refining import Floats, cut_bonus, on_rows, voted
from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import step_style
from casr_studio.learning.examples import Example
from casr_studio.learning.forest import MOST_STEPS, SHARPNESS, Forest, fit_forest
from casr_studio.learning.loop import Objective, fit
from casr_studio.learning.memory import despite_passing_shortage
from casr_studio.learning.network import cpu_settings, read_tensors, write_tensors
from casr_studio.learning.plans import RefinerPlan
from casr_studio.learning.pooling import PooledFeatures, keep_what_fits
from casr_studio.learning.scaling import Scaled
from casr_studio.learning.shallow import (
    MOST_LANDMARKS,
    Shallow,
    choose_steps,
    described,
    fit_shallow,
    leading_components,
)
from casr_studio.learning.sharpening import sharpened
from casr_studio.nets.refiner import RefinerNet

LOSS_WEIGHTS = {"adjacency loss": 2.0, "refiner loss": 1.0}

_STEPS_AT_ONCE = 2048
_STEPS_FOR_COMPONENTS = 4000
_SHALLOW, _FOREST = "shallow.", "forest."


class RefinerNetwork(Scaled):
    """The refiner's network and the scaling of its input, fresh from a seed."""

    def __init__(self, plan: RefinerPlan, width: int, classes: int, seed: int) -> None:
        super().__init__(width, plan.layout)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.net = RefinerNet(width, classes)

    def steps(self, recording: PooledFeatures, edges: Ints) -> Tensor:
        return self.standardised(recording.pooled(edges).to(self.mean.device))


class Reading(NamedTuple):
    """What the refiner makes of a recording by itself. The last two are a `Prediction`'s."""

    probabilities: Floats
    cut_bonus: Floats
    adjacency: NDArray[np.float16]


@dataclass(frozen=True)
class Refiner:
    plan: RefinerPlan
    network: RefinerNetwork
    shallow: Shallow
    forest: Forest | None = None

    @classmethod
    def load(cls, path: Path, plan: RefinerPlan, device: torch.device) -> Refiner:
        tensors = read_tensors(path)

        def arrays(prefix: str, kind: type) -> list[NDArray[Any]]:
            return [tensors.pop(prefix + field.name).numpy() for field in fields(kind)]

        try:
            shallow = Shallow(*arrays(_SHALLOW, Shallow))
            forest = Forest(*arrays(_FOREST, Forest)) if plan.forest_share else None
            width, classes = len(shallow.projection), shallow.weights.shape[1]
            if forest:
                forest.check(width, classes)
            network = RefinerNetwork(plan, width, classes, 0)
            network.load_state_dict(tensors)
        except (KeyError, IndexError, RuntimeError, ValueError) as error:
            raise InputError(f"{path} does not fit its run. Restore it, or train again.") from error
        return cls(plan, network.to(device).eval(), shallow, forest)

    def save(self, path: Path) -> None:
        arrays = {
            prefix + name: torch.tensor(array)
            for prefix, learner in ((_SHALLOW, self.shallow), (_FOREST, self.forest))
            for name, array in (vars(learner) if learner else {}).items()
        }
        write_tensors(path, self.network.state_dict() | arrays)

    def open(self, features: FeatureSource) -> PooledFeatures:
        recording = PooledFeatures(features, self.plan.layout, self.network.mean.device)
        recording.hold_open()
        keep_what_fits([recording])
        self.network.centre([recording])
        return recording

    def read(self, recording: PooledFeatures, monitor: Monitor = SILENT) -> Reading:
        """Read a centred recording, averaging the network's answers at several windows."""
        layout, rows = self.plan.layout, recording.source.steps
        share = np.float32(1 / len(layout.test_windows))
        classes = np.zeros((rows, self.network.net.exit.out_features), np.float32)
        bonus = np.zeros(rows, np.float32)
        for done, window in enumerate(layout.test_windows):
            monitor.report(Progress("Refining", done, len(layout.test_windows) + 1))
            edges = recording.edges(0, rows, window)
            together_logits, steps, projected = self._answer(recording, edges)
            classes += share * on_rows(steps, edges)
            bonus += share * cut_bonus(together_logits, edges)
            if done == 0:
                adjacency = expit(together_logits).astype(np.float16)
                shallow = on_rows(self.shallow.probabilities(projected), edges)
        each = (1 - self.plan.forest_share) / 2
        votes = [(classes, each), (shallow, each)]
        if self.forest:
            edges = recording.edges(0, rows, layout.window)
            chunks = (own.cpu().numpy() for own, _ in _chunks(self.network, recording, edges, 0))
            trees = [self.forest.probabilities(own) for own in chunks]
            weight = SHARPNESS * self.plan.forest_share
            votes.append((on_rows(np.concatenate(trees), edges), weight))
        vote = voted(votes)
        if layout.sharpen:
            with torch.inference_mode():
                last = Part(monitor, 1 - 1 / (len(layout.test_windows) + 1), 1)
                vote = sharpened(torch.from_numpy(vote), recording, self.network, last).numpy()
        return Reading(vote, bonus, adjacency)

    def refine(self, prediction: Prediction, reading: Reading) -> Prediction:
        """Mend a model's prediction for every row, whose labels are the refiner's."""
        plan, theirs, own = self.plan, prediction.probabilities, reading.probabilities.copy()
        # Of a class that no label showed, the refiner has no opinion.
        own[:, plan.untaught] = 0
        own *= 1 - theirs[:, plan.untaught].sum(1, keepdims=True).clip(0, 1)
        own[:, plan.untaught] = theirs[:, plan.untaught]
        probabilities = voted([(theirs, plan.backbone_share), (own, 1 - plan.backbone_share)])
        return replace(
            prediction,
            probabilities=probabilities,
            raw=Segmentation.from_classes(probabilities.argmax(1), prediction.labels),
            cut_bonus=reading.cut_bonus,
            adjacency=reading.adjacency,
            temperature=plan.temperature,
        )

    def _answer(self, recording: PooledFeatures, edges: Ints) -> tuple[Floats, ...]:
        """Return each step's adjacency logits, class probabilities and leading components."""
        parts = []
        for steps, own in _chunks(self.network, recording, edges, self.network.net.reach):
            with torch.inference_mode():
                together, logits = self.network.net(steps[None])
            found = together[0, own], logits[0, own].softmax(1), steps[own]
            *outputs, rows = (tensor.cpu().numpy() for tensor in found)
            parts.append((*outputs, rows @ self.shallow.projection))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))


def train_refiner(
    plan: RefinerPlan,
    examples: Sequence[Example],
    labels: Sequence[str],
    seed: int,
    device: torch.device,
    monitor: Monitor = SILENT,
    *,
    resume: Path | None = None,
    scaling: Scaled | None = None,
    recordings: Sequence[PooledFeatures] | None = None,
) -> tuple[Refiner, Batches]:
    """Train a new refiner, and return it with the batches that it read.

    A backbone of the same layout lends its `scaling`, and the `recordings` that it has centred.
    """
    batches = Batches(examples, labels, plan, recordings)
    network = RefinerNetwork(plan, examples[0].features.width, len(labels), seed)
    if scaling:
        network.copy_scaling(scaling)
    else:
        network.learn_scaling(batches)
    if recordings is None:
        network.centre(batches.recordings)

    def fitted() -> Refiner:
        return fit_refiner(copy.deepcopy(network).to(device), batches, seed, monitor, resume)

    with cpu_settings():
        refiner = despite_passing_shortage(fitted, device)
        if plan.forest_share:
            refiner = replace(refiner, forest=_fit_forest(refiner.network, batches, seed))
    return refiner, batches


def fit_refiner(
    network: RefinerNetwork,
    batches: Batches,
    seed: int,
    monitor: Monitor = SILENT,
    resume: Path | None = None,
) -> Refiner:
    """Train a network, which is scaled and on its device, and fit the shallow learner beside it."""
    plan = batches.plan
    assert isinstance(plan, RefinerPlan)
    objective = Objective(network, network.net.losses, network.standardised, LOSS_WEIGHTS)
    style = step_style(network.mean.device)
    fit(objective, batches, style, seed, monitor, resume=resume, stage="Training the refiner")
    return Refiner(plan, network.eval(), _fit_shallow(network, batches, seed))


def _fit_shallow(network: RefinerNetwork, batches: Batches, seed: int) -> Shallow:
    spread = np.random.default_rng(seed).permutation(len(batches.pieces))
    sample, count = [], 0
    for index in spread:
        rows = batches.plain(batches.pieces[index])[0].to(network.mean.device)
        sample.append(network.standardised(rows).cpu().numpy())
        if (count := count + len(rows)) >= _STEPS_FOR_COMPONENTS:
            break
    projection = leading_components(np.concatenate(sample))

    landmarks, answers = [], []
    for chunks, steps, classes in _chosen_steps(network, batches, MOST_LANDMARKS, seed):
        landmarks.append(described(np.concatenate([rows @ projection for rows in chunks]), steps))
        answers.append(classes)
    count = network.net.exit.out_features
    return fit_shallow(projection, np.concatenate(landmarks), np.concatenate(answers), count)


def _fit_forest(network: RefinerNetwork, batches: Batches, seed: int) -> Forest:
    sample, answers = [], []
    for chunks, steps, classes in _chosen_steps(network, batches, MOST_STEPS, seed):
        for number, rows in enumerate(chunks):
            sample.append(rows[steps[steps // _STEPS_AT_ONCE == number] % _STEPS_AT_ONCE])
        answers.append(classes)
    count = network.net.exit.out_features
    return fit_forest(np.concatenate(sample), np.concatenate(answers), count, seed)


def _chosen_steps(
    network: RefinerNetwork, batches: Batches, most: int, seed: int
) -> Iterator[tuple[Iterator[Floats], Ints, Ints]]:
    """Choose labelled steps. Yield each recording's chunks, its chosen steps and their classes."""
    window, recordings = batches.plan.layout.window, batches.recordings
    # A recording that is listed twice, to weigh more, would only repeat its steps.
    indices = list({id(recording): i for i, recording in enumerate(recordings)}.values())
    edges = [recordings[i].edges(0, recordings[i].source.steps, window) for i in indices]
    classes = [batches.classes_of(i, own) for i, own in zip(indices, edges, strict=True)]
    chosen = choose_steps(classes, most, np.random.default_rng(seed))
    for index, own, answers, steps in zip(indices, edges, classes, chosen, strict=True):
        if len(steps):
            chunks = _chunks(network, recordings[index], own, 0)
            yield (rows.cpu().numpy() for rows, _ in chunks), steps, answers[steps]


def _chunks(
    network: RefinerNetwork, recording: PooledFeatures, edges: Ints, overlap: int
) -> Iterator[tuple[Tensor, slice]]:
    """Yield each chunk's steps with context, and where in them its own lie."""
    for first in range(0, len(edges) - 1, _STEPS_AT_ONCE):
        start = max(0, first - overlap)
        steps = network.steps(recording, edges[start : first + _STEPS_AT_ONCE + overlap + 1])
        yield steps, slice(first - start, first - start + _STEPS_AT_ONCE)
