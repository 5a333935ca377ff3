"""A simulated annotator, who corrects suggestions until a recording is nearly right."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from casr_studio.core.edits import layered, paint
from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.labels import BACKGROUND_NAMES, BLANK, label_colour
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import UNLABELLED, Segment, Segmentation
from casr_studio.core.tracks import Exposure
from casr_studio.learning.examples import Example
from casr_studio.learning.model import Model

TARGET_ACCURACY = 95.0

Curve = tuple[float, ...]
"""A recording's accuracy, in percent, before the first correction and after each."""


@dataclass(frozen=True)
class Simulation:
    """One curve per recording, with the model's suggestions and without."""

    names: tuple[str, ...]
    helped: tuple[Curve, ...]
    from_scratch: tuple[Curve, ...]
    left_out: tuple[str, ...]
    """Recordings that the run trained on, which would flatter it."""

    @property
    def corrections_per_video(self) -> float:
        return float(np.mean([len(curve) - 1 for curve in self.helped]))

    @property
    def from_scratch_per_video(self) -> float:
        return float(np.mean([len(curve) - 1 for curve in self.from_scratch]))


def simulate(
    model: Model,
    examples: Sequence[Example],
    background: Collection[str] = BACKGROUND_NAMES,
    monitor: Monitor = SILENT,
) -> Simulation:
    """Correct each labelled recording twice: from the suggestions, and from all background."""
    labelled = [example for example in examples if len(example.labels)]
    left_out = tuple(
        example.name
        for example in labelled
        if model.exposure(example.name, example.features) is Exposure.TRAINED
    )
    unseen = [example for example in labelled if example.name not in left_out]
    if not unseen:
        raise InputError(
            f"There is no labelled test recording that {model.run.folder} did not train on. "
            "Choose the split that it was trained for, or mark some recordings as test."
        )
    helped, from_scratch = [], []
    for done, example in enumerate(unseen):
        monitor.report(Progress("Simulating", done, len(unseen)))
        truth, prediction = example.labels.merged(), model.predict(example.features)
        helped.append(correct(truth, prediction.around))
        from_scratch.append(correct(truth, partial(_on_blank, _blank(truth, background))))
    return Simulation(tuple(e.name for e in unseen), tuple(helped), tuple(from_scratch), left_out)


def correct(truth: Segmentation, propose: Callable[[Segmentation], Segmentation]) -> Curve:
    """Paint the true segment with the most wrong frames, until the target accuracy is reached.

    `propose` turns the paints so far into the whole timeline. Unlabelled truth does not count.
    """
    owners = truth.indices_at(np.arange(truth.length))
    painted, curve = Segmentation.from_segments(truth.length), []
    while True:
        proposal = propose(painted)
        names = [*dict.fromkeys([*truth.names, *proposal.names])]
        wrong = (proposal.to_classes(names) != truth.to_classes(names)) & (owners != UNLABELLED)
        curve.append(100 * (truth.labelled_frames - int(wrong.sum())) / truth.labelled_frames)
        if curve[-1] >= TARGET_ACCURACY:
            return tuple(curve)
        start, stop, label, _ = truth[int(np.bincount(owners[wrong]).argmax())]
        painted = paint(painted, start, stop, label).segmentation


def mean_curve(curves: Sequence[Curve]) -> list[float]:
    """Average over recordings; a finished one stays at its last accuracy."""
    longest = max(map(len, curves))
    return np.mean([np.pad(c, (0, longest - len(c)), "edge") for c in curves], axis=0).tolist()


def plot_simulation(simulation: Simulation, path: Path) -> None:
    """Draw accuracy against corrections, as PNG, SVG or PDF by the suffix."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.8), dpi=150, layout="constrained")
    axes = figure.subplots()
    for index, (title, curves, count) in enumerate(
        [
            ("With suggestions", simulation.helped, simulation.corrections_per_video),
            ("From scratch", simulation.from_scratch, simulation.from_scratch_per_video),
        ]
    ):
        legend = f"{title}: {count:.1f} a video"
        axes.plot(mean_curve(curves), ".-", color=label_colour(index), label=legend)
    axes.axhline(TARGET_ACCURACY, color="grey", linestyle=":", linewidth=1)
    axes.set(title="Simulated annotator", xlabel="Corrections", ylabel="Mean accuracy (%)")
    axes.set(ylim=(0, 100), xlim=(0, None))
    axes.locator_params("x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with replacing(path) as draft:
        figure.savefig(draft)


def _blank(truth: Segmentation, background: Collection[str]) -> Segmentation:
    """Return all background, or all unlabelled where the recording has no background."""
    usual = [name for name in truth.names if name in background or name == BLANK][:1]
    return Segmentation.from_segments(truth.length, [Segment(0, truth.length, n) for n in usual])


def _on_blank(blank: Segmentation, painted: Segmentation) -> Segmentation:
    return layered(blank, painted, painted)
