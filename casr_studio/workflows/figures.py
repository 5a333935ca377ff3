"""The data for figures, from a project, and figures as files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from casr_studio.analysis.statistics import transition_counts
from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.labels import BACKGROUND, BACKGROUND_COLOUR, BLANK
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Role
from casr_studio.figures.catalogue import FORMATS, FigureKind
from casr_studio.figures.data import FigureData, Labelled, Subject
from casr_studio.formats.parsing.table import write_table
from casr_studio.project.arrays import Adjacency, Arrays
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.feature_loaders import feature_loaders

T = TypeVar("T")


def export_figure(kind: FigureKind, subject: Subject, path: Path) -> None:
    """Write the figure as .png, .svg or .pdf, or its table as .csv."""
    suffix = path.suffix.lower()[1:]
    if suffix == "csv" and kind.table:
        write_table(path, kind.table(kind.heeded(subject)))
    elif suffix in FORMATS:
        content = kind.render(subject, suffix)
        with replacing(path) as draft:
            draft.write_bytes(content)
    else:
        known = ", ".join(f".{name}" for name in kind.suffixes)
        raise InputError(f"{path.name} needs one of these suffixes: {known}.")


def project_figure_data(project: Project, name: str, tier: int = MAIN_TIER) -> FigureData:
    """Take a snapshot of one recording. Its functions work on any thread."""
    recording, folder, background = project[name], project.folder, project.labels.background
    if BACKGROUND not in project.labels.names:
        background |= {BACKGROUND}
    labelled, features = _labelled(recording, tier), feature_loaders(project, recording)

    @_once
    def recordings(monitor: Monitor) -> list[Labelled]:
        return _each(folder, partial(_labelled, tier=tier), monitor)

    @_once
    def usual(monitor: Monitor) -> Counter[tuple[str, str]]:
        found = _each(
            folder, lambda r: None if r.test else r.people(tier).without_blank().merged(), monitor
        )
        return transition_counts(filter(None, found), background)

    colours = {label.name: label.colour for label in project.labels} | project.labels.colours
    colours.setdefault(BACKGROUND, BACKGROUND_COLOUR)
    stored = [loader.source for loader in features.values() if isinstance(loader.source, Arrays)]
    adjacency = partial(_first_adjacency, stored)
    return FigureData(
        labelled, colours, project.name, recordings, background, features, adjacency, usual
    )


def _labelled(recording: Recording, tier: int) -> Labelled:
    """People's labels are the truth. An import that they corrected is shown beside them."""
    stored = {name: track for name, track in recording.tracks().items() if track.tier == tier}
    layers = recording.corrections(recording.own_track(tier))
    truths = [name for name, track in stored.items() if track.role is Role.TRUTH]
    predicted = sorted(name for name, track in stored.items() if track.role is Role.PREDICTION)
    tracks = {name: stored[name].seen for name in (*truths, *predicted)}
    people = next((name for name in truths if tracks[name] == layers.people), layers.track.name)
    tracks[people] = layers.people
    for name, track in stored.items():
        if track.role is Role.OPINION and track.reviewed:
            tracks[name] = recording.corrections(name).people
    tracks = {name: track for name, track in tracks.items() if len(track)}
    return Labelled(
        recording.name,
        recording.media.timebase,
        {name: track.renamed({BLANK: BACKGROUND}) for name, track in tracks.items()},
        people if people in tracks else "",
        tuple(name for name in predicted if name in tracks),
        {name for name in predicted if recording.was_trained_on(stored[name])},
    )


def _each(folder: Path, read: Callable[[Recording], T], monitor: Monitor) -> list[T]:
    with Project(folder) as project:
        found, total = list[T](), len(project)
        for recording in project:
            monitor.report(Progress("Reading the project", len(found), total))
            found.append(read(recording))
    return found


def _once(function: Callable[[Monitor], T]) -> Callable[[Monitor], T]:
    """Keep the first result, whichever monitor later calls bring."""
    results: list[T] = []

    def remembered(monitor: Monitor) -> T:
        if not results:
            results.append(function(monitor))
        return results[0]

    return remembered


def _first_adjacency(candidates: Sequence[Arrays]) -> Adjacency | None:
    return next(filter(None, (arrays.head_adjacency() for arrays in candidates)), None)
