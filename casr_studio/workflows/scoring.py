"""Scores over a whole project."""

from collections import defaultdict

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording


def truth_of(recording: Recording) -> Segmentation:
    """Return what tracks are scored against: the imported truth, or else the reviewed frames."""
    truth = recording.preferred(Role.TRUTH)
    return truth.segmentation if truth else recording.corrections().human


def project_counts(project: Project, monitor: Monitor = SILENT) -> dict[str, Counts]:
    """Total each prediction track over the labelled recordings that its run did not train on."""
    counts, names, background = defaultdict(list), project.names, project.labels.background
    for done, name in enumerate(names):
        monitor.report(Progress("Scoring", done, len(names)))
        recording = project[name]
        truth, origins = truth_of(recording), recording.history.origins()
        for track in recording.tracks().values():
            if track.role is Role.PREDICTION and not origins[track.name].seen and len(truth):
                counts[track.name].append(count(track.segmentation, truth, background))
    return {name: Counts.total(counts[name]) for name in sorted(counts)}
