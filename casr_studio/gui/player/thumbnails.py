"""Small pictures for the timeline, made in the background."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QImage

from casr_studio.core.timebase import Timebase
from casr_studio.gui.player.readers import Reader, Readers, image_of

if TYPE_CHECKING:
    from casr_studio.media.video.proxy import Proxy
    from casr_studio.media.video.reader import Video

_BOX = (256, 96)
_MOST_IMAGES = 600
# Each repaint asks again for what it lacks, so older requests have scrolled out of view.
_STALE_SECONDS = 0.1


class _ThumbnailReader(Reader):
    def __init__(self, path: Path, ready: Callable[[], None]) -> None:
        super().__init__(path)
        self._ready, self._lock = ready, Lock()
        self._images: dict[int, QImage] = {}
        self._requests: dict[int, tuple[int, float]] = {}

    def image(self, frame: int, tolerance: int) -> QImage | None:
        with self._lock:
            nearest = self._nearest(frame, tolerance)
            if nearest is None:
                self._requests[frame] = tolerance, time.monotonic()
                self.wake()
                return None
            self._images[nearest] = image = self._images.pop(nearest)
        return None if image.isNull() else image

    def _nearest(self, frame: int, tolerance: int) -> int | None:
        near = (other for other in self._images if abs(other - frame) <= tolerance)
        return (
            frame
            if frame in self._images
            else min(near, key=lambda other: abs(other - frame), default=None)
        )

    def _next_request(self) -> tuple[int, int] | None:
        with self._lock:
            newest = max((asked for _, asked in self._requests.values()), default=0)
            # Rising frames let the decoder run on without seeking.
            for frame in sorted(self._requests):
                tolerance, asked = self._requests.pop(frame)
                if asked > newest - _STALE_SECONDS and self._nearest(frame, tolerance) is None:
                    return frame, tolerance
        return None

    def work(self) -> None:
        from casr_studio.media.video.proxy import Proxy, seeks_slowly

        with self.open(threads=1) as video:
            slow = seeks_slowly(video)
            while True:
                self.sleep()
                # The player's proxy may have grown since the last time.
                with closing(Proxy(video)) if slow else nullcontext() as proxy:
                    while request := self._next_request():
                        self._make(video, proxy, *request)

    def _make(self, video: Video, proxy: Proxy | None, frame: int, tolerance: int) -> None:
        if frame >= len(video):
            return
        keyframe = int(video.keyframes[abs(video.keyframes - frame).argmin()])
        if abs(keyframe - frame) <= tolerance:
            frame = keyframe
        image = QImage()
        from_proxy = proxy.approach(frame) if proxy and proxy.covers(frame) else ()
        for index, decoded in chain(from_proxy, video.approach(frame)):
            self.report()
            if index == frame:
                image = image_of(video, decoded, video.size_within(*_BOX))
                break
        with self._lock:
            self._images[frame] = image
            if len(self._images) > _MOST_IMAGES:
                del self._images[next(iter(self._images))]
        self._ready()


class Thumbnails(QObject):
    """`ready` says that asking again will give more. The player reports an unreadable video."""

    ready = Signal()
    _made = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._readers = Readers()
        self._reader: _ThumbnailReader | None = None
        self._last_frame = 0
        self._made.connect(self.ready, Qt.ConnectionType.QueuedConnection)

    def open(self, video: Path | None, timebase: Timebase) -> None:
        self._readers.stop()
        self._reader = None
        if video is not None:
            self._reader = self._readers.start(_ThumbnailReader(video, self._made.emit))
        self._last_frame = timebase.frames - 1

    def image(self, frame: int, tolerance_frames: int) -> QImage | None:
        """Return a picture, at most 96 pixels high, from near a frame; or have one made."""
        if self._reader is None:
            return None
        frame = max(min(int(frame), self._last_frame), 0)
        return self._reader.image(frame, max(int(tolerance_frames), 0))

    def shutdown(self) -> None:
        self._reader = None
        self._readers.join()
