"""CPU seconds to import a folder of many small files into a new project."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from casr_studio import Project


def write_folder(folder, recordings, seed=0):
    """Give each recording 300 to 900 rows of 16 features, and a label per row in 12 segments."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    for number in range(recordings):
        each = random.integers(25, 76)
        np.save(folder / f"trial{number}.npy", random.random((16, 12 * each), np.float32))
        lines = (f"action_{label}\n" * each for label in random.permutation(12))
        (folder / f"trial{number}.txt").write_text("".join(lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["CASR_CACHE_DIR"] = name
        seconds = []
        for repeat in range(arguments.repeats):
            write_folder(folder := Path(name, str(repeat)), arguments.files // 2, repeat)
            with Project.create(Path(name, f"{repeat}.casr")) as project:
                start = time.process_time()
                project.add(folder)
                seconds.append(time.process_time() - start)
                assert len(project) == arguments.files // 2
    print(f"{arguments.files:,} files: {min(seconds):.2f} s")


if __name__ == "__main__":
    main()
