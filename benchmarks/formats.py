"""CPU seconds to write and import many segments, beside the usual library for each format.

The other libraries are timed where installed: pip install pandas pympi-ling pysubs2 webvtt-py
They only parse; our import also checks the file and places its labels on frames.
"""

import argparse
import importlib.util
import tempfile
import time
from pathlib import Path

import numpy as np

from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Track
from casr_studio.formats.labels import WRITERS, read_labels, write_labels

LABELS = [f"action_{number}" for number in range(20)]


def authors_loader(_, path):
    """Look up each frame's class in a loop, as MS-TCN's data loader does."""
    ids = {label: index for index, label in enumerate(LABELS)}
    lines = path.read_text().split("\n")[:-1]
    classes = np.zeros(len(lines))
    for frame in range(len(lines)):
        classes[frame] = ids[lines[frame]]


OTHERS = {
    "frames": ("MS-TCN's loop", "numpy", authors_loader),
    "table": ("pandas", "pandas", lambda pandas, path: pandas.read_csv(path)),
    "xlsx": ("pandas", "pandas", lambda pandas, path: pandas.read_excel(path, engine="openpyxl")),
    "elan": ("pympi-ling", "pympi", lambda pympi, path: pympi.Eaf(str(path))),
    "srt": ("pysubs2", "pysubs2", lambda pysubs2, path: pysubs2.load(str(path))),
    "vtt": ("webvtt-py", "webvtt", lambda webvtt, path: webvtt.read(str(path))),
}


def timed(repeats, function, *arguments, **options):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments, **options)
        seconds.append(time.process_time() - start)
    return min(seconds), result


def imported(path, timebase):
    return read_labels(path).sheets[0].place(timebase).tracks[0].segmentation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS))
    parser.add_argument("--segments", type=int, default=100_000)
    parser.add_argument("--frames-each", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    classes = np.cumsum(random.integers(1, len(LABELS), arguments.segments)) % len(LABELS)
    frames = np.repeat(classes, random.integers(1, 2 * arguments.frames_each, arguments.segments))
    truth = Segmentation.from_classes(frames, LABELS)
    timebase = Timebase.uniform(truth.length, 30000 / 1001)

    print(f"{len(truth):,} segments, {truth.length:,} frames\n")
    print("| Format | Write (s) | Import (s) | Other library (s) |\n|---|---:|---:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for key in arguments.formats:
            path = Path(folder, key + WRITERS[key].suffix)
            writing, _ = timed(1, write_labels, path, [Track("", truth)], timebase, format=key)
            reading, found = timed(arguments.repeats, imported, path, timebase)
            assert found == truth
            other = ""
            if key in OTHERS and importlib.util.find_spec(OTHERS[key][1]):
                title, module, read = OTHERS[key]
                seconds, _ = timed(arguments.repeats, read, importlib.import_module(module), path)
                other = f"{title} {seconds:.3f}"
            print(f"| `{key}` | {writing:.2f} | {reading:.3f} | {other} |", flush=True)


if __name__ == "__main__":
    main()
