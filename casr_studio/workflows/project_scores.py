"""Scores over a whole project."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role
from casr_studio.core.words import counted
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording

if TYPE_CHECKING:
    from casr_studio.learning.runs import Run


def truth_of(recording: Recording) -> Segmentation:
    """Return what tracks are scored against: the imported truth, or else the reviewed frames."""
    truth = recording.preferred(Role.TRUTH)
    return truth.segmentation if truth else recording.corrections().human


def describe_run(run: Run, raw: bool = False) -> str:
    """Say what a score belongs to, in words that both runs of a pair share."""
    recipe = run.recipe
    training = f"{counted(len(run.log), 'epoch')}, seed {recipe.seed}" if run.log else "imported"
    parts = [CATALOGUE[recipe.backbone].title, *["paper's recipe"] * (recipe.name == "paper")]
    return ", ".join([*parts, training, *["raw"] * raw])


def project_counts(project: Project, monitor: Monitor = SILENT) -> dict[tuple[str, str], Counts]:
    """Total each track and model over the labelled recordings that its run did not train on.

    An imported prediction may have trained on any, so where there is a split it counts on tests.
    """
    counts, summaries, background = (
        defaultdict(list),
        project.summaries(),
        project.labels.background,
    )
    has_split = any(summary.test for summary in summaries)
    for done, summary in enumerate(summaries):
        monitor.report(Progress("Scoring", done, len(summaries)))
        recording = project[summary.name]
        truth, origins = truth_of(recording), recording.history.origins()
        for track in recording.tracks().values():
            origin = origins[track.name]
            seen = origin.seen if origin.run else has_split and not summary.test
            if track.role is Role.PREDICTION and not seen and len(truth):
                counts[track.name, origin.model].append(
                    count(track.segmentation, truth, background)
                )
    return {key: Counts.total(counts[key]) for key in sorted(counts)}
