"""A recording's streams, and how grids of other lengths lie on its frames."""

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from casr_studio.core.segmentation import Segmentation
from casr_studio.core.streams import Stream, StreamKind, fingerprint_of
from casr_studio.core.timebase import Grid, Timebase
from casr_studio.core.tracks import Point, Track
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.project.places import path_at, place_of
from casr_studio.project.store import Store


@dataclass(frozen=True, eq=False)
class Media:
    """`grids` holds one grid for each length, other than the frames', that the recording has."""

    timebase: Timebase
    video: Path | None = None
    features: FeatureSource | None = None
    grids: tuple[Grid, ...] = ()
    streams: tuple[Stream, ...] = ()
    """The files as the project has recorded them. `video` and `features` are the first of each."""

    @classmethod
    def of_features(cls, features: FeatureSource) -> "Media":
        """Without a video, the feature rows are the frames."""
        return cls(features.timebase(), None, features)

    @property
    def video_problem(self) -> str:
        """Why the video cannot be read as the one that was labelled, or ''."""
        if self.video is None:
            return "it has no video"
        if not self.video.exists():
            return f"its video is no longer at {self.video}"
        if any(own.kind is StreamKind.VIDEO and own.is_replaced() for own in self.streams):
            return f"{self.video} is another video than the one that was added"
        return ""

    def holds(self, steps: int) -> bool:
        """Tell whether it is known how so many rows lie on the frames."""
        return steps == self.timebase.frames or any(grid.steps == steps for grid in self.grids)

    def grid(self, steps: int) -> Grid:
        return next((grid for grid in self.grids if grid.steps == steps), Grid(steps))

    def on_frames(self, segmentation: Segmentation) -> Segmentation:
        return self.timebase.to_frames(segmentation, self.grid(segmentation.length))

    def on_steps(self, segmentation: Segmentation, steps: int) -> Segmentation:
        return self.timebase.to_steps(segmentation, self.grid(steps))

    def track_on_frames(self, track: Track) -> Track:
        steps, frames = track.segmentation.length, self.timebase.frames
        if steps == frames:
            return track
        edges = np.minimum(self.timebase.step_edges(self.grid(steps)), frames - 1)
        points = tuple(Point(int(edges[step]), label, note) for step, label, note in track.points)
        if track.reviewed is None:
            return replace(track.moved(self.on_frames), points=points)
        segmentation, reviewed = self.on_frames(track.segmentation), self.on_frames(track.reviewed)
        return replace(track, segmentation=segmentation, points=points, reviewed=reviewed)

    def fitted(self, lengths: Iterable[int], subject: str, how: str | None = None) -> "Media":
        """Add a grid for the features and for each new length, asking where none is obvious."""
        grids = {grid.steps: grid for grid in self.grids}
        features = self.features
        if features and self.video and (own := features.grid(self.timebase)):
            if (
                own.steps == self.timebase.frames
                and abs(own.start_seconds or 0) * self.timebase.fps > 0.5
            ):
                # A grid goes by its length, and that of the frames means the frames themselves.
                features = replace(features, steps=own.steps + 1, spare_row=True)
            grids[features.steps] = replace(own, steps=features.steps)
        for steps in sorted({*lengths, *([features.steps] if features else [])} - set(grids)):
            grids[steps] = self.timebase.align(steps, subject, how)
        grids.pop(self.timebase.frames, None)
        return replace(self, features=features, grids=tuple(grids.values()))

    def alignments(self) -> list[str]:
        """Describe every grid that was inferred or chosen, and is not simply the frames."""
        steps = self.features.steps if self.features else None
        return [
            f"{'Features' if grid.steps == steps else 'Labels'}: {self.timebase.describe(grid)}"
            for grid in self.grids
            if grid.steps_per_second is None or grid.start_seconds
        ]


