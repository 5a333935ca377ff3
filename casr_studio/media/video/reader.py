"""Frame-exact reading of video files and of folders of numbered images."""

from __future__ import annotations

import operator
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Self, cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.segmentation import Ints
from casr_studio.core.streams import IMAGE_SUFFIXES
from casr_studio.core.timebase import Timebase
from casr_studio.media.video.containers import (
    Packet,
    decoded,
    open_container,
    packets,
    picture_stream,
    unreadable,
)
from casr_studio.media.video.index import MISSING, read_index

Pixels = NDArray[np.uint8]
Numbered = tuple[int, av.VideoFrame]

_KEYFRAMES_TRIED = 3


def open_video(path: str | os.PathLike[str], monitor: Monitor = SILENT, threads: int = 0) -> Video:
    """Open a video file, or a folder of numbered images, whose frames then have no times.

    `monitor` follows the indexing of a file not seen before. `threads` limits the decoder's
    threads; 0 leaves that to FFmpeg.
    """
    path = Path(path)
    return _ImageFolder(path) if path.is_dir() else _VideoFile(path, monitor, threads)


class Video(ABC):
    """A sequence of upright RGB frames. Use each `Video` from one thread at a time.

    `width` and `height` are as displayed. `keyframes` are the frames that decode without others.
    `start_seconds` is the first frame's time on the file's own clock, which its sound follows.
    """

    def __init__(
        self, path: Path, timebase: Timebase, size: tuple[int, int], keyframes: Ints, matrix: Ints
    ) -> None:
        self.path = path
        self.timebase = timebase
        self.keyframes = keyframes
        self.start_seconds = 0.0
        self.has_sound = False
        self._sideways = abs(matrix[0, 1]) > abs(matrix[0, 0])
        self._flips = [-1 if total < 0 else 1 for total in matrix.sum(axis=0)]
        self.width, self.height = size[::-1] if self._sideways else size
        self._scalers: dict[tuple[int, int, str], VideoReformatter] = {}

    def __len__(self) -> int:
        return self.timebase.frames

    def __getitem__(self, index: int) -> Pixels:
        """Return a frame as height × width × 3."""
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self.path.name} has {len(self):,} frames, and no frame {index}.")
        frame = self.decode(index % len(self))
        if frame is None:
            raise unreadable(self.path, f"frame {index % len(self):,} is damaged")
        return self.pixels(frame)

    def __iter__(self) -> Iterator[Pixels]:
        return (self[index] for index in range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._scalers.clear()

    @abstractmethod
    def approach(self, index: int, wanted: Container[int] = ()) -> Iterator[Numbered]:
        """Yield the frames decoded on the way to one, then that frame unless it is damaged.

        `wanted` holds the other frames that are of use, so that the rest can be skipped.
        """

    def decode(self, index: int, wanted: Container[int] | None = None) -> av.VideoFrame | None:
        """Return a frame as stored, for `pixels`, or None if it is damaged."""
        passed = self.approach(index, range(index, len(self)) if wanted is None else wanted)
        return next((frame for number, frame in passed if number == index), None)

    def frames(self, indices: Iterable[int]) -> Iterator[av.VideoFrame]:
        """Decode rising frames. As in any player, the last good one stands for a damaged one."""
        order = list(indices)
        wanted = set(order)
        frame = None
        for index in order:
            earlier = (self.decode(other, wanted) for other in range(index - 1, -1, -1))
            frame = self.decode(index, wanted) or frame or next(filter(None, earlier), None)
            if frame is None:
                raise unreadable(self.path, f"frame {index:,} is damaged")
            yield frame

    def pixels(
        self, frame: av.VideoFrame, size: tuple[int, int] | None = None, layout: str = "rgb24"
    ) -> Pixels:
        """Turn a decoded frame upright, at a width and height, in a packed FFmpeg pixel format."""
        width, height = size or (self.width, self.height)
        if self._sideways:
            width, height = height, width
        key = (width, height, layout)
        if key not in self._scalers:
            self._scalers = dict([*self._scalers.items()][-3:]) | {key: VideoReformatter()}
        try:
            scaled = self._scalers[key].reformat(frame, width, height, layout, threads=1)
        except av.FFmpegError as error:
            raise unreadable(self.path, "its pictures cannot be converted to RGB") from error
        array = cast(Pixels, scaled.to_ndarray())
        if self._sideways:
            array = array.swapaxes(0, 1)
        array = array[:: self._flips[1], :: self._flips[0]]
        # A frame that needed no conversion still shares the decoder's memory.
        return array.copy() if scaled is frame else np.ascontiguousarray(array)

    def keyframe_before(self, index: int) -> int:
        """Return the keyframe at or before a frame."""
        return int(self.keyframes[np.searchsorted(self.keyframes, index, side="right") - 1])

    @property
    def longest_seek_frames(self) -> int:
        """The most frames that must be decoded to reach one."""
        return int(np.diff(self.keyframes, append=len(self)).max())

    def size_within(self, width: int, height: int) -> tuple[int, int]:
        """Return the largest even size that fits a box in proportion, without enlarging."""
        scale = min(width / self.width, height / self.height, 1)
        return max(2, int(self.width * scale) // 2 * 2), max(2, int(self.height * scale) // 2 * 2)


class _VideoFile(Video):
    def __init__(self, path: Path, monitor: Monitor, threads: int) -> None:
        self._index = index = read_index(path, monitor)
        self._threads = threads
        self._file = ExitStack()
        self._stream: av.VideoStream | None = None
        timebase = Timebase(
            len(index.stamps), index.times - index.times[0], float(index.lead_seconds)
        )
        keyframes = np.unique(index.key_frames[index.key_frames < timebase.frames])
        super().__init__(path, timebase, tuple(index.size.tolist()), keyframes, index.matrix)
        self.start_seconds = float(index.times[0])
        self.has_sound = bool(index.has_sound)
        self._by_stamp = np.argsort(index.stamps)
        self._sorted_stamps = index.stamps[self._by_stamp]
        self._known_by_place = index.counted or index.by_bytes
        marks = index.keys[["position", "size"] if self._known_by_place else "pts"].tolist()
        self._key_of = {mark: key for key, mark in enumerate(marks)}
        self._run: Generator[Numbered] | None = None
        self._latest: av.VideoFrame | None = None
        self._at = self._target = -1
        self._wanted: Container[int] = ()
        self._damaged: set[int] = set()

    def _open(self) -> av.VideoStream:
        """Open the file afresh. Only decoding needs it, since the index tells the rest."""
        self._file.close()
        self._stream = None
        self._container = self._file.enter_context(open_container(self.path))
        self._stream = stream = picture_stream(self._container, self.path)
        stream.thread_type, stream.thread_count = "AUTO", self._threads
        return stream

    def close(self) -> None:
        super().close()
        self._stop()
        self._file.close()
        self._stream = None

    def _stop(self) -> None:
        if self._run is not None:
            self._run.close()
        self._run = self._latest = None

    def approach(self, index: int, wanted: Container[int] = ()) -> Iterator[Numbered]:
        if index in self._damaged:
            return
        self._target, self._wanted = index, wanted
        nearest = int(np.searchsorted(self._index.key_frames, index, side="right")) - 1
        # Some keyframes only begin a gradual refresh, and give no picture for a while, or for
        # longer still if frames are skipped.
        starts: list[int | None] = [*range(nearest, -1, -1)[:_KEYFRAMES_TRIED]]
        if self._run and self.keyframe_before(index) - 2 <= self._at <= index:
            starts.insert(0, None)
        for key in starts:
            if key is not None:
                self._stop()
                self._wanted = wanted if key == nearest else range(len(self))
                self._run, self._at = self._decode_from(key), self._index.key_frames[key] - 1
            while self._run and self._at < index:
                self._at, self._latest = next(self._run, (len(self), None))
                if self._latest is not None and self._at < index:
                    yield self._at, self._latest
            if self._latest is not None and self._at == index:
                yield index, self._latest
                return
        self._damaged.add(index)

    def _frame_with(self, stamp: int | None) -> int:
        if stamp is None:
            return -1
        place = min(int(self._sorted_stamps.searchsorted(stamp)), len(self) - 1)
        return int(self._by_stamp[place]) if self._sorted_stamps[place] == stamp else -1

    def _decode_from(self, key: int) -> Generator[Numbered]:
        try:
            stream, source = self._packets_from(key)
            codec = stream.codec_context
            numbered = enumerate(chain(source, [None]), int(self._index.keys[key]["number"]))
            for number, packet in numbered:
                if packet is not None:
                    packet.pts = number
                # Only in H.264 is a frame marked as no reference sure to be none.
                if codec.name == "h264" and not self._index.counted:
                    index = self._frame_with(number)
                    needed = index == self._target or index in self._wanted
                    codec.skip_frame = "DEFAULT" if needed else "NONREF"
                for frame in decoded(stream, packet):
                    index = self._frame_with(frame.pts)
                    if index >= self._index.key_frames[key]:
                        yield index, frame
        except (OSError, av.FFmpegError) as error:
            raise unreadable(self.path, str(error.strerror).lower()) from error

    def _packets_from(self, key: int) -> tuple[av.VideoStream, Iterator[Packet]]:
        """Seek, and check where that landed; failing all seeks, read from the start."""
        if self._stream is not None or key > 0:
            stream, by_bytes = self._stream or self._open(), bool(self._index.by_bytes)
            rows = self._index.keys[max(key - 1, 0) : key + 1][::-1]
            offsets = rows[["position"] if by_bytes else ["pts", "dts"]].tolist()
            for offset in (offset for row in offsets for offset in row if offset != MISSING):
                with suppress(av.FFmpegError):
                    self._container.seek(offset, stream=stream, unsupported_byte_offset=by_bytes)
                    source = packets(self._container, stream)
                    if packet := self._skip_to(key, source):
                        return stream, chain([packet], source)
        stream = self._open()
        source = packets(self._container, stream)
        return stream, islice(source, int(self._index.keys[key]["number"]), None)

    def _skip_to(self, key: int, source: Iterator[Packet]) -> Packet | None:
        for packet in source:
            mark = (packet.pos, packet.size) if self._known_by_place else packet.pts
            found = self._key_of.get(mark, -1)
            if found >= key:
                return packet if found == key else None
        return None


class _ImageFolder(Video):
    def __init__(self, path: Path) -> None:
        numbered = [
            ([int(digits) for digits in re.findall(r"\d+", file.stem)], file)
            for file in path.iterdir()
            if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
        ]
        self._files = [file for numbers, file in sorted(numbered) if numbers]
        if not self._files:
            raise InputError(
                f"{path} holds no numbered images, such as 0001.jpg. "
                "Choose a video file, or the folder that holds one video's frames."
            )
        if len({tuple(numbers) for numbers, _ in numbered if numbers}) < len(self._files):
            raise InputError(
                f"{path} holds several images with the same number. "
                "Give each sequence of frames a folder of its own."
            )
        first = self.decode(0, ())
        if first is None:
            raise unreadable(path, f"{self._files[0].name} is damaged")
        count, upright = len(self._files), np.eye(2, dtype=np.int64)
        size = (first.width, first.height)
        super().__init__(path, Timebase(count), size, np.arange(count), upright)

    def approach(self, index: int, wanted: Container[int] = ()) -> Iterator[Numbered]:
        import cv2

        with suppress(OSError, cv2.error):
            image = cv2.imdecode(np.fromfile(self._files[index], np.uint8), cv2.IMREAD_COLOR)
            if image is not None:
                yield index, av.VideoFrame.from_ndarray(cast(Pixels, image), "bgr24")
