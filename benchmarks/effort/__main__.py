"""Count what a scripted annotator spends on labelling twelve recordings from nothing.

    python -m benchmarks.effort knots needles --release ../first-release

A dataset has videos/ and groundTruth/, and features/ if they need not be extracted. `--release`
is a checkout of version 0.1.0, which is run with its model and without, and judged by the cheaper.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
RECORDINGS, FROM_VIDEO = 12, 5
MEASURES = ("actions", "placed", "played_seconds", "watching_seconds")


def label(checkout, window, model, seed, dataset, names):
    """Return recordings × measures."""
    with tempfile.TemporaryDirectory() as scratch:
        # This folder's benchmarks, with the checkout's casr_studio.
        Path(scratch, "benchmarks").symlink_to(ROOT / "benchmarks")
        variables = {"PYTHONPATH": str(checkout), "CASR_DATA_DIR": scratch}
        variables["QT_QPA_PLATFORM"] = os.environ.get("QT_QPA_PLATFORM", "offscreen")
        variables["QT_LOGGING_RULES"] = "default.warning=false"
        command = ["-m", "benchmarks.effort.one_way", window, model, str(seed), dataset, *names]
        done = subprocess.run(
            [sys.executable, *command],
            cwd=scratch,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            check=True,
        )
    rows = map(json.loads, done.stdout.splitlines())
    return np.array([[row[measure] for measure in MEASURES] for row in rows])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    ways = {
        "No model": (ROOT, "exact", "plain"),
        "With the model": (ROOT, "exact", "model"),
        "No model, late keys allowed for": (ROOT, "today", "plain"),
        "With the model, late keys allowed for": (ROOT, "today", "model"),
    }
    if options.release:
        release = options.release.resolve()
        ways["0.1.0, no model"] = (release, "release", "plain")
        ways["0.1.0"] = (release, "release", "model")
    for dataset in map(Path.resolve, options.datasets):
        every = sorted(path.stem for path in (dataset / "groundTruth").iterdir())
        names = [every[i] for i in np.linspace(0, len(every) - 1, RECORDINGS).round().astype(int)]
        print(f"| {dataset.name} | Keys and clicks | From video {FROM_VIDEO} on | By hand ", end="")
        print("| Played, s | Watching, s | Keys and clicks by video |")
        for title, way in ways.items():
            cost = label(*way, options.seed, dataset, names)
            actions, placed, played, watching = cost.sum(0)
            cells = (actions, cost[FROM_VIDEO - 1 :, 0].sum(), placed, played, watching)
            each = " ".join(f"{own:.0f}" for own in cost[:, 0])
            print(f"| {title} | {' | '.join(f'{c:,.0f}' for c in cells)} | {each} |", flush=True)


if __name__ == "__main__":
    main()
