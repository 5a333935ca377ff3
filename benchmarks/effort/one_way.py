"""Label some recordings in one way, with whichever casr_studio is on the path, and print JSON."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

SPARE_KEYS = "QWYB"


def main():
    from PySide6.QtWidgets import QApplication

    from benchmarks.effort.first_release import FirstRelease
    from benchmarks.effort.hands import Hands
    from benchmarks.effort.today import ExactKeys, Today

    window, model, seed, folder, *names = sys.argv[1:]
    kind = {"release": FirstRelease, "today": Today, "exact": ExactKeys}[window]
    folder = Path(folder)
    application = QApplication([])
    hands = Hands(kind.window())
    annotator = kind(hands, int(seed), model == "model")
    truths = [(folder / "groundTruth" / f"{name}.txt").read_text().split() for name in names]
    files = [path for part in ("videos", "features") for path in (folder / part).iterdir()]
    hands.drop(path for path in files if path.stem in names)
    labels = hands.session.project.labels
    labels.ids(kind.labels_among(sorted({label for truth in truths for label in truth})))
    for label, key in zip([own for own in labels if not own.key], SPARE_KEYS, strict=False):
        labels.set_key(label.name, key)
    hands.session.reload()
    hands.session.show_recording(names[0])
    try:
        for number, (name, truth) in enumerate(zip(names, truths, strict=True)):
            assert hands.session.recording.name == name
            effort = annotator.label(np.array(truth, object), number)
            print(json.dumps(asdict(effort)), flush=True)
    finally:
        hands.window.close()
        application.processEvents()


if __name__ == "__main__":
    main()
