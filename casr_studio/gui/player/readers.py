"""Threads that each read one video. PyAV loads in them, so that the window starts without it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtGui import QImage

from casr_studio.core.errors import Cancelled, CasrError
from casr_studio.core.progress import Progress

if TYPE_CHECKING:
    from av import VideoFrame

    from casr_studio.media.video.reader import Video


class Reader(Thread):
    """Runs `work` until that ends or is stopped, and tells `failed` why it could not."""

    def __init__(self, path: Path, failed: Callable[[str], None] | None = None) -> None:
        super().__init__(name=type(self).__name__, daemon=True)
        self.path, self._failed = path, failed
        self._stopping = False
        self._woken = Event()

    def work(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        try:
            self.work()
        except Cancelled:
            pass
        except (CasrError, OSError) as error:
            if self._failed and not self._stopping:
                self._failed(str(error))

    def open(self, threads: int) -> Video:
        from casr_studio.media.video.reader import open_video

        return open_video(self.path, self, threads)

    def report(self, progress: Progress | None = None) -> None:
        if self._stopping:
            raise Cancelled

    def wake(self) -> None:
        self._woken.set()

    def sleep(self) -> None:
        """Wait until there may be something new to do."""
        self.report()
        self._woken.wait()
        self._woken.clear()
        self.report()

    def stop(self) -> None:
        self._stopping = True
        self.wake()


R = TypeVar("R", bound=Reader)


class Readers:
    """Threads that can be stopped without waiting, and are all joined in the end."""

    def __init__(self) -> None:
        self._running: list[Reader] = []

    def start(self, reader: R) -> R:
        self._running = [*filter(Reader.is_alive, self._running), reader]
        reader.start()
        return reader

    def stop(self) -> None:
        for reader in self._running:
            reader.stop()

    def join(self) -> None:
        self.stop()
        while self._running:
            self._running.pop().join()


def image_of(video: Video, frame: VideoFrame, size: tuple[int, int]) -> QImage:
    """Wrap a frame's pixels without copying them. PySide keeps them for as long as Qt does."""
    pixels = video.pixels(frame, size, "bgra")
    return QImage(pixels.data, *size, 4 * size[0], QImage.Format.Format_RGB32)
