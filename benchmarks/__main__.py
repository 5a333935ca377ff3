"""Run every benchmark in turn, but for the hour-long soak.

    xvfb-run -s "-screen 0 1920x1080x24" python -m benchmarks [DATASET]

Training is timed only if a dataset is given.
"""

import subprocess
import sys

NEEDING_NO_DATA = (
    *("window", "video", "extraction", "interfaces", "heatmaps", "scores", "formats"),
    *("steps", "suggestions", "long_recordings", "grouping", "importing"),
)

if __name__ == "__main__":
    runs = [[name] for name in NEEDING_NO_DATA] + [["training", path] for path in sys.argv[1:]]
    for name, *arguments in runs:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
