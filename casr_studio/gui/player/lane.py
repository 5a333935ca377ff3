"""A thread that decodes the frames that the player will want next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtGui import QImage

from casr_studio.core.threads import usable_cores
from casr_studio.gui.player.readers import Reader, image_of

if TYPE_CHECKING:
    from av import VideoFrame

    from casr_studio.media.video.proxy import Proxy
    from casr_studio.media.video.reader import Video

_CACHE_BYTES = 384 * 2**20
_FEWEST_FRAMES, _MOST_FRAMES = 16, 240
_MOST_THREADS = 8


class Picture(NamedTuple):
    """A frame ready to draw. The image of a damaged frame is null."""

    frame: int
    image: QImage
    size: tuple[int, int]


class Plan(NamedTuple):
    """Frames, most urgent first, of which the first `shown` become pictures of `size`.

    The first `fetched` are decoded. The others are kept when the decoder passes them anyway, so
    that going backwards decodes from a keyframe once per many frames.
    """

    frames: Sequence[int] = ()
    shown: int = 0
    fetched: int = 0
    size: tuple[int, int] = (0, 0)


class Lane(Reader):
    """Follows the latest plan. A `quick` lane is given only frames that are cheap to reach."""

    def __init__(
        self,
        path: Path,
        changed: Callable[[], None],
        failed: Callable[[str], None] | None = None,
        *,
        quick: bool = False,
        proxy: Proxy | None = None,
    ) -> None:
        super().__init__(path, failed)
        self.video: Video | None = None
        self.proxy = proxy
        self.pictures: dict[int, Picture] = {}
        self.latest: Picture | None = None
        self.capacity = _FEWEST_FRAMES
        self._changed, self._quick = changed, quick
        self._plan = Plan()
        self._frames: dict[int, VideoFrame | None] = {}

    def follow(self, plan: Plan) -> None:
        self._plan = plan
        self.wake()

    def holds(self, frame: int) -> bool:
        return frame in self._frames

    def __contains__(self, frame: object) -> bool:
        """Tell the decoder what not to skip: it reads further ahead than the plan goes."""
        frames = self._plan.frames
        return frame in frames or (isinstance(frame, int) and frame > max(frames, default=0))

    def work(self) -> None:
        from casr_studio.media.video.proxy import Proxy, seeks_slowly

        threads = 1 if self._quick else min(max(usable_cores() - 1, 1), _MOST_THREADS)
        with self.open(threads) as video, ExitStack() as stack:
            if self._quick and self.proxy:
                stack.callback(self.proxy.close)
            elif not self._quick and seeks_slowly(video):
                self.proxy = Proxy(video)
            stack.callback(self._frames.clear)
            self._size_cache(video, video.width * video.height * 3 // 2)
            self.video = video
            self._changed()
            while True:
                self._draw(video, self._plan)
                missing = self._first_missing()
                if missing is None:
                    self.sleep()
                else:
                    self._fetch(video, missing)

    def _size_cache(self, video: Video, frame_bytes: int) -> None:
        useful = min(_CACHE_BYTES // frame_bytes, 4 * video.longest_seek_frames, _MOST_FRAMES)
        self.capacity = max(useful, _FEWEST_FRAMES)

    def _first_missing(self) -> int | None:
        plan = self._plan
        return next((f for f in plan.frames[: plan.fetched] if f not in self._frames), None)

    def _fetch(self, video: Video, target: int) -> None:
        plan = self._plan
        proxy = self.proxy if self._quick and self.proxy and self.proxy.covers(target) else None
        passed = proxy.approach(target) if proxy else video.approach(target, self)
        for index, frame in passed:
            self.report()
            if index == target or index in self._plan.frames:
                self._keep(index, frame)
            if index == target:
                if not self._quick:
                    self._size_cache(video, sum(plane.buffer_size for plane in frame.planes))
                elif self._plan is not plan:  # A scrub has moved on, and this is better than none.
                    self._draw(video, plan._replace(shown=1))
                return
            if not self._quick:
                self._draw(video, self._plan)
                if self._first_missing() != target:
                    return
        if proxy:
            self._plan = Plan()
            self._changed()
        else:
            self._keep(target, None)

    def _keep(self, index: int, frame: VideoFrame | None) -> None:
        self._frames[index] = frame
        if len(self._frames) > self.capacity:
            spare = self._frames.keys() - {index, *self._plan.frames}
            for other in sorted(spare, key=lambda other: -abs(other - index))[:2]:
                del self._frames[other]

    def _draw(self, video: Video, plan: Plan) -> None:
        shown = plan.frames[: plan.shown]
        current = self._plan
        for index in shown:
            known = self.pictures.get(index)
            if self._plan is not current:
                return self.wake()
            if index in self._frames and (known is None or known.size != plan.size):
                frame = self._frames[index]
                image = QImage() if frame is None else image_of(video, frame, plan.size)
                self.latest = Picture(index, image, plan.size)
                # The window reads this dictionary, so it is replaced and never changed.
                kept = {f: picture for f, picture in self.pictures.items() if f in shown}
                self.pictures = kept | {index: self.latest}
                self._changed()
        return None
