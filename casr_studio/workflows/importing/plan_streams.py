"""Planning where videos and features go."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor
from casr_studio.core.timebase import Timebase
from casr_studio.core.words import counted
from casr_studio.formats.detect import Kind
from casr_studio.formats.pairing import twin_name
from casr_studio.formats.streams.features import FeatureSource, common_width, open_features
from casr_studio.formats.streams.poses import holds_poses
from casr_studio.media.video.reader import open_video
from casr_studio.project.media import Media
from casr_studio.workflows.importing.attaching import (
    beside,
    check_same_frames,
    reoriented,
    with_features,
)
from casr_studio.workflows.importing.changes import NoteFile, SetFeatures, SetVideo
from casr_studio.workflows.importing.draft import Draft
from casr_studio.workflows.importing.entries import Entry
from casr_studio.workflows.importing.look import Request

Opener = Callable[..., FeatureSource]


class StreamPlanner:
    """`opener` is `open_features`, or something that remembers its results."""

    def __init__(self, draft: Draft, opener: Opener = open_features) -> None:
        self._draft, self._open = draft, opener
        self._given: dict[str, Path] = {}
        self._common_width = cache(_common_width)

    def video(self, entry: Entry, monitor: Monitor) -> None:
        """Add a video, or relink one that moved. Another video of the same name is added apart."""
        request, draft = entry.request, self._draft
        path, how = request.path, request.answers.get("align")
        with open_video(path, monitor) as video:
            timebase = video.timebase
        name, turned = self._video_name(request), None
        if name not in draft:
            draft.set_media(name, Media(timebase, path), name)
        elif (old := draft[name].media).video is None:
            turned = None if draft[name].lengths else reoriented(old.features, timebase.frames)
            media = Media(timebase, path, turned or old.features)
            draft.set_media(name, media, beside(old, path), how)
        else:
            check_same_frames(name, old, path, timebase)
            draft.set_media(name, replace(old, video=path), path.name)
        entry.changes.append(SetVideo(name, path, timebase, turned, how))
        entry.recordings.append(name)
        entry.taken_for, entry.placement = "Video", _frames(timebase)

    def _video_name(self, request: Request) -> str:
        path, draft = request.path, self._draft
        name = request.answers.get("recording")
        if not name:
            known = draft.all_named(request.name)
            same = [own for own in known if _is_file(draft[own].media.video, path)]
            vacant = [own for own in known if draft[own].media.video_problem]
            name = (
                same[0] if same else draft.nearest(vacant, path) or next(iter(known), request.name)
            )
        tried = set()
        while name in draft and not (old := draft[name].media).video_problem:
            assert old.video is not None
            if old.video.samefile(path):
                break
            if name in tried or request.answers.get("recording"):
                raise InputError(f"{path}: {name} has another video. Rename the file.")
            tried.add(name)
            name = twin_name(name, path, old.video)
        return name

    def features(self, entry: Entry, label_frames: Callable[[], int | None]) -> None:
        """`label_frames` gives the length of the recording's per-frame labels, if it has any."""
        request, draft = entry.request, self._draft
        path, how = request.path, request.answers.get("align")
        are_poses = holds_poses(path)
        entry.taken_for = "Poses" if are_poses else "Features"
        name = self._features_name(entry, are_poses)
        if name is None:
            return
        old = draft[name].media if name in draft else None
        features = self._opened(request, old, label_frames)
        media = with_features(old, features, edited=bool(old and draft[name].edited))
        draft.set_media(
            name, media, path.name if media.video else f"Beside {path.name}, a track", how
        )
        media, self._given[name] = draft[name].media, path
        entry.changes += [SetFeatures(name, features, how), NoteFile(path)]
        entry.recordings.append(name)
        entry.notes += features.notes
        if old and old.features and old.features.path != path.resolve():
            entry.notes.append(f"{name} now has {path} in place of {old.features.path}.")
        assert media.features is not None
        grid = media.grid(media.features.steps)
        entry.placement = media.timebase.describe(grid) if media.video else _frames(media.timebase)
        entry.preview = counted(features.width, "column")
        entry.inferred |= bool(media.alignments())

    def _features_name(self, entry: Entry, are_poses: bool) -> str | None:
        request, draft = entry.request, self._draft
        path = request.path
        name = request.answers.get("recording") or draft.of_file(path, request.name)
        if name is None and are_poses and (near := draft.named_within(request.name)):
            # Only a video without features is likely to be what a tracker was given.
            media = draft[near].media
            name = near if media.video and not media.features else None
            entry.inferred = True
        name = name or request.name
        while (other := self._given.get(name, path)) != path:
            if are_poses and other.parent == path.parent and holds_poses(other):
                # Trackers save the same poses in several forms.
                entry.notes.append(
                    f"{path.name} was left out: {name} has the poses in {other.name}."
                )
                return None
            if draft[name].media.video or other.parent == path.parent:
                raise InputError(f"{other} and {path} are both features of {name}. Add only one.")
            name = twin_name(name, path, other)
        return name

    def _opened(
        self, request: Request, media: Media | None, label_frames: Callable[[], int | None]
    ) -> FeatureSource:
        path, video = request.path, media.timebase if media and media.video else None
        steps = media.timebase.frames if media and (video or not media.features) else label_frames()
        details = {
            "width_hint": self._draft.model_width or self._common_width(path.parent, path.suffix),
            "key": request.answers.get("key", ""),
            "labelled": None if request.dataset else request.kind is Kind.BOTH,
        }
        features = self._open(path, steps_hint=steps, **details)
        if video and not features.placed and not features.steps_per_second:
            # Rows that merely are as many as the frames still lie at their own numbers.
            numbered = self._open(path, steps_hint=None, **details)
            features = numbered if numbered.grid(video) else features
        if (offset := request.options.offset) is None:
            return features
        if video is None:
            raise InputError(f"{path.name} has no video to be moved against. Add the video first.")
        grid = features.grid(video) or video.align(
            features.steps, path.name, request.answers.get("align")
        )
        rate = grid.steps_per_second or video.fps / grid.frames_per_step
        start = (features.start_seconds or 0) + offset + video.start_seconds
        return replace(features, steps_per_second=rate, start_seconds=start, frames_per_step=None)


def _common_width(folder: Path, suffix: str) -> int | None:
    return common_width(path for path in folder.iterdir() if path.suffix == suffix)


def _is_file(known: Path | None, path: Path) -> bool:
    return known is not None and known.exists() and known.samefile(path)


def _frames(timebase: Timebase) -> str:
    if timebase.times is None:
        return f"{timebase.frames:,} frames"
    start = f", from {timebase.start_seconds:.15g} s" if timebase.start_seconds else ""
    return f"{timebase.frames:,} frames, {timebase.fps:.5g} a second{start}"
