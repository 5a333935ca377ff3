"""The pictures of one video: sharp ones from the file, quick ones from a proxy or a keyframe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from casr_studio.core.progress import Progress
from casr_studio.core.threads import usable_cores
from casr_studio.gui.player.lane import Lane, Picture, Plan
from casr_studio.gui.player.readers import Reader, Readers

if TYPE_CHECKING:
    from casr_studio.media.video.proxy import Proxy
    from casr_studio.media.video.reader import Video

_PICTURES_AHEAD = 6
_FRAMES_AHEAD = 12
_QUICK_FRAMES = 24
_FASTEST_SHARP_SPEED = 2
_FEW_CORES = 3


class _ProxyMaker(Reader):
    """Works outwards from the frame `near`. If the cache cannot be written, seeks stay slow."""

    def __init__(self, path: Path, proxy: Proxy, changed: Callable[[], None]) -> None:
        super().__init__(path)
        self.near, self.resting = 0, False
        self._proxy, self._changed = proxy, changed

    def work(self) -> None:
        with self.open(threads=max(1, usable_cores() // 2)) as video:
            while self._proxy.make_part(video, self.near, self):
                self._changed()

    def report(self, progress: Progress | None = None) -> None:
        super().report()
        while progress and self.resting:
            self.sleep()


class Feed:
    """`changed` and `failed` are called from other threads; all methods belong to the window's."""

    def __init__(
        self,
        path: Path,
        readers: Readers,
        changed: Callable[[], None],
        failed: Callable[[str], None],
        proxies: bool,
    ) -> None:
        self._readers, self._changed, self._proxies = readers, changed, proxies
        self._sharp = readers.start(Lane(path, changed, failed))
        self._quick: Lane | None = None
        self._maker: _ProxyMaker | None = None

    @property
    def video(self) -> Video | None:
        """The video once it is open, for its size and times only."""
        return self._sharp.video

    @property
    def proxy(self) -> Proxy | None:
        return self._sharp.proxy if self._proxies else None

    @property
    def capacity(self) -> int:
        """How many frames a plan may hold."""
        return self._sharp.capacity

    def picture(self, frame: int) -> Picture | None:
        quick = self._quick.pictures.get(frame) if self._quick else None
        return self._sharp.pictures.get(frame, quick)

    @property
    def rough_picture(self) -> Picture | None:
        """The last picture that could be made at once."""
        return self._quick.latest if self._quick else None

    def rest_on(
        self, frames: Sequence[int], direction: int, size: tuple[int, int], scrubbing: bool
    ) -> None:
        """Show some frames, and prepare for steps from the first. A jump has no `direction`."""
        video = self.video
        if video is None:
            return
        here, reach = frames[0], self.capacity - _FRAMES_AHEAD // 2
        ahead = range(here + 1, here + 1 + (_FRAMES_AHEAD if direction > 0 else 4))
        behind = range(here - 1, here - reach, -1)
        if direction > 0:
            around, fetched = [*ahead, *behind[:1]], len(ahead)
        elif direction < 0:
            around, fetched = [*behind], reach // 2
        else:
            around, fetched = [*ahead, *behind], 0 if scrubbing else reach // 2
        shown = list(dict.fromkeys([*frames, here + (direction or 1)]))
        order = [f for f in dict.fromkeys([*shown, *around]) if 0 <= f < len(video)]
        fetched += len(frames)
        if not direction and self._covers(here) and self.picture(here) is None:
            fetched = 0  # The proxy answers sooner with the cores to itself.
        self._sharp.follow(Plan(order, len(shown), fetched, size))

        if all(map(self._sharp.holds, order[: len(shown) + 1])):
            quick = []
        elif self._covers(here):
            quick = [frame for frame in order[:_QUICK_FRAMES] if self._covers(frame)]
        else:
            quick = [video.keyframe_before(here)] if scrubbing else []
        self._follow_quickly(Plan(quick, len(shown), len(shown), size), here, playing=False)

    def play(self, frames: Sequence[int], speed: float, size: tuple[int, int]) -> None:
        """Prepare frames in the order in which they will be shown."""
        if self.video is None or not frames:
            return
        sharp, quick = frames, [frame for frame in frames[:_QUICK_FRAMES] if self._covers(frame)]
        if not 0 < speed <= _FASTEST_SHARP_SPEED:
            sharp = [frame for frame in frames if not self._covers(frame)]
        elif all(frame in self._sharp.pictures for frame in frames[:3]):
            quick = []
        fetched = _PICTURES_AHEAD if speed > 0 else max(_PICTURES_AHEAD, len(sharp) // 2)
        self._sharp.follow(Plan(sharp, _PICTURES_AHEAD, fetched, size))
        plan = Plan(quick, _PICTURES_AHEAD, _PICTURES_AHEAD, size)
        self._follow_quickly(plan, frames[0], playing=True)

    def _covers(self, frame: int) -> bool:
        return self.proxy is not None and self.proxy.covers(frame)

    def _follow_quickly(self, plan: Plan, here: int, playing: bool) -> None:
        path, proxy = self._sharp.path, self.proxy
        if self._quick is None:  # These wait for the index that the first lane makes.
            self._quick = self._readers.start(Lane(path, self._changed, quick=True, proxy=proxy))
            if proxy and not proxy.complete:
                self._maker = _ProxyMaker(path, proxy, self._changed)
                self._maker.near = here
                self._readers.start(self._maker)
        self._quick.follow(plan)
        if self._maker:
            self._maker.near, self._maker.resting = here, playing and usable_cores() <= _FEW_CORES
            self._maker.wake()
