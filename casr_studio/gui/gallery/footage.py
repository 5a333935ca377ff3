"""What there is to see of a clip: its video, else its poses, else a sensor's traces."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from av import VideoFrame
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage

from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.core.threads import usable_cores
from casr_studio.formats.streams.poses import holds_poses, read_poses
from casr_studio.gui.gallery.sketches import MOST_TRACES, Bodies, draw_poses, draw_traces
from casr_studio.gui.player.readers import image_of
from casr_studio.media.video.proxy import Proxy, seeks_slowly
from casr_studio.media.video.reader import Video, open_video
from casr_studio.project.media import Media
from casr_studio.workflows.gallery import Clip

_PICTURES_A_SECOND = 15
_POSE_BYTES_KEPT = 128 * 2**20


class Footage(ExitStack):
    """For one thread. It keeps the last video until it is closed, and some poses for longer."""

    def __init__(self) -> None:
        super().__init__()
        self._video: tuple[Video, Proxy | None] | None = None
        self._bodies: dict[tuple[Path, int], Bodies] = {}

    def pictures(self, clip: Clip, box: QSize, monitor: Monitor) -> list[QImage]:
        media, length = clip.media, clip.stop - clip.start
        count = min(length, max(2, round(clip.seconds * _PICTURES_A_SECOND)))
        frames = np.linspace(clip.start, clip.stop - 1, count).round().astype(np.int64)
        features, problem = media.features, media.video_problem
        if media.video and not problem:
            return self._decoded(media.video, frames, box, monitor)
        if features and holds_poses(features.path):
            bodies = self._bodies_in(features.path)
            return draw_poses(bodies, _rows_at(media, frames, len(bodies.points)), box)
        if features and not media.video and features.width <= MOST_TRACES:
            return draw_traces(features.load(), _rows_at(media, frames, features.steps), box)
        raise InputError(f"There is nothing to show, since {problem}.")

    def _decoded(self, path: Path, frames: Ints, box: QSize, monitor: Monitor) -> list[QImage]:
        if self._video is None or self._video[0].path != path:
            self.close()
            self.callback(setattr, self, "_video", None)
            threads = max(1, usable_cores() - 1)  # One is left to the window.
            video = self.enter_context(open_video(path, monitor, threads))
            proxy = self.enter_context(closing(Proxy(video))) if seeks_slowly(video) else None
            self._video = video, proxy
        video, proxy = self._video
        if frames[-1] >= len(video):
            raise InputError(f"{path.name} has only {len(video):,} frames.")
        size, images = video.size_within(box.width(), box.height()), list[QImage]()
        for frame in _frames(video, proxy, frames.tolist()):
            monitor.report(Progress("Decoding", len(images), len(frames)))
            images.append(image_of(video, frame, size))
        return images

    def _bodies_in(self, path: Path) -> Bodies:
        key, kept = (path, path.stat().st_mtime_ns), self._bodies
        bodies = kept[key] = kept.pop(key) if key in kept else Bodies.of(read_poses(path))
        while len(kept) > 1 and sum(own.points.nbytes for own in kept.values()) > _POSE_BYTES_KEPT:
            del kept[next(iter(kept))]
        return bodies


def _frames(video: Video, proxy: Proxy | None, indices: list[int]) -> Iterator[VideoFrame]:
    """Decode from the player's proxy for as long as it has the frames, which seeks far sooner."""
    for done, index in enumerate(indices):
        passed = proxy.approach(index) if proxy and proxy.covers(index) else ()
        frame = dict(passed).get(index)
        if frame is None:
            yield from video.frames(indices[done:])
            return
        yield frame


def _rows_at(media: Media, frames: Ints, steps: int) -> Ints:
    return media.timebase.steps_at(frames, media.fitted([steps], "", "start").grid(steps))
