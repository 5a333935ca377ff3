"""Giving a recording its video and features, in either order."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.streams import StreamKind, fingerprint_of
from casr_studio.core.timebase import obvious_stride
from casr_studio.formats.streams.features import FeatureSource, open_features
from casr_studio.media.video.reader import open_video
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.importing.pairing import twin_name


def _reoriented(recording: Recording, length: int) -> FeatureSource | None:
    """Turn features round if a length fits better so, unless a track already lies on them."""
    features = recording.media.features
    if features is None or not features.path.exists() or recording.native_tracks():
        return features
    as_is, turned = (obvious_stride(steps, length) for steps in (features.steps, features.width))
    if turned is None or as_is == 1 or (as_is and turned != 1):
        return features
    return open_features(features.path, steps_hint=length, key=features.key)


def attach_video(
    project: Project, name: str, path: Path, how: str | None = None, monitor: Monitor = SILENT
) -> Recording:
    """Add a video, or relink one that moved. Another video of the same name is added apart."""
    with open_video(path, monitor) as video:
        timebase = video.timebase
    tried = set()
    while name in project and name not in tried:
        tried.add(name)
        recording, old = project[name], project[name].media
        if old.video is None:
            features = _reoriented(recording, timebase.frames)
            with project.transaction():
                if recording.media.features != old.features:
                    features = recording.media.features
                recording.set_media(
                    Media(timebase, path, features, streams=old.streams),
                    _subject(recording, path),
                    how,
                )
            return recording
        if old.video_problem or old.video.samefile(path):
            if not timebase.has_frames_of(old.timebase):
                raise InputError(
                    f"{path.name} has {timebase.frames:,} frames, which are not the "
                    f"{old.timebase.frames:,} that {name} was labelled on, in number or in timing. "
                    "Find the original, or rename this file to add it."
                )
            with project.transaction():
                recording.set_media(_relinked(project, recording.media, path), path.name)
            return recording
        name = twin_name(name, path, old.video)
    if name in project:
        raise InputError(f"{path}: the project has other videos of this name. Rename the file.")
    return project.new_recording(name, Media(timebase, path))


def _relinked(project: Project, media: Media, path: Path) -> Media:
    """Features that were extracted from any other file than this one are made again."""
    features, fingerprint = media.features, fingerprint_of(path)
    extracted = features is not None and features.path.is_relative_to(project.folder / "features")
    if extracted and all(stream.fingerprint != fingerprint for stream in media.streams):
        features = None
    others = tuple(stream for stream in media.streams if stream.kind is not StreamKind.VIDEO)
    return replace(media, video=path, features=features, streams=others)


def _subject(recording: Recording, video: Path) -> str:
    features = recording.media.features
    return f"Beside {video.name}, {features.path.name if features else 'the labels file'}"


def attach_features(
    project: Project, name: str, features: FeatureSource, how: str | None = None
) -> Recording:
    """Give a recording features, in place of any that it had."""
    with project.transaction():
        if name not in project:
            return project.new_recording(name, Media.of_features(features))
        recording = project[name]
        media = recording.media
        edited = any(track.reviewed for track in recording.tracks().values())
        # Edits that were made on finer frames than the features' must stay exact.
        if media.video or (edited and media.timebase.frames > features.steps):
            media = replace(media, features=features)
        else:
            grids = media.grids if media.timebase.frames == features.steps else ()
            media = replace(Media.of_features(features), grids=grids)
        subject = features.path.name if media.video else f"Beside {features.path.name}, a track"
        recording.set_media(media, subject, how)
    return recording


def orient_by_labels(project: Project, name: str, length: int) -> None:
    """Let per-frame labels decide which way round a video-less recording's features lie."""
    recording = project[name]
    if recording.media.video is None:
        features = _reoriented(recording, length)
        if features is not None and features != recording.media.features:
            attach_features(project, name, features)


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

    def shared_tail(path: Path) -> int:
        pairs = zip(reversed(path.parts), reversed(lost.parts), strict=False)
        return next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(lost.parts))

    ranked = sorted(candidates, key=shared_tail, reverse=True)
    if not ranked:
        raise InputError(f"{lost.name} is not in that folder.")
    if len(ranked) > 1 and shared_tail(ranked[0]) == shared_tail(ranked[1]):
        raise InputError(f"Several files there are called {lost.name}. Drop the right one.")
    return ranked[0]


def _relink_one(project: Project, name: str, lost: Path, path: Path) -> None:
    old = project[name].media.features
    if old is None or old.path != lost:
        attach_video(project, name, path)
        return
    features = open_features(path, steps_hint=old.steps, width_hint=old.width, key=old.key)
    if (features.steps, features.width) != (old.steps, old.width):
        raise InputError(f"{path} does not have the size of the features that {name} had.")
    attach_features(project, name, features)
