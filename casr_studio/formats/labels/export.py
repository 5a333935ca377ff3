"""Tracks being written, and the record of what their format could not hold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from casr_studio.core.labels import BACKGROUND
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Point, Track
from casr_studio.core.words import counted
from casr_studio.formats.events import Event, Events
from casr_studio.formats.names import unique


@dataclass
class Export:
    """`name` is the recording's. `labels` fixes the order of class ids.

    The tracks' gaps are blank, except where they are `unseen`.
    """

    path: Path
    tracks: Sequence[Track]
    timebase: Timebase
    name: str
    video: Path | None
    labels: list[str]
    losses: list[str] = field(default_factory=list)

    @property
    def video_file(self) -> str:
        return self.video.name if self.video else f"{self.name}.mp4"

    @property
    def lead_seconds(self) -> float:
        """When the first frame is shown. A clock that tells the time of day is not written."""
        start = self.timebase.start_seconds
        return start if start < self.timebase.duration_seconds else 0

    def report(self, count: int, noun: str, what: str) -> None:
        if count:
            self.losses.append(f"{self.path.name}: {counted(count, noun)} {what}.")

    def events(
        self, *, points: bool = True, notes: bool = True, tracks: bool = True
    ) -> list[Event]:
        """List events in frames, by track and start, without the parts that are turned off."""
        events = []
        for track in self.tracks:
            own = list(Events.of_segments(track.segmentation, track.name))
            if points:
                own += [Event(at, at, label, track.name, note) for at, label, note in track.points]
            events += sorted(own, key=lambda event: event.start)
        self._report_missing(points=points, notes=notes)
        if not tracks and len(self.tracks) > 1:
            self.report(len(self.tracks), "track", "written as one list, without their names")
        else:
            self.report_empty_tracks(event.track for event in events)
        unseen = sum(track.unseen.labelled_frames for track in self.tracks if track.unseen)
        self.report(
            unseen, "unlabelled frame", "will be read as blank, like every gap in this format"
        )
        return events

    def report_empty_tracks(self, written: Iterable[str]) -> None:
        if len(self.tracks) > 1:
            empty = {track.name for track in self.tracks} - set(written)
            self.report(len(empty), "track", "had nothing to write")

    def timed_events(self, decimals: int = 6, **kept: bool) -> list[Event]:
        """List `events` in seconds, on the clock that other tools use."""
        events = self.events(**kept)
        frames = [[event.start for event in events], [event.stop for event in events]]
        seconds = self.timebase.seconds(frames) + self.lead_seconds
        self.report(int((seconds[0] < 0).sum()), "label", "started before 0 s, and now start there")
        starts, stops = seconds.clip(0).round(decimals).tolist()
        return [Event(a, b, *event[2:]) for a, b, event in zip(starts, stops, events, strict=True)]

    def flattened(self) -> Segmentation:
        """Return one label per frame: that of the first track that has one."""
        flat = self.tracks[0].segmentation
        hidden = 0
        for track in self.tracks[1:]:
            names = list(dict.fromkeys([*flat.names, *track.segmentation.names]))
            above, below = flat.to_classes(names), track.segmentation.to_classes(names)
            hidden = hidden | ((above >= 0) & (below >= 0) & (above != below))
            flat = track.segmentation.overlaid(flat)
        self.report(
            int(np.sum(hidden)),
            "frame",
            "had several labels. The format holds one, so the earlier track's was kept",
        )
        self.report_per_frame([flat])
        if flat.labelled_frames < flat.length and (blank := self.blank()):
            flat = blank.overlaid(flat)
        if BACKGROUND in flat.names and BACKGROUND not in self.labels:
            self.labels.append(BACKGROUND)
        return flat

    def blank(self) -> Segmentation:
        """Return as background the frames that were seen on every track, whatever their labels."""
        frames = self.timebase.frames
        nothing = Segmentation.from_segments(frames)
        seen = Segmentation.from_segments(frames, [(0, frames, BACKGROUND, "")])
        for track in self.tracks:
            seen = seen.overlaid(nothing, track.unseen or nothing)
        return seen

    def report_per_frame(self, segmentations: Sequence[Segmentation]) -> None:
        """Report what no format with a row per frame can hold."""
        self._report_missing(points=False, notes=False)
        if len(self.tracks) > 1:
            self.report(len(self.tracks), "track", "merged into one")
        cuts = sum(len(segmentation.cuts) for segmentation in segmentations)
        self.report(cuts, "cut", "between equal labels left out, which the format cannot hold")

    def respell(self, cleaned: Callable[[str], str], *, labels_only: bool = False) -> None:
        """Change the text that the format cannot hold, keeping different labels different."""
        names = unique(self.labels, lambda label: cleaned(label) or "_")
        used = {name for track in self.tracks for name in track.segmentation.names}
        used |= {point.label for track in self.tracks for point in track.points}
        self.losses += [
            f"{self.path.name}: the label {old!r} is written as {new!r}."
            for old, new in names.items()
            if old != new and old in used
        ]
        other = str if labels_only else cleaned
        titles = unique((track.name for track in self.tracks), other)
        changed = sum(old != new for old, new in titles.items())
        tracks = []
        for track in self.tracks:
            notes = np.array([note and other(note) for note in track.segmentation.notes], object)
            changed += int((notes != track.segmentation.notes).sum())
            segmentation = replace(track.segmentation.renamed(names), notes=notes)
            points = tuple(Point(at, names[name], other(note)) for at, name, note in track.points)
            tracks.append(
                replace(track, name=titles[track.name], segmentation=segmentation, points=points)
            )
        self.report(changed, "note", "or track names lost spaces or control characters")
        self.tracks, self.labels = tracks, list(names.values())

    def _report_missing(self, *, points: bool, notes: bool) -> None:
        what = "left out, which the format cannot hold"
        guesses = sum(track.suggested.labelled_frames for track in self.tracks if track.suggested)
        self.report(guesses, "frame", "labelled by a model, which the format cannot mark")
        if not points:
            self.report(sum(len(track.points) for track in self.tracks), "point event", what)
        if not notes:
            count = sum(int((track.segmentation.notes != "").sum()) for track in self.tracks)
            count += sum(bool(p.note) for track in self.tracks for p in track.points if points)
            self.report(count, "note", what)
