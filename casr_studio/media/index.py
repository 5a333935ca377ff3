"""Which frames a video file shows, when, and where decoding can start.

A frame's *stamp* is its packet's number, which the decoder is given to carry in place of a time.
The frames' order comes from the file's presentation times or, where those cannot be trusted, is
*counted* by decoding the file once.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

import av
import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import CasrError
from casr_studio.core.files import replacing
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.media.cache import cache_path, trim
from casr_studio.media.containers import (
    Packet,
    decoded,
    open_container,
    packets,
    picture_stream,
    unreadable,
)

MISSING = np.iinfo(np.int64).min

_VERSION = "2"
_CACHE_BYTES = 500 * 2**20
_FRAMES_CHECKED = 6
_PACKET = np.dtype(
    [(name, "i8") for name in ("number", "pts", "dts", "position", "size", "duration")]
    + [(name, "?") for name in ("key", "shown")]
)

Packets = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class Index:
    """`stamps` has one entry per frame, and `times` one more, on the file's own clock.

    `keys` are the packets at which decoding can start, and `key_frames` the first frame that
    each gives intact. `matrix` is the 2 × 2 display matrix, and `size` the stored width and height.
    """

    counted: bool
    stamps: Ints
    times: NDArray[np.float64]
    keys: Packets
    key_frames: Ints
    matrix: Ints
    size: Ints


def read_index(path: Path, monitor: Monitor) -> Index:
    cached = cache_path("indexes", path, _VERSION, ".npz")
    with (
        suppress(OSError, ValueError, EOFError, TypeError, BadZipFile),
        cached.open("rb") as file,
        np.load(file) as arrays,
    ):
        return Index(**{name: array[()] for name, array in arrays.items()})
    index = _build(path, monitor)
    with suppress(CasrError):  # A full or read-only cache only costs time.
        with replacing(cached) as draft:
            np.savez(draft, **vars(index))
        trim(cached.parent, _CACHE_BYTES, cached)
    return index


def _build(path: Path, monitor: Monitor) -> Index:
    with open_container(path) as container:
        stream = picture_stream(container, path)
        rows = []
        for number, packet in enumerate(packets(container, stream)):
            if number % 1000 == 999:
                monitor.report(Progress("Indexing", packet.pos or 0, container.size or 0))
            rows.append(_describe(number, packet))
        table = np.array(rows, _PACKET)
        tick = float(stream.time_base or 0)
        period = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        # AVI stores no presentation times, and MPEG-4 part 2 hides frames in others' packets.
        guessed = container.format.name == "avi" and bool(
            stream.codec_context.has_b_frames or stream.codec_context.name == "mpeg4"
        )

    stamps, first = _decode(path, monitor, len(table), _FRAMES_CHECKED)
    if first is None:
        raise unreadable(path, "none of its frames can be decoded")
    table["key"][0] |= not table["key"].any()
    start = table[table["key"].argmax()]
    shown = table[table["shown"] & (table["number"] >= start["number"])]
    shown = np.sort(shown[shown["pts"] >= start["pts"]], order="pts")
    counted = (
        guessed
        or not _rising(np.sort(table["pts"][table["shown"]]))
        or not _rising(table["dts"][table["dts"] != MISSING])
        or list(stamps) != shown["number"][:_FRAMES_CHECKED].tolist()
    )
    keys = table[table["key"]]
    if counted:
        stamps, _ = _decode(path, monitor, len(table), None)
        shown = table[list(stamps)]
        frame_of = np.full(len(table), -1)
        frame_of[shown["number"]] = np.where(list(stamps.values()), np.arange(len(stamps)), -1)
        keys = np.concatenate([table[:1], keys[frame_of[keys["number"]] > 0]])
        key_frames = np.append(0, frame_of[keys["number"][1:]])
    else:
        key_frames = np.searchsorted(shown["pts"], keys["pts"])
    ticks = np.sort(shown["dts"]) if guessed else shown["pts"]
    return Index(
        counted,
        shown["number"],
        _times(ticks, int(shown["duration"][-1]), tick, period),
        keys,
        key_frames,
        _display_matrix(first),
        np.array([first.width, first.height]),
    )


def _describe(number: int, packet: Packet) -> tuple[int, ...]:
    places = (MISSING if value is None else value for value in (packet.pts, packet.dts, packet.pos))
    hidden = packet.is_discard or packet.is_corrupt
    if packet.stream.codec_context.name == "vp8":  # Reference pictures have packets of their own.
        hidden |= not memoryview(packet)[0] & 0x10
    return (number, *places, packet.size, packet.duration or 0, packet.is_keyframe, not hidden)


def _rising(ticks: Ints) -> bool:
    return MISSING not in ticks and bool((np.diff(ticks) > 0).all())


def _decode(
    path: Path, monitor: Monitor, total: int, limit: int | None
) -> tuple[dict[int, bool], av.VideoFrame | None]:
    """Map stamps, in display order, to whether they are keyframes; also return the first frame."""
    with open_container(path) as container:
        stream = picture_stream(container, path)
        stream.thread_type = "SLICE" if limit else "AUTO"
        stream.codec_context.options = {"skip_loop_filter": "all"}

        def frames_of(number: int, packet: Packet | None) -> list[av.VideoFrame]:
            if packet is not None:
                if limit is None:
                    monitor.report(Progress("Counting frames", number, total))
                packet.pts = number
            return decoded(stream, packet)

        numbered = enumerate(chain(packets(container, stream), [None]))
        frames = chain.from_iterable(frames_of(*pair) for pair in numbered)
        first = next(frames, None)
        if first is None:
            return {}, None
        wanted = islice(chain([first], frames), limit)
        return {frame.pts: frame.key_frame for frame in wanted if frame.pts is not None}, first


def _times(ticks: Ints, last_ticks: int, tick: float, period: float) -> NDArray[np.float64]:
    if not _rising(ticks):
        start = 0.0 if ticks[0] == MISSING else ticks[0] * tick
        return start + np.arange(len(ticks) + 1) * period
    times = ticks * tick
    even = times[0] + np.arange(len(ticks) + 1) * period
    if tick < period / 4 and np.abs(times - even[:-1]).max() <= tick:
        return even  # The container only rounded a constant rate, as Matroska does.
    return np.append(times, times[-1] + (last_ticks * tick if last_ticks > 0 else period))


def _display_matrix(frame: av.VideoFrame) -> Ints:
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return np.eye(2, dtype=np.int64)
    return np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].astype(np.int64)
