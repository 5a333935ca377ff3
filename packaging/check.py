"""Try an installation as a user would, in a scratch folder and with nothing else on the path.

Example: python packaging/check.py dist/casr-studio build/check
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

_KEPT = ("DISPLAY", "XAUTHORITY", "LANG", "SYSTEMROOT", "TEMP", "TMP", "USERNAME")
_MOST_SECONDS = 900
_DEMO = "data/projects/Demo.casr"
_VIDEO = f"{_DEMO}/videos/salad_6.mp4"

# Each command, and any file that it must leave.
_STEPS = (
    ("casr-studio --demo --screenshot demo.png", "demo.png"),
    (f"casr export {_DEMO} --track Truth --out truth", "truth/salad_6.txt"),
    (f"casr train {_DEMO} --backbone asrf --epochs 2 --out run", "run"),
    (f"casr predict run {_VIDEO} --out predicted", "predicted/salad_6.txt"),
    ("casr evaluate predicted/salad_6.txt truth/salad_6.txt", ""),
    (f"casr convert truth/salad_6.txt labels.xlsx --video {_VIDEO}", "labels.xlsx"),
    (f"casr convert labels.xlsx labels.eaf --video {_VIDEO}", "labels.eaf"),
    (f"casr compare {_DEMO} --seeds 2 --epochs 1 --out tables", "tables/*.tex"),
    (f"casr plot {_DEMO} --format svg --out figures", "figures/*.svg"),
    (f"casr plot {_DEMO} --figure timelines --format pdf --out figures", "figures/*.pdf"),
    (f"casr export {_DEMO} salad_6 --format video --out films", "films/*.mp4"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder with casr and casr-studio")
    parser.add_argument("scratch", type=Path, help="a new folder, for the demo and all results")
    arguments = parser.parse_args()
    programs, scratch = arguments.programs.resolve(), arguments.scratch.resolve()
    if scratch.exists():
        parser.error(f"{scratch} exists. Delete it, or name a new folder.")
    scratch.mkdir(parents=True)
    environment = {name: os.environ[name] for name in _KEPT if name in os.environ} | {
        "PATH": str(programs),
        "HOME": str(scratch),
        "USERPROFILE": str(scratch),
        "CASR_DATA_DIR": str(scratch / "data"),
        "CASR_CACHE_DIR": str(scratch / "cache"),
        "OMP_NUM_THREADS": "1",
    }
    for line, result in _STEPS:
        print(f"$ {line}", flush=True)
        name, *words = line.split()
        program = shutil.which(name, path=programs) or sys.exit(f"error: {programs} lacks {name}.")
        done = subprocess.run(
            [program, *words], cwd=scratch, env=environment, timeout=_MOST_SECONDS, check=False
        )
        if done.returncode:
            sys.exit(f"error: the command ended with status {done.returncode}.")
        if result and not any(scratch.glob(result)):
            sys.exit(f"error: the command left no {result}.")
    print(f"All {len(_STEPS)} commands worked. The window's picture is {scratch / 'demo.png'}.")


if __name__ == "__main__":
    main()
