"""Videos whose pixels say which frame they are."""

from fractions import Fraction

import av
import numpy as np

_BITS = 14


def draw_barcode(number, size=(192, 96)):
    """Draw the number's bits, their complement below, and a red bottom-left corner."""
    bits = np.array([number >> shift & 1 for shift in range(_BITS)], bool)
    cells = np.full((3, _BITS, 3), 128, np.uint8)
    cells[:2] = np.where([bits, ~bits], 240, 16)[..., None]
    cells[2, :3] = (230, 30, 30)
    width, height = size
    return cells[np.arange(height) * 3 // height][:, np.arange(width) * _BITS // width].copy()


def read_barcode(rgb):
    """Return the number in an upright picture of any size, or None if there is none."""
    rows = (np.arange(3) * 2 + 1) * rgb.shape[0] // 6
    columns = (np.arange(_BITS) * 2 + 1) * rgb.shape[1] // (2 * _BITS)
    cells = rgb[rows][:, columns].astype(int)
    contrast = cells[0, :, 1] - cells[1, :, 1]
    if np.abs(contrast).min() < 120 or cells[2, 1, 0] - cells[2, 1, 1] < 100:
        return None
    return sum(1 << shift for shift in range(_BITS) if contrast[shift] > 0)


def write_barcoded(
    path,
    frames,
    fps=30,
    *,
    size=(192, 96),
    gop=30,
    codec="libx264",
    ticks=None,
    rotation=0,
    mirrored=False,
    pixel_aspect=1,
    sound=False,
    x264="",
    draw=draw_barcode,
):
    """Write a video with B-frames, and return its path.

    `ticks` gives each frame's time in units of 1 / fps. A player must turn the stored picture
    counter-clockwise by `rotation`, then mirror it. `draw(number, size)` makes the RGB pictures.
    """
    rate = Fraction(fps).limit_denominator(1001)
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate)
        stream.width, stream.height = size[::-1] if rotation % 180 else size
        stream.pix_fmt = "yuv420p"
        stream.gop_size, stream.thread_count = gop, 1
        stream.codec_context.max_b_frames = 2
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        if codec == "libx264":
            stream.options = {"preset": "superfast", "x264-params": f"scenecut=0:b-adapt=0{x264}"}
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if sound:
            _add_tone(container, float(frames / rate))
        for number in range(frames):
            picture = draw(number, size)[:, :: -1 if mirrored else 1]
            frame = av.VideoFrame.from_ndarray(np.rot90(picture, -rotation // 90).copy(), "rgb24")
            frame.pts, frame.time_base = number if ticks is None else ticks[number], 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _add_tone(container, seconds):
    """Add a sound that is silent for a second, and then a tone."""
    codec = "mp2" if container.format.name == "mpeg" else "aac"
    stream = container.add_stream(codec, 48000, layout="mono")
    times = np.arange(int(seconds * 48000)) / 48000
    samples = (0.5 * np.sin(2 * np.pi * 440 * times) * (times >= 1)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = 48000, 0
    container.mux([*stream.encode(frame), *stream.encode()])
