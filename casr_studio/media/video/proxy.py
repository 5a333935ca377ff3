"""A small copy with many keyframes, for video that is slow to seek in.

It is made in parts, so that it is of use within seconds and an interruption loses little. Its
frames are turned and stretched as the original's are stored, so `Video.pixels` takes either.
"""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

from casr_studio.core.cache import cache_path, mark_used, trim
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor, Progress
from casr_studio.media.video.encoding import encoding
from casr_studio.media.video.reader import Numbered, Video, open_video

CACHE_BYTES = 8 * 2**30

_VERSION = "1"
_SLOW_SEEK_PIXELS = 40_000_000
_SIDE_PIXELS = 960
_PART_FRAMES = 450
_OPTIONS = {"preset": "ultrafast", "crf": "26", "g": "12", "threads": "1"}


def seeks_slowly(video: Video) -> bool:
    frames = video.longest_seek_frames
    return frames > 1 and frames * video.width * video.height > _SLOW_SEEK_PIXELS


class Proxy:
    """One thread may make parts while another reads, and any may ask what is covered."""

    def __init__(self, video: Video) -> None:
        self._edges = [0]
        for keyframe in video.keyframes.tolist():
            if keyframe >= self._edges[-1] + _PART_FRAMES:
                self._edges.append(keyframe)
        base = cache_path("proxies", video.path, _VERSION, ".mp4")
        self._files = [base.with_stem(f"{base.stem}-{start}") for start in self._edges]
        self._edges.append(len(video))
        self._missing = {part for part, file in enumerate(self._files) if not file.exists()}
        self._unmade = set(self._missing)
        self._open: tuple[int, Video] | None = None

    @property
    def complete(self) -> bool:
        return not self._missing

    def covers(self, frame: int) -> bool:
        return self._part_at(frame) not in self._missing

    def _part_at(self, frame: int) -> int:
        return bisect_right(self._edges, frame) - 1

    def make_part(self, video: Video, near: int, monitor: Monitor) -> bool:
        """Make the part nearest to a frame, or return False if none is left to make."""
        if not self._unmade:
            return False
        here = self._part_at(near)
        part = min(self._unmade, key=lambda part: (abs(part - here), -part))
        span, file = range(*self._edges[part : part + 2]), self._files[part]
        (first,) = video.frames(span[:1])
        scale = min(1, _SIDE_PIXELS / max(first.width, first.height))
        width, height = (max(2, int(side * scale) // 2 * 2) for side in (first.width, first.height))
        with encoding(file, (width, height), 30, _OPTIONS) as encoder:
            for done, frame in enumerate(video.frames(span)):
                monitor.report(Progress("Making a proxy", done, len(span)))
                encoder.write(frame, done / 30)
        open_video(file).close()  # The first seek then finds an index.
        trim(file.parent, CACHE_BYTES, file)
        self._unmade.remove(part)
        self._missing.discard(part)
        return True

    def approach(self, index: int) -> Iterator[Numbered]:
        """As `Video.approach`. A part that was deleted or damaged gives nothing, and is dropped."""
        part = self._part_at(index)
        start, stop = self._edges[part : part + 2]
        try:
            if self._open is None or self._open[0] != part:
                self.close()
                self._open = part, open_video(self._files[part], threads=1)
                mark_used(self._files[part])
            if len(self._open[1]) == stop - start:
                for number, frame in self._open[1].approach(index - start):
                    yield start + number, frame
                    if start + number == index:
                        return
        except InputError:
            pass
        self.close()
        self._missing.add(part)
        with suppress(OSError):
            self._files[part].unlink()

    def close(self) -> None:
        if self._open is not None:
            self._open[1].close()
        self._open = None
