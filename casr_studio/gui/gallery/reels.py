"""Each clip's small pictures, made away from the window's thread and kept in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QImage

from casr_studio.core.errors import Cancelled, CasrError
from casr_studio.core.progress import Monitor, Progress
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.workflows.gallery import Clip

if TYPE_CHECKING:
    from casr_studio.gui.gallery.footage import Footage

_PIXELS_A_PAGE = 800_000
"""With 15 pictures a second, and clips of 3 s, a page then takes at most 144 MB."""
_BYTES_KEPT = 160 * 2**20
_ENLARGED_AT_MOST = 1.3

_Key = tuple[Clip, Path | None]


class Reel(NamedTuple):
    """A clip's pictures, evenly spread over it, or the reason why it has none."""

    images: list[QImage]
    problem: str
    width: int
    """Of the box that they were made for."""


class Reels(QObject):
    loaded = Signal()
    _made = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._reels: dict[_Key, Reel] = {}
        self._wanted: dict[_Key, Clip] = {}
        self._box = QSize()
        self._footage: Footage | None = None
        self._loading = NewestOnly(self)
        self._made.connect(self._keep, Qt.ConnectionType.QueuedConnection)
        self._done: dict[_Key, int] = {}
        """The width at which the thread has made each reel, which may still be on its way here."""

    @property
    def idle(self) -> bool:
        return self._loading.idle

    def get(self, clip: Clip) -> Reel | None:
        return self._reels.get(_key(clip))

    def want(self, shown: Sequence[Clip], upcoming: Sequence[Clip], box: QSize) -> None:
        """Load the clips on show and then the next page's, each to fit a box of pixels."""
        pixels = max(1, len(shown) * box.width() * box.height())
        box = box * min(1, (_PIXELS_A_PAGE / pixels) ** 0.5)
        wanted = {_key(clip): clip for clip in (*shown, *upcoming)}
        if ([*wanted], box) != ([*self._wanted], self._box):
            self._wanted, self._box = wanted, box
            self._loading.submit(partial(self._load, wanted, box))

    def clear(self) -> None:
        self._wanted, self._reels, self._done, self._footage = {}, {}, {}, None

    def shutdown(self) -> None:
        self.clear()
        self._loading.shutdown()

    def _load(self, wanted: dict[_Key, Clip], box: QSize, monitor: Monitor) -> None:
        from casr_studio.gui.gallery.footage import Footage

        footage = self._footage = self._footage or Footage()
        with footage:
            for key, clip in wanted.items():
                if key not in self._wanted:
                    return
                if self._done.get(key, 0) * _ENLARGED_AT_MOST >= box.width():
                    continue
                # A newer request takes over between clips, so that one half decoded is not lost.
                monitor.report(Progress("Loading clips", 0, 0))
                try:
                    images, problem = footage.pictures(clip, box, _While(self, key)), ""
                except Cancelled:
                    raise
                except (CasrError, OSError) as error:
                    images, problem = [], str(error)
                self._done[key] = box.width()
                self._made.emit(key, Reel(images, problem, box.width()))

    def is_wanted(self, key: _Key) -> bool:
        return key in self._wanted

    def _keep(self, key: _Key, reel: Reel) -> None:
        if not self._wanted:
            self._done.pop(key, None)
            return
        self._reels[key] = reel
        sizes = {
            key: sum(image.sizeInBytes() for image in own.images)
            for key, own in self._reels.items()
        }
        total = sum(sizes.values())
        for old, size in sizes.items():
            if total > _BYTES_KEPT and old not in self._wanted:
                total -= size
                del self._reels[old]
                self._done.pop(old, None)
        self.loaded.emit()


class _While(NamedTuple):
    """A monitor that cancels a clip once nobody wants it."""

    reels: Reels
    key: _Key

    def report(self, progress: Progress) -> None:
        if not self.reels.is_wanted(self.key):
            raise Cancelled


def _key(clip: Clip) -> _Key:
    return clip, clip.media.video
