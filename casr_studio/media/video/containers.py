"""Opening video files so that nothing but the file itself is read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from casr_studio.core.errors import InputError

Packet: TypeAlias = "av.Packet[av.VideoStream]"
Samples: TypeAlias = NDArray[np.int16]

BYTE_STREAMS = ("mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v", "mjpeg")
"""Formats without an index, in which a byte offset is the surest way to seek."""

# Playlists, manifests and scripts are left out: they name other files and hosts.
_SELF_CONTAINED = (
    *BYTE_STREAMS,
    *("mov", "matroska", "avi", "asf", "flv", "ogg", "mxf", "dv", "nut", "rm", "ivf", "obu"),
    *("gif", "apng", "yuv4mpegpipe", "dhav", "wtv", "cine", "ser", "jpeg_pipe"),
)
_OPTIONS = {"format_whitelist": ",".join(_SELF_CONTAINED), "protocol_whitelist": "file"}


def unreadable(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} cannot be read as a video: {cause}. "
        "Check that the file is complete, or convert it to MP4."
    )


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} was not found. Check its name, or whether it was moved.")


def open_container(path: Path) -> InputContainer:
    require_file(path)
    try:
        return av.open(f"file:{path}", container_options=_OPTIONS, metadata_errors="replace")
    except OSError as error:
        raise unreadable(path, str(error.strerror).lower()) from error
    except av.FFmpegError as error:
        raise unreadable(path, "it is damaged, unfinished or of another kind") from error


def picture_stream(container: InputContainer, path: Path) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if stream.codec_context is None:
                raise unreadable(path, "its codec is not supported")
            return stream
    raise unreadable(path, "it holds no moving picture")


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Packet]:
    """Yield the packets that hold data, up to the end or to the point where the file breaks off."""
    # PyAV ends with an IndexError where a further stream appeared on the way.
    with suppress(av.InvalidDataError, av.EOFError, IndexError):
        for packet in container.demux(stream):
            cut_off = packet.is_corrupt and (packet.pos or 0) + packet.size >= (container.size or 0)
            if packet.size and not cut_off:
                yield packet


def decoded(stream: av.VideoStream, packet: Packet | None) -> list[av.VideoFrame]:
    """Return the frames that a packet completes; None drains. A damaged packet gives none."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return []
