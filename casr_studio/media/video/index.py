"""Which frames a video file shows, when, and where decoding can start.

A frame's *stamp* is its packet's number, which the decoder is given to carry in place of a time.
The frames' order comes from the file's presentation times or, where those cannot be trusted, is
*counted* by decoding the file once.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

import av
import numpy as np
from numpy.typing import NDArray

from casr_studio.core.cache import cache_path, trim
from casr_studio.core.errors import CasrError
from casr_studio.core.files import replacing
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.media.video.containers import (
    BYTE_STREAMS,
    Packet,
    decoded,
    open_container,
    packets,
    picture_stream,
    require_file,
    unreadable,
)

MISSING = np.iinfo(np.int64).min

_VERSION = "4"
_CACHE_BYTES = 500 * 2**20
_FRAMES_CHECKED = 4
_MOST_PIXELS_ACROSS = 16_384
_PACKET = np.dtype(
    [(name, "i8") for name in ("number", "pts", "dts", "position", "size", "duration")]
    + [(name, "?") for name in ("key", "shown")]
)

Packets = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class Index:
    """`stamps` has one entry per frame, and `times` one more, on the file's own clock.

    `keys` are the packets at which decoding can start, and `key_frames` the first frame that
    each gives intact. `matrix` is the 2 × 2 display matrix, and `size` the width and height before
    it is applied. Formats without an index of their own are sought `by_bytes`.
    """

    counted: bool
    stamps: Ints
    times: NDArray[np.float64]
    keys: Packets
    key_frames: Ints
    matrix: Ints
    size: Ints
    by_bytes: bool
    has_sound: bool
    lead_seconds: float
    """How long after the file's start, from which players count, its first frame is shown."""


def read_index(path: Path, monitor: Monitor) -> Index:
    require_file(path)
    cached = cache_path("indexes", path, _VERSION, ".npz")
    with (
        suppress(OSError, ValueError, EOFError, TypeError, BadZipFile),
        cached.open("rb") as file,
        np.load(file) as arrays,
    ):
        return Index(**{name: array[()] for name, array in arrays.items()})
    try:
        index = _build(path, monitor)
    except av.FFmpegError as error:
        raise unreadable(path, "it is damaged") from error
    with suppress(CasrError):  # A full or read-only cache only costs time.
        with replacing(cached) as draft:
            np.savez(draft, **vars(index))
        trim(cached.parent, _CACHE_BYTES, cached)
    return index


def _build(path: Path, monitor: Monitor) -> Index:
    with open_container(path) as container:
        stream = picture_stream(container, path)
        rows: list[tuple[int, ...]] = []

        def listed(packet: Packet) -> Packet:
            if len(rows) % 1000 == 999:
                monitor.report(Progress("Indexing", packet.pos or 0, container.size or 0))
            rows.append(_describe(len(rows), packet))
            return packet

        source = map(listed, packets(container, stream))
        opening = list(islice(_frames(stream, source), _FRAMES_CHECKED))
        deque(source, maxlen=0)
        if not opening:
            raise unreadable(path, "none of its frames can be decoded")
        aspect = stream.sample_aspect_ratio or 1
        size = np.array([max(1, round(opening[0].width * aspect)), opening[0].height])
        if size.max() > _MOST_PIXELS_ACROSS:
            raise unreadable(path, f"its pictures are over {_MOST_PIXELS_ACROSS:,} pixels across")
        by_bytes, has_sound = container.format.name in BYTE_STREAMS, bool(container.streams.audio)
        opens = container.start_time
        table = np.array(rows, _PACKET)
        tick = float(stream.time_base or 0)
        period = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        # AVI stores no presentation times, and MPEG-4 part 2 hides frames in others' packets.
        guessed = container.format.name == "avi" and bool(
            stream.codec_context.has_b_frames or stream.codec_context.name == "mpeg4"
        )

    table["key"][0] |= not table["key"].any()
    start = table[table["key"].argmax()]
    shown = table[table["shown"] & (table["number"] >= start["number"])]
    shown = np.sort(shown[shown["pts"] >= start["pts"]], order="pts")
    counted = (
        guessed
        or not _rising(np.sort(table["pts"][table["shown"]]))
        or not _rising(table["dts"][table["dts"] != MISSING])
        or [frame.pts for frame in opening] != shown["number"][:_FRAMES_CHECKED].tolist()
    )
    keys = table[table["key"]]
    if counted:
        stamps = _count(path, monitor, len(table))
        shown = table[np.array(list(stamps))]
        frame_of = np.full(len(table), -1)
        frame_of[shown["number"]] = np.where(list(stamps.values()), np.arange(len(stamps)), -1)
        keys = np.concatenate([table[:1], keys[frame_of[keys["number"]] > 0]])
        key_frames = np.append(0, frame_of[keys["number"][1:]])
    else:
        key_frames = np.searchsorted(shown["pts"], keys["pts"])
    ticks = np.sort(shown["dts"]) if guessed else shown["pts"]
    times = _times(ticks, int(shown["duration"][-1]), tick, period)
    lead = 0.0 if opens is None else float(times[0]) - max(opens, 0) / av.time_base
    return Index(
        counted,
        shown["number"],
        times,
        keys,
        key_frames,
        _display_matrix(opening[0]),
        size,
        by_bytes,
        has_sound,
        max(round(lead, 5), 0.0),
    )


def _describe(number: int, packet: Packet) -> tuple[int, ...]:
    places = (MISSING if value is None else value for value in (packet.pts, packet.dts, packet.pos))
    hidden = packet.is_discard or packet.is_corrupt
    if packet.stream.codec_context.name == "vp8":  # Reference pictures have packets of their own.
        hidden |= not memoryview(packet)[0] & 0x10
    return (number, *places, packet.size, packet.duration or 0, packet.is_keyframe, not hidden)


def _rising(ticks: Ints) -> bool:
    return MISSING not in ticks and bool((np.diff(ticks) > 0).all())


def _frames(stream: av.VideoStream, source: Iterable[Packet]) -> Iterator[av.VideoFrame]:
    """Decode roughly, with each frame's stamp as its `pts`."""
    stream.codec_context.options = {"skip_loop_filter": "all"}
    for number, packet in enumerate(chain(source, [None])):
        if packet is not None:
            packet.pts = number
        yield from (frame for frame in decoded(stream, packet) if frame.pts is not None)


def _count(path: Path, monitor: Monitor, total: int) -> dict[int | None, bool]:
    """Map every stamp, in display order, to whether it is a keyframe's."""
    stamps: dict[int | None, bool] = {}
    with open_container(path) as container:
        stream = picture_stream(container, path)
        stream.thread_type = "AUTO"
        for frame in _frames(stream, packets(container, stream)):
            monitor.report(Progress("Counting frames", len(stamps), total))
            stamps[frame.pts] = frame.key_frame
    if not stamps:
        raise unreadable(path, "it is damaged")
    return stamps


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
