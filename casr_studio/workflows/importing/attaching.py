"""Giving a recording its video and features, in either order."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.streams import StreamKind, fingerprint_of
from casr_studio.core.timebase import Timebase, obvious_stride
from casr_studio.formats.pairing import shared_tail
from casr_studio.formats.streams.features import FeatureSource, open_features
from casr_studio.media.video.reader import open_video
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording


def reoriented(features: FeatureSource | None, length: int) -> FeatureSource | None:
    """Return features turned round, if a length fits better so."""
    if features is None or not features.path.exists():
        return None
    as_is, turned = (obvious_stride(steps, length) for steps in (features.steps, features.width))
    if turned is None or as_is == 1 or (as_is and turned != 1):
        return None
    found = open_features(
        features.path, steps_hint=length, key=features.key, labelled=features.labelled
    )
    return found if found.transposed != features.transposed else None


def attach_video(project: Project, name: str, path: Path) -> Recording:
    """Give a recording, new or not, its video, or the same video at another place."""
    with open_video(path) as video:
        timebase = video.timebase
    return set_video(project, name, path, timebase)


def set_video(
    project: Project,
    name: str,
    path: Path,
    timebase: Timebase,
    turned: FeatureSource | None = None,
    how: str | None = None,
) -> Recording:
    with project.transaction():
        if name not in project:
            return project.new_recording(name, Media(timebase, path))
        recording, old = project[name], project[name].media
        if old.video is None:
            media = Media(timebase, path, turned or old.features, streams=old.streams)
            recording.set_media(media, beside(old, path), how)
        else:
            check_same_frames(name, old, path, timebase)
            recording.set_media(_relinked(project, old, path, timebase), path.name)
    return recording


def check_same_frames(name: str, media: Media, path: Path, timebase: Timebase) -> None:
    if not timebase.has_frames_of(media.timebase):
        raise InputError(
            f"{path.name} has {timebase.frames:,} frames, which are not the "
            f"{media.timebase.frames:,} that {name} was labelled on, in number or in timing. "
            "Find the original, or rename this file to add it."
        )


def _relinked(project: Project, media: Media, path: Path, found: Timebase) -> Media:
    """Features that were extracted from any other file than this one are made again."""
    features, fingerprint = media.features, fingerprint_of(path)
    extracted = features is not None and features.path.is_relative_to(project.folder / "features")
    if extracted and all(stream.fingerprint != fingerprint for stream in media.streams):
        features = None
    others = tuple(stream for stream in media.streams if stream.kind is not StreamKind.VIDEO)
    timebase = replace(media.timebase, start_seconds=found.start_seconds)
    return replace(media, timebase=timebase, video=path, features=features, streams=others)


def beside(media: Media, video: Path) -> str:
    """Name what a question about fitting a new video is about."""
    features = media.features
    return f"Beside {video.name}, {features.path.name if features else 'the labels file'}"


def attach_features(
    project: Project, name: str, features: FeatureSource, how: str | None = None
) -> Recording:
    """Give a recording features, in place of any that it had."""
    with project.transaction():
        if name not in project:
            return project.new_recording(name, Media.of_features(features))
        recording = project[name]
        edited = any(track.reviewed for track in recording.native_tracks().values())
        media = with_features(recording.media, features, edited=edited)
        subject = features.path.name if media.video else f"Beside {features.path.name}, a track"
        recording.set_media(media, subject, how)
    return recording


def with_features(media: Media | None, features: FeatureSource, *, edited: bool) -> Media:
    if media is None:
        return Media.of_features(features)
    # Edits that were made on finer frames than the features' must stay exact.
    if media.video or (edited and media.timebase.frames > features.steps):
        return replace(media, features=features)
    grids = media.grids if media.timebase.frames == features.steps else ()
    return replace(Media.of_features(features), grids=grids)


def missing_files(project: Project) -> dict[str, list[Path]]:
    """Return, by recording, the videos and features that are not where they were."""
    missing = {}
    for recording in project:
        media = recording.media
        paths = [media.video, media.features.path if media.features else None]
        replaced = [stream.path for stream in media.streams if stream.is_replaced()]
        if lost := [path for path in paths if path and (not path.exists() or path in replaced)]:
            missing[recording.name] = lost
    return missing


def relink(project: Project, folder: Path, monitor: Monitor = SILENT) -> list[str]:
    """Find missing files anywhere under `folder`, and return a line for each that stays lost."""
    missing = missing_files(project)
    wanted = {path.name for paths in missing.values() for path in paths}
    strangers = {path for paths in missing.values() for path in paths}
    found: dict[str, list[Path]] = {}
    for path in folder.rglob("*"):
        monitor.report(Progress("Searching", 0, 1))
        if path.name in wanted and path not in strangers:
            found.setdefault(path.name, []).append(path)
    problems, step = [], None
    for done, (name, paths) in enumerate(missing.items()):
        monitor.report(Progress("Relinking", done, len(missing)))
        for lost in paths:
            try:
                with project.step("Find moved files", extends=step) as step:
                    _relink_one(project, name, lost, _likeliest(lost, found.get(lost.name, [])))
            except CasrError as error:
                problems.append(str(error))
    return problems


def _likeliest(lost: Path, candidates: Iterable[Path]) -> Path:
    """Choose the file whose folders end most like the lost one's."""

    def likeness(path: Path) -> int:
        return shared_tail(path.parts, lost.parts)

    ranked = sorted(candidates, key=likeness, reverse=True)
    if not ranked:
        raise InputError(f"{lost.name} is not in that folder.")
    if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
        raise InputError(f"Several files there are called {lost.name}. Drop the right one.")
    return ranked[0]


def _relink_one(project: Project, name: str, lost: Path, path: Path) -> None:
    old = project[name].media.features
    if old is None or old.path != lost:
        attach_video(project, name, path)
        return
    # Found again, a file is read just as it was, so that its rows keep their frames.
    features = replace(old, path=path)
    try:
        features.load()
    except InputError as error:
        raise InputError(f"{path} does not hold the features that {name} had.") from error
    attach_features(project, name, features)
