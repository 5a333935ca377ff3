"""Default feature extraction against bare H.264 decoding of the same file.

python -m benchmarks.extraction [FOLDER_OF_VIDEOS]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks.video import write_footage
from casr_studio.core.threads import usable_cores
from casr_studio.features.extraction import Extractor, extract


def decode(path):
    with av.open(f"file:{path}") as container:
        container.streams.video[0].thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


def timed(function, paths):
    """Return wall and CPU seconds, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CASR_CACHE_DIR"] = cache
        start = np.array([time.perf_counter(), time.process_time()])
        for path in paths:
            function(path)
        return [time.perf_counter(), time.process_time()] - start


def main():
    sets = {
        "640 × 480, 60 s": [write_footage((640, 480), 60)],
        "1080p, 30 s": [write_footage((1920, 1080), 30)],
    }
    for folder in map(Path, sys.argv[1:]):
        sets[folder.as_posix()] = sorted(folder.glob("*.mp4"))
    print(f"{usable_cores()} cores, median of three\n")
    print("| Video | Decoding, frames/s | Extraction, frames/s | Share | Share by CPU time |")
    print("|---|---|---|---|---|")
    for name, paths in sets.items():
        frames = sum(map(decode, paths))
        rounds = [
            [timed(decode, paths), timed(lambda path: extract(path, Extractor()), paths)]
            for _ in range(3)
        ]
        bare, ours = np.median(rounds, axis=0)
        wall, cpu = bare / ours
        rates = f"{frames / bare[0]:,.0f} | {frames / ours[0]:,.0f}"
        print(f"| {name} | {rates} | {wall:.0%} | {cpu:.0%} |")


if __name__ == "__main__":
    main()
