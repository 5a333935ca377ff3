"""The playhead, and the picture that belongs to it."""

import math
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Qt, QTimer, Signal

from casr_studio.core.timebase import UNTIMED_FPS, Timebase
from casr_studio.gui.player.feed import Feed
from casr_studio.gui.player.lane import Picture
from casr_studio.gui.player.readers import Readers
from casr_studio.gui.player.schedule import Cue, cues
from casr_studio.gui.player.speaker import Speaker

SLOWEST, FASTEST = 0.1, 16.0

# Past this, playback waits for its pictures instead of dropping them.
_MOST_SECONDS_LATE = 0.25
_SCRUB_SETTLES_MS = 150


class Player(QObject):
    """`frame` is the playhead: the target after a seek, and the frame on screen while playing.

    `picture` is what is on screen, and `pair` the two sides of the boundary asked for.
    """

    moved = Signal(int)
    played = Signal(int, int)
    """The frames `[start, stop)` went by forwards on screen. It comes just before `moved`."""
    speed_changed = Signal(float)
    failed = Signal(str)
    picture_changed = Signal()
    _feed_changed = Signal()
    _feed_failed = Signal(int, str)

    def __init__(self, parent: QObject | None = None, *, proxies: bool = True) -> None:
        super().__init__(parent)
        self.picture: Picture | None = None
        self.pair: tuple[Picture, Picture] | None = None
        self.video_size = QSize()
        self.problem = ""
        self._proxies = proxies
        self._readers, self._speaker = Readers(), Speaker(self)
        self._feed: Feed | None = None
        self._opened = 0
        self._timebase = Timebase.uniform(1, UNTIMED_FPS)
        self._frame, self._speed, self._direction = 0, 0.0, 0
        self._loop: tuple[int, int] | None = None
        self._boundary: int | None = None
        self._muted = False
        self._size: tuple[int, int] | None = None
        self._cues: Iterator[Cue] = iter(())
        self._coming: deque[Cue] = deque()
        self._started: float | None = None

        self._next_cue = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._next_cue.timeout.connect(self._update)
        self._scrub = QTimer(self, singleShot=True, interval=_SCRUB_SETTLES_MS)
        self._scrub.timeout.connect(self._update)
        self._feed_changed.connect(self._update, Qt.ConnectionType.QueuedConnection)
        self._feed_failed.connect(self._fail, Qt.ConnectionType.QueuedConnection)

    @property
    def frame(self) -> int:
        return self._frame

    @property
    def speed(self) -> float:
        return self._speed

    @property
    def has_video(self) -> bool:
        return self._feed is not None

    @property
    def proxy_ready(self) -> bool:
        return bool(self._feed and self._feed.proxy and self._feed.proxy.complete)

    def open(self, video: Path | None, timebase: Timebase) -> None:
        """Pause on frame 0 of a video, which opens in the background, or of no video."""
        self._close()
        if timebase.times is None or not timebase.frames:
            timebase = Timebase.uniform(max(timebase.frames, 1), UNTIMED_FPS)
        self._timebase, self._loop, self._boundary = timebase, None, None
        if video is not None:
            opened = self._opened
            self._feed = Feed(
                video,
                self._readers,
                self._feed_changed.emit,
                lambda text: self._feed_failed.emit(opened, text),
                self._proxies,
            )
        self.picture_changed.emit()
        self.seek(0)

    def seek(self, frame: int) -> None:
        """Go to a frame, and keep playing if playing."""
        self._scrub.stop()
        self._go(frame, 0)

    def scrub(self, frame: int) -> None:
        """Seek, and show a nearby frame until the exact one is ready."""
        self._scrub.start()
        self._go(frame, 0)

    def step(self, frames: int) -> None:
        self.pause()
        self._scrub.stop()
        if frames == 1:
            self.played.emit(self._frame, self._within(self._frame + 1) + 1)
        self._go(self._frame + frames, (frames > 0) - (frames < 0))

    def play(self, speed: float = 1.0) -> None:
        """Play, backwards if `speed` is negative. From the last frame, start over."""
        if not speed:
            self.pause()
            return
        speed = math.copysign(min(max(abs(speed), SLOWEST), FASTEST), speed)
        first, stop = self._loop or (0, self._timebase.frames)
        frame = self._frame
        if not first <= frame < stop or (speed > 0 and not self._speed and frame == stop - 1):
            frame = first if speed > 0 else stop - 1
        self._set_speed(speed)
        self._prepare_sound()
        self._go(frame, 0)

    def pause(self) -> None:
        if self._speed:
            self._direction = 1 if self._speed > 0 else -1
            self._speaker.stop()
            self._next_cue.stop()
            self._set_speed(0.0)
            self._update()

    def set_loop(self, span: tuple[int, int] | None) -> None:
        """Repeat the frames `[start, stop)` while playing."""
        if span is not None:
            start = self._within(span[0])
            span = start, self._within(max(span[1] - 1, start)) + 1
        if span != self._loop:
            self._loop = span
            if self._speed:
                self.play(self._speed)

    def set_muted(self, muted: bool) -> None:
        self._muted = muted
        self._prepare_sound()
        self._start_sound()

    def set_picture_size(self, size: QSize) -> None:
        """Say how many device pixels the picture is drawn on."""
        wanted = max(size.width(), 2), max(size.height(), 2)
        if wanted != self._size:
            self._size = wanted
            self._update()

    def set_boundary(self, frame: int | None) -> None:
        """Ask for `pair` to hold a frame and the one before it, while paused."""
        self._boundary = frame if frame is None else self._within(max(frame, 1))
        self._update()

    def shutdown(self) -> None:
        self._close()
        self._speaker.shutdown()
        self._readers.join()

    def _close(self) -> None:
        self._opened += 1
        self._readers.stop()
        self._scrub.stop()
        self._feed = self.picture = self.pair = None
        self.video_size, self.problem = QSize(), ""
        self.pause()

    def _fail(self, opened: int, text: str) -> None:
        if opened == self._opened:
            self._close()
            self.problem = text
            self.picture_changed.emit()
            self.failed.emit(text)

    def _within(self, frame: int) -> int:
        return min(max(int(frame), 0), self._timebase.frames - 1)

    def _set_speed(self, speed: float) -> None:
        if speed != self._speed:
            self._speed = speed
            self.speed_changed.emit(speed)

    def _go(self, frame: int, direction: int) -> None:
        frame, self._direction = self._within(frame), direction
        moved, self._frame = frame != self._frame, frame
        if self._speed:
            self._speaker.stop()
            self._cues = cues(self._timebase, frame, self._speed, self._loop)
            self._coming, self._started = deque(), None
        self._update()
        if moved:
            self.moved.emit(self._frame)

    def _prepare_sound(self) -> None:
        self._speaker.stop()
        if self._sounding:
            self._speaker.prepare()

    @property
    def _sounding(self) -> bool:
        video = self._feed.video if self._feed else None
        return video is not None and video.has_sound and self._speed == 1 and not self._muted

    def _start_sound(self) -> None:
        if self._sounding and self._feed and (video := self._feed.video) is not None:
            seconds = video.start_seconds + float(self._timebase.seconds(self._frame))
            self._speaker.start(video.path, seconds)

    def _update(self) -> None:
        if self._feed and not self.video_size.isValid():
            self._take_opened(self._feed)
        elif self._speed:
            self._advance()
        elif self._feed:
            self._rest(self._feed)

    def _take_opened(self, feed: Feed) -> None:
        video = feed.video
        if video is None:
            return
        if len(video) != self._timebase.frames:
            self._fail(
                self._opened,
                f"{video.path} has {len(video):,} frames, but had {self._timebase.frames:,} when "
                "it was added. Relink the original video, or add this one as a new recording.",
            )
            return
        self.video_size = QSize(video.width, video.height)
        self._prepare_sound()
        self.picture_changed.emit()
        self._update()

    @property
    def _picture_size(self) -> tuple[int, int]:
        return self._size or (self.video_size.width(), self.video_size.height())

    def _rest(self, feed: Feed) -> None:
        boundary, scrubbing = self._boundary, self._scrub.isActive()
        sides = [] if boundary is None else [max(boundary - 1, 0), boundary]
        feed.rest_on([*sides, self._frame], self._direction, self._picture_size, scrubbing)

        picture = feed.picture(self._frame) or self.picture
        rough = feed.rough_picture if scrubbing else None
        if rough and (
            not picture or abs(rough.frame - self._frame) < abs(picture.frame - self._frame)
        ):
            picture = rough
        pair = self.pair if sides else None
        if sides and (before := feed.picture(sides[0])) and (after := feed.picture(sides[1])):
            pair = before, after
        self._show(picture, pair)

    def _show(self, picture: Picture | None, pair: tuple[Picture, Picture] | None) -> None:
        old, new = (
            [id(p) for p in (a, *(b or ()))]
            for a, b in [(self.picture, self.pair), (picture, pair)]
        )
        if old != new:
            self.picture, self.pair = picture, pair
            self.picture_changed.emit()

    def _advance(self) -> None:
        """Show the last cue that is due and ready, and wait for the next."""
        feed, coming, now = self._feed, self._coming, time.perf_counter()
        wanted = feed.capacity - 2 if feed and self._speed < 0 else 12
        coming.extend(islice(self._cues, max(wanted - len(coming), 0)))
        frame, picture, resound = self._frame, self.picture, False
        while coming:
            cue = coming[0]
            ready = feed.picture(cue.frame) if feed else None
            if feed and not ready:
                break
            if self._started is None or now - self._started - cue.seconds > _MOST_SECONDS_LATE:
                self._started, resound = now - cue.seconds, True
            early = self._started + cue.seconds - now
            if early > 0.001:
                self._next_cue.start(int(1000 * early))
                break
            frame, picture, resound = coming.popleft().frame, ready, resound or cue.jumps
        coming.extend(islice(self._cues, 1 - bool(coming)))
        if feed:
            feed.play([cue.frame for cue in coming], self._speed, self._picture_size)

        before, self._frame = self._frame, frame
        moved = frame != before
        if resound:
            self._start_sound()
        self._show(picture, None)
        if frame > before and self._speed > 0:
            self.played.emit(before, frame + 1)
        if moved:
            self.moved.emit(frame)
        if self._speed and coming is self._coming:  # A listener may have paused or jumped.
            if not coming:
                self.pause()
            elif not feed and not self._next_cue.isActive():
                self._next_cue.start(0)
