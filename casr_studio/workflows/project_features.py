"""Seeing to it that recordings have features."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.streams import fingerprint_of
from casr_studio.core.tracks import Exposure, Origin, Role, Track
from casr_studio.features.extraction import Extractor
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.media.video.reader import open_video
from casr_studio.project import track_list
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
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


def fill_features(
    project: Project, monitor: Monitor = SILENT, usual: str = "", wanted: Collection[str] = ()
) -> list[str]:
    """Extract features for the videos that lack them, and return a line for each that failed.

    The extractor is that of the origin `usual`, else that of the project's other features. Where
    those came from another program, ours would not match them, so only the `wanted` get any.
    """
    media = {recording.name: recording.media for recording in project}
    origins = [own.features.origin for own in media.values() if own.features]
    names = [name for name, own in media.items() if own.video and _lacks_features(project, own)]
    if "" in origins and not usual:
        names = [name for name in names if name in wanted]
    origin = usual or next(filter(None, origins), Extractor().origin)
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
    folder: Path, name: str, tier: int, groups: int | None = None, monitor: Monitor = SILENT
) -> list[str]:
    """Suggest boundaries and groups of similar segments, from a recording's features alone."""
    from casr_studio.analysis.grouping import propose_groups

    with Project.open(folder) as project:
        recording = project[name]
        if recording.media.video and _lacks_features(project, recording.media):
            fill_features(project, monitor, wanted=[name])
        features = recording.media.features
        if features is None:
            raise InputError(f"{name} has no features. Add some, or choose Extract features.")
        proposed = propose_groups(features.load(), groups, monitor)
        origin = Origin(exposure=Exposure.UNSEEN)
        track = Track("Groups", proposed, role=Role.PREDICTION, tier=tier, origin=origin)
        track_list.add_predicted(recording, track, hidden_labels=True)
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
    for done, name in enumerate(names):
        part = Part(monitor, done / len(names), (done + 1) / len(names), name)
        try:
            _extract_one(project, project[name], extractor, part, download)
        except InputError as error:
            problems.append(str(error))
    return list(dict.fromkeys(problems))


def _extract_one(
    project: Project, recording: Recording, extractor: Extractor, monitor: Monitor, download: bool
) -> None:
    before = recording.media
    problem = before.video_problem
    if before.video is not None and not problem:
        with open_video(before.video) as video:
            if not video.timebase.has_frames_of(before.timebase):
                problem = f"{before.video} has other frames than the video that was added"
    if before.video is None or problem:
        raise InputError(
            f"{recording.name} got no features: {problem}. Drop the original on the window, or "
            "choose File → Find moved files."
        )
    # A file in use is never replaced by another extractor's, or another video's.
    kind = zlib.crc32(f"{extractor.origin} {fingerprint_of(before.video)}".encode())
    out = project.folder / "features" / f"{recording.id}-{kind:08x}.npy"
    if before.features and before.features.path == out and out.exists():
        return
    features = extract_features(before.video, out, extractor, monitor, download=download)
    with project.transaction():
        # The user may have dropped other files meanwhile.
        if recording.media.streams == before.streams:
            attach_features(project, recording.name, features)
