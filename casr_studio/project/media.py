"""A recording's video and features, and how grids of other lengths lie on its frames."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path

import numpy as np

from casr_studio.core.segmentation import Segmentation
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

    @classmethod
    def of_features(cls, features: FeatureSource) -> "Media":
        """Without a video, the feature rows are the frames."""
        steps, rate = features.steps, features.steps_per_second
        return cls(Timebase.uniform(steps, rate) if rate else Timebase(steps), None, features)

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
        reviewed = None if track.reviewed is None else self.on_frames(track.reviewed)
        segmentation = self.on_frames(track.segmentation)
        return replace(track, segmentation=segmentation, points=points, reviewed=reviewed)

    def fitted(self, lengths: Iterable[int], subject: str, how: str | None = None) -> "Media":
        """Add a grid for the features and for each new length, asking where none is obvious."""
        grids = {grid.steps: grid for grid in self.grids}
        features = self.features
        if features and features.steps_per_second and self.video:
            grids[features.steps] = Grid(features.steps, steps_per_second=features.steps_per_second)
        for steps in sorted({*lengths, *([features.steps] if features else [])} - set(grids)):
            grids[steps] = self.timebase.align(steps, subject, how)
        grids.pop(self.timebase.frames, None)
        return Media(self.timebase, self.video, features, tuple(grids.values()))

    def alignments(self) -> list[str]:
        """Describe every grid that was inferred or chosen, and is not simply the frames."""
        steps = self.features.steps if self.features else None
        return [
            f"{'Features' if grid.steps == steps else 'Labels'}: {self.timebase.describe(grid)}"
            for grid in self.grids
            if grid.steps_per_second is None
        ]


def read_media(store: Store, recording_id: int) -> Media:
    sql = "SELECT * FROM recordings LEFT JOIN frame_times ON recording = id WHERE id = ?"
    (row,) = store.rows(sql, recording_id)
    times = None
    if row["times"] is not None:
        raw = zlib.decompressobj().decompress(row["times"], 8 * (row["frames"] + 1))
        times = np.cumsum(np.frombuffer(raw, "<i8")).view(np.float64)
    features = None
    if row["features"]:
        fields = json.loads(row["features"])
        features = FeatureSource(path=path_at(fields.pop("place"), store.folder), **fields)
    video = path_at(row["video"], store.folder) if row["video"] else None
    grids = tuple(Grid(*grid) for grid in json.loads(row["grids"]))
    return Media(Timebase(row["frames"], times), video, features, grids)


def write_media(store: Store, recording_id: int, media: Media) -> None:
    """Store media. The frame times are kept, so that labels export even if the video is lost."""
    features = None
    if media.features:
        fields = asdict(media.features)
        del fields["notes"]
        features = json.dumps(
            {"place": place_of(fields.pop("path"), store.folder, dated=True), **fields}
        )
    store.write(
        "UPDATE recordings SET frames = ?, video = ?, features = ?, grids = ? WHERE id = ?",
        media.timebase.frames,
        media.video and place_of(media.video, store.folder, dated=True),
        features,
        json.dumps([astuple(grid) for grid in media.grids]),
        recording_id,
    )
    store.write("DELETE FROM frame_times WHERE recording = ?", recording_id)
    if media.timebase.times is not None:
        # Differences of the bit patterns repeat, so they compress well and lose nothing.
        bits = np.ascontiguousarray(media.timebase.times, np.float64).view(np.int64)
        packed = zlib.compress(np.diff(bits, prepend=0).astype("<i8").tobytes(), 1)
        store.write("INSERT INTO frame_times VALUES (?, ?)", recording_id, packed)
