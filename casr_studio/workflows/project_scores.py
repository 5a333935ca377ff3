"""Scores over a whole project."""

from __future__ import annotations

from collections import defaultdict

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Role
from casr_studio.project.project import Project


def project_counts(
    project: Project, tier: int = MAIN_TIER, monitor: Monitor = SILENT
) -> dict[tuple[str, str], Counts]:
    """Total each track and model over the labelled recordings that it did not train on."""
    counts, names, background = defaultdict(list), project.names, project.labels.background
    for done, name in enumerate(names):
        monitor.report(Progress("Scoring", done, len(names)))
        recording = project[name]
        people = recording.people(tier)
        for track in recording.tracks().values() if len(people) else ():
            is_attempt = track.role is Role.PREDICTION and track.tier == tier
            if is_attempt and not recording.was_trained_on(track):
                counts[track.name, track.origin.model].append(count(track.seen, people, background))
    return {key: Counts.total(counts[key]) for key in sorted(counts)}
