"""Seeing to it that recordings have features."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.tracks import Role, Track
from casr_studio.features.extraction import Extractor
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.media.video.reader import open_video
from casr_studio.project.history import Origin
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.workflows.extract import extract_features
from casr_studio.workflows.importing.attaching import attach_features


def media_of(
    video: Path | None,
    features: FeatureSource | None,
    monitor: Monitor = SILENT,
    origin: str = "",
) -> Media:
    """Align loose files, extracting features, by `origin`'s extractor, if there are none."""
    if video is None:
        assert features is not None
        return Media.of_features(features)
    with open_video(video) as opened:
        timebase = opened.timebase
    if features is None:
        extractor = Extractor.from_origin(origin) if origin else Extractor()
        features = extract_features(video, None, extractor, monitor)
    return Media(timebase, video, features).fitted([], features.path.name)


def fill_features(project: Project, monitor: Monitor = SILENT, usual: str = "") -> list[str]:
    """Extract features for the videos that lack them, and return a line for each that failed.

    The extractor is that of the origin `usual`, else that of the project's other features. Where
    those came from another program nothing is extracted, since ours would not match them.
    """
    media = {recording.name: recording.media for recording in project}
    origins = [own.features.origin for own in media.values() if own.features]
    if "" in origins and not usual:
        return []
    names = [name for name, own in media.items() if own.video and _lacks_features(project, own)]
    origin = usual or next(iter(origins), Extractor().origin)
    return _extract(project, names, Extractor.from_origin(origin), monitor) if names else []


def extract_missing(folder: Path, monitor: Monitor = SILENT) -> list[str]:
    with Project.open(folder) as project:
        return fill_features(project, monitor)


def extract_again(
    folder: Path, extractor: Extractor, download: bool, monitor: Monitor = SILENT
) -> list[str]:
    """Give every video this extractor's features, in place of those it had."""
    with Project.open(folder) as project:
        names = [summary.name for summary in project.summaries() if summary.has_video]
        return _extract(project, names, extractor, monitor, download)


def propose_segments(
    folder: Path, name: str, groups: int | None = None, monitor: Monitor = SILENT
) -> list[str]:
    """Suggest boundaries and groups of similar segments, from a recording's features alone."""
    from casr_studio.analysis.grouping import propose_groups

    with Project.open(folder) as project:
        recording = project[name]
        if recording.media.video and _lacks_features(project, recording.media):
            fill_features(project, monitor)
        features = recording.media.features
        if features is None:
            raise InputError(f"{name} has no features. Add some, or choose Extract features.")
        track = Track(
            "Groups", propose_groups(features.load(), groups, monitor), role=Role.PREDICTION
        )
        recording.add_track(track, Origin(run="groups"))
    return []


def _lacks_features(project: Project, media: Media) -> bool:
    path = media.features.path if media.features else None
    return path is None or (path.is_relative_to(project.folder) and not path.exists())


def _extract(
    project: Project,
    names: Sequence[str],
    extractor: Extractor,
    monitor: Monitor,
    download: bool = False,
) -> list[str]:
    problems = []
    # The extractor is in the file's name, so that a file in use is never replaced by another kind.
    kind = zlib.crc32(extractor.origin.encode())
    for done, name in enumerate(names):
        part = Part(monitor, done / len(names), (done + 1) / len(names), name)
        try:
            recording = project[name]
            before = recording.media
            assert before.video is not None
            out = project.folder / "features" / f"{recording.id}-{kind:08x}.npy"
            if before.features and before.features.path == out and out.exists():
                continue
            features = extract_features(before.video, out, extractor, part, download=download)
            with project.store.transaction():
                # The user may have dropped features of their own meanwhile.
                if recording.media.features == before.features:
                    attach_features(project, name, features)
        except InputError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))
