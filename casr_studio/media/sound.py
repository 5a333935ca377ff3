"""A video's sound, from any moment."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from casr_studio.media.video.containers import Samples, open_container

_LEAD_IN_SECONDS = 0.5
_GAP_SECONDS = 0.05


def _decoded(container: InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(container.streams.audio[0]):
        # After a seek in MPEG-PS, the first packets hold only the ends of frames.
        with suppress(av.InvalidDataError):
            yield from packet.decode()


def read_sound(path: Path, seconds: float, rate: int) -> Generator[Samples]:
    """Yield samples × 2 from a time on the file's own clock, until the sound ends or breaks off.

    Gaps, and the time before a sound that starts late, are silent, so the picture stays in step.
    """
    with open_container(path) as container, suppress(av.FFmpegError, ValueError):
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            return
        with suppress(av.FFmpegError):  # Reading from the start is slower, but as right.
            container.seek(int(max(seconds - _LEAD_IN_SECONDS, 0) * av.time_base))
        resampler = av.AudioResampler("s16", "stereo", rate)
        position, tolerance = round(seconds * rate), 0.0
        for decoded in _decoded(container):
            for frame in resampler.resample(decoded):
                samples = frame.to_ndarray().astype(np.int16, copy=False).reshape(-1, 2)
                gap = 0 if frame.time is None else round(frame.time * rate) - position
                if abs(gap) > tolerance:
                    for start in range(0, gap, rate):
                        yield np.zeros((min(rate, gap - start), 2), np.int16)
                    samples = samples[max(-gap, 0) :]
                    position += max(gap, 0)
                if len(samples):
                    position, tolerance = position + len(samples), _GAP_SECONDS * rate
                    yield samples
