import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

from casr_studio.media.encoding import encoding


def write_footage(size, seconds):
    """Write, once, a noisy hand-held view of moving discs: H.264, 250 frames between keyframes."""
    width, height = size
    path = Path(tempfile.gettempdir(), "casr-benchmarks", f"footage-{height}-{seconds}.mp4")
    if path.exists():
        return path
    random = np.random.default_rng(0)
    layers = [random.normal(0, 18, (rows, 2 * rows, 3)).astype(np.float32) for rows in (6, 40, 300)]
    scene = 128 + sum(cv2.resize(layer, (width + 80, height + 80)) for layer in layers)
    grains = [
        (scene + random.normal(0, 2, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(5)
    ]
    options = {"preset": "veryfast", "x264-params": "keyint=250:min-keyint=250:scenecut=0"}
    with encoding(path, size, 30, options) as encoder:
        for number in range(30 * seconds):
            x, y = 40 + 35 * np.sin([number / 23, number / 31])
            shift = np.array([[1, 0, -x], [0, 1, -y]])
            picture = cv2.warpAffine(grains[number % 5], shift, size)
            for disc in range(1, 7):
                place = (0.5 + 0.4 * np.sin(number / np.array([17, 29]) * disc**0.5 + disc)) * size
                cv2.circle(picture, place.astype(int), height // 12, (40 * disc, 90, 200), -1)
            encoder.write(av.VideoFrame.from_numpy_buffer(picture, "rgb24"), number / 30)
    return path