def read_media(store: Store, recording_id: int) -> Media:
    sql = "SELECT * FROM recordings LEFT JOIN frame_times ON recording = recordings.id"
    (row,) = store.rows(f"{sql} WHERE recordings.id = ?", recording_id)
    times = None
    if row["times"] is not None:
        packed = base64.b64decode(row["times"])
        raw = zlib.decompressobj().decompress(packed, 8 * (row["frames"] + 1))
        times = np.cumsum(np.frombuffer(raw, "<i8")).view(np.float64)
    video, features, streams = None, None, []
    for own in store.rows("SELECT * FROM streams WHERE recording = ? ORDER BY id", recording_id):
        kind, path = StreamKind(own["kind"]), path_at(own["place"], store.folder)
        streams.append(Stream(kind, path, own["offset_seconds"], own["fingerprint"]))
        if kind is StreamKind.VIDEO:
            video = video or path
        else:
            features = features or FeatureSource(path=path, **json.loads(own["details"]))
    grids = tuple(Grid(*grid) for grid in json.loads(row["grids"]))
    media = Media(
        Timebase(row["frames"], times, row["start_seconds"]), video, features, grids, tuple(streams)
    )
    # Extracted features come outside the history, so an undo may have taken their grid away.
    return media.fitted([], "") if video and features and features.steps_per_second else media


def write_media(store: Store, recording_id: int, media: Media) -> None:
    """Store what differs. The frame times are kept, so that labels export if the video is lost."""
    grids = json.dumps([astuple(grid) for grid in media.grids])
    sql = "UPDATE recordings SET frames = ?, start_seconds = ?, grids = ? WHERE id = ?"
    store.write(sql, media.timebase.frames, media.timebase.start_seconds, grids, recording_id)
    if media.timebase.times is None:
        store.write("DELETE FROM frame_times WHERE recording = ?", recording_id)
    else:
        # Differences of the bit patterns repeat, so they compress well and lose nothing.
        bits = np.ascontiguousarray(media.timebase.times, np.float64).view(np.int64)
        packed = zlib.compress(np.diff(bits, prepend=0).astype("<i8").tobytes(), 1)
        store.write(
            "INSERT INTO frame_times (recording, times) VALUES (?1, ?2) "
            "ON CONFLICT (recording) DO UPDATE SET times = ?2",
            *(recording_id, base64.b64encode(packed).decode()),
        )
    video = _write_stream(store, recording_id, media, StreamKind.VIDEO)
    _write_stream(store, recording_id, media, StreamKind.FEATURES, video)


def _write_stream(
    store: Store, recording_id: int, media: Media, kind: StreamKind, video: int | None = None
) -> int | None:
    """Store the first stream of a kind, and return its id."""
    sql = "SELECT * FROM streams WHERE recording = ? AND kind = ? ORDER BY id LIMIT 1"
    old = next(iter(store.rows(sql, recording_id, kind)), None)
    features = media.features if kind is StreamKind.FEATURES else None
    path = features.path if features else media.video if kind is StreamKind.VIDEO else None
    if path is None:
        if old is not None:
            store.write("DELETE FROM streams WHERE id = ?", old["id"])
        return None
    fields = vars(features) if features else {}
    details = json.dumps({key: fields[key] for key in fields if key not in ("path", "notes")})
    # Only a file that has just been added or found lacks a stream, and is taken as it now is.
    stream = next((own for own in media.streams if (own.kind, own.path) == (kind, path)), None)
    if stream is None:
        is_video = kind is StreamKind.VIDEO and path.exists()
        stream = Stream(kind, path, fingerprint=fingerprint_of(path) if is_video else "")
    extracted = features is not None and path.is_relative_to(store.folder / "features")
    cells = (stream.offset_seconds, stream.fingerprint, details, video if extracted else None)
    columns = "offset_seconds, fingerprint, details, made_from"
    if old is None:
        return store.write(
            f"INSERT INTO streams (recording, kind, place, {columns}) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(recording_id, kind, place_of(path, store.folder, dated=True), *cells),
        )
    place = old["place"]
    if path_at(place, store.folder) != path or stream not in media.streams:
        place = place_of(path, store.folder, dated=True)
    sql = f"UPDATE streams SET (place, {columns}) = (?, ?, ?, ?, ?) WHERE id = ?"
    store.write(sql, place, *cells, old["id"])
    return int(old["id"])
