"""Writing H.264 video whose frames keep their times."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from casr_studio.core.files import replacing
from casr_studio.media.video.containers import Samples

SOUND_RATE = 48_000

_TICK = Fraction(1, 90_000)


class Encoder:
    def __init__(
        self,
        container: OutputContainer,
        size: tuple[int, int],
        fps: float,
        options: Mapping[str, str],
        sound: Iterator[Samples] | None,
    ) -> None:
        self._container, self._sound = container, sound
        rate = max(Fraction(fps).limit_denominator(1001), Fraction(1, 1001))
        self._stream = stream = container.add_stream("libx264", rate, dict(options))
        stream.width, stream.height = size
        stream.pix_fmt, stream.thread_type = "yuv420p", "FRAME"
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.color_range = ColorRange.MPEG
        self._period = round(1 / (rate * _TICK))
        self._scaler = VideoReformatter()
        self._latest = -1
        self._audio = container.add_stream("aac", SOUND_RATE, layout="stereo") if sound else None
        self._samples_written = 0
        self._unwritten: Samples = np.zeros((0, 2), np.int16)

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
        frame.pts, frame.time_base, frame.pict_type = self._latest, _TICK, PictureType.NONE
        self._encode(frame)

    def write_sound_until(self, seconds: float) -> None:
        due = round(seconds * SOUND_RATE)
        while self._audio and self._sound and self._samples_written < due:
            samples = self._unwritten if len(self._unwritten) else next(self._sound, None)
            if samples is None:
                return
            samples, self._unwritten = np.split(samples, [due - self._samples_written])
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", "stereo")
            frame.sample_rate, frame.pts = SOUND_RATE, self._samples_written
            self._container.mux(self._audio.encode(frame))
            self._samples_written += len(samples)

    def finish(self) -> None:
        self._encode(None)
        if self._audio:
            self._container.mux(self._audio.encode(None))

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._period
            self._container.mux(packet)


@contextmanager
def encoding(
    path: Path,
    size: tuple[int, int],
    fps: float,
    options: Mapping[str, str],
    sound: Iterator[Samples] | None = None,
) -> Iterator[Encoder]:
    """Write an MP4 file of an even size, which appears only once it is whole."""
    with replacing(path) as draft, av.open(f"file:{draft}", "w", "mp4") as container:
        encoder = Encoder(container, size, fps, options, sound)
        yield encoder
        encoder.finish()
