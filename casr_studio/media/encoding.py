"""Writing H.264 video whose frames keep their times."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from casr_studio.core.files import replacing

_TICK = Fraction(1, 90_000)


class Encoder:
    def __init__(
        self,
        container: OutputContainer,
        size: tuple[int, int],
        fps: float,
        options: Mapping[str, str],
    ) -> None:
        self.container = container
        rate = max(Fraction(fps).limit_denominator(1001), Fraction(1, 1001))
        self._stream = stream = container.add_stream("libx264", rate, dict(options))
        stream.width, stream.height = size
        stream.pix_fmt, stream.thread_type = "yuv420p", "FRAME"
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.color_range = ColorRange.MPEG
        self._period = round(1 / (rate * _TICK))
        self._scaler = VideoReformatter()
        self._latest = -1

    def write(self, frame: av.VideoFrame, seconds: float) -> None:
        """Add a frame of any size and pixel format."""
        frame = self._scaler.reformat(
            frame,
            self._stream.width,
            self._stream.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709 if frame.format.is_rgb else None,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        if self._latest < 0:
            self._stream.codec_context.colorspace = frame.colorspace
        self._latest = max(round(seconds / _TICK), self._latest + 1)
        frame.pts, frame.time_base = self._latest, _TICK
        frame.pict_type = av.video.frame.PictureType.NONE
        self.encode(frame)

    def encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._period
            self.container.mux(packet)


@contextmanager
def encoding(
    path: Path, size: tuple[int, int], fps: float, options: Mapping[str, str]
) -> Iterator[Encoder]:
    """Write an MP4 file of an even size, which appears only once it is whole."""
    with replacing(path) as draft, av.open(f"file:{draft}", "w", "mp4") as container:
        encoder = Encoder(container, size, fps, options)
        yield encoder
        encoder.encode(None)
