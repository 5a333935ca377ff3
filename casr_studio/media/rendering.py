"""Videos for people to watch: one with its labels drawn in, or a clip per segment."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import lru_cache
from pathlib import Path

import av
import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND_COLOUR, rgb
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.media.sound import read_sound
from casr_studio.media.video.encoding import SOUND_RATE, encoding
from casr_studio.media.video.reader import Pixels, Video, open_video

_OPTIONS = {"preset": "veryfast", "crf": "20"}
_UNTIMED_FPS = 15
_UNLABELLED_COLOUR = "#101216"


def write_labelled_video(
    video_path: Path,
    segmentation: Segmentation,
    colours: Mapping[str, str],
    out: Path,
    monitor: Monitor = SILENT,
) -> None:
    """Write an MP4 with each frame's label at the top and the whole timeline at the bottom."""
    from casr_studio.media.lettering import draw_chip

    with _open_for(video_path, segmentation, monitor) as video:
        width, height = video.size_within(video.width, video.height)
        chip_height = max(16, min(width, height) // 13)
        margin, strip_height = chip_height // 3, max(2, height // 50)
        palette = {name: rgb(colours.get(name, BACKGROUND_COLOUR)) for name in segmentation.names}
        shades = np.array([*map(palette.get, segmentation.labels), rgb(_UNLABELLED_COLOUR)])
        strip = shades[segmentation.indices_at(np.arange(width) * len(video) // width)]

        @lru_cache(256)
        def chip_of(label: str) -> Pixels:
            return draw_chip(label, palette[label], chip_height)

        def draw(picture: Pixels, frame: int) -> None:
            if (label := segmentation.label_at(frame)) is not None:
                chip = chip_of(label)
                area = picture[margin:, margin:][: len(chip), : chip.shape[1]]
                area[:] = chip[: len(area), : area.shape[1]]
            picture[-strip_height:] = strip
            x = min(frame * width // len(video), width - 2)
            picture[-2 * strip_height :, x : x + 2] = 255

        _write(video, range(len(video)), out, monitor, draw)


def write_clips(
    video_path: Path, segmentation: Segmentation, folder: Path, monitor: Monitor = SILENT
) -> list[Path]:
    """Write exactly each segment's frames to <video>_<start>-<stop>_<label>.mp4."""
    if not len(segmentation):
        raise InputError(f"{video_path.name} has no segments to make clips of. Label some first.")
    clips = clip_paths(video_path, segmentation, folder)
    with _open_for(video_path, segmentation, monitor) as video:
        done, total = 0, segmentation.labelled_frames
        for (start, stop, *_), clip in zip(segmentation, clips, strict=True):
            part = Part(monitor, done / total, (done + stop - start) / total)
            _write(video, range(start, stop), clip, part)
            done += stop - start
    return clips


def clip_paths(video_path: Path, segmentation: Segmentation, folder: Path) -> list[Path]:
    digits, stem = len(str(segmentation.length)), _safe(video_path.stem)
    return [
        folder / f"{stem}_{start:0{digits}}-{stop:0{digits}}_{_safe(label)}.mp4"
        for start, stop, label, _ in segmentation
    ]


def _safe(name: str) -> str:
    shortened = name.encode(errors="replace")[:100].decode(errors="ignore")
    return re.sub(r'[<>:"/\\|?*.\x00-\x1f]', "_", shortened)


def _open_for(path: Path, segmentation: Segmentation, monitor: Monitor) -> Video:
    video = open_video(path, Part(monitor, 0, 0))
    if len(video) != segmentation.length:
        video.close()
        raise InputError(
            f"{path} has {len(video):,} frames, and its labels cover {segmentation.length:,}. "
            "Check that they belong together."
        )
    return video


def _write(
    video: Video,
    span: range,
    out: Path,
    monitor: Monitor,
    draw: Callable[[Pixels, int], None] | None = None,
) -> None:
    if out.exists() and out.samefile(video.path):
        raise InputError(f"{out} is the video itself. Choose another name.")
    timebase = video.timebase
    if timebase.times is None:
        timebase = Timebase.uniform(len(video), _UNTIMED_FPS)
    times = timebase.seconds(np.arange(span.start, span.stop + 1))
    size = video.size_within(video.width, video.height)
    with ExitStack() as stack:
        sound = None
        if video.has_sound:
            start = video.start_seconds + times[0]
            sound = stack.enter_context(closing(read_sound(video.path, start, SOUND_RATE)))
        times = times - times[0]
        fps = len(span) / times[-1]
        encoder = stack.enter_context(encoding(out, size, fps, _OPTIONS, sound))
        for done, frame in enumerate(video.frames(span)):
            monitor.report(Progress("Writing video", done, len(span)))
            picture = video.pixels(frame, size)
            if draw:
                draw(picture, span[done])
            encoder.write(av.VideoFrame.from_numpy_buffer(picture, "rgb24"), times[done])
            encoder.write_sound_until(times[done + 1])
