"""How long a review's actions take in a real window, while the video plays and a model trains.

    xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.review knots

The dataset has videos/, features/ and groundTruth/. An action is timed from the real key or
click until it is on disk and the window has been painted.
"""

import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from casr_studio import Project
from casr_studio.gui.app.window import Window
from casr_studio.workflows.train import train_project

LABELLED, REVIEWED, ROUNDS_EACH = 6, 12, 5
KEYS = {
    "A label's key": "2",
    "Move a boundary to a marked place": "Shift+Z",
    "End the action": "E",
    "Accept what has played": "Return",
    "Take another label": "Z",
    "Undo": "Ctrl+Z",
}


def make_project(folder, dataset):
    names = sorted(path.stem for path in (dataset / "groundTruth").iterdir())
    with Project.create(folder) as project:
        for number, name in enumerate(names[: LABELLED + REVIEWED + 1]):
            parts = ("videos", "features", "groundTruth")[: 2 + (number < LABELLED)]
            for part in parts:
                project.add(next(p for p in (dataset / part).iterdir() if p.stem == name))
    train_project(folder, {})
    return names[LABELLED]


def pass_time(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def main(scratch, dataset):
    os.environ["CASR_DATA_DIR"] = str(scratch)
    first = make_project(scratch / "review.casr", dataset)
    application = QApplication([])
    sys.setswitchinterval(0.001)
    window = Window()
    window.resize(1366, 768)
    window.show()
    QTest.qWaitForWindowExposed(window)
    window.activateWindow()
    controllers, strip = window.controllers, window.bench.timeline.strip
    controllers.opener.open(scratch / "review.casr")
    window.session.show_recording(first)
    controllers.modeller.train({"epochs": 100_000})
    while not window.bench.curves.curves:
        pass_time(0.2)
    times, chance = defaultdict(list), random.Random(0)

    def timed(title, act, *arguments):
        pass_time(chance.uniform(0.3, 0.6))
        start = time.perf_counter()
        act(*arguments)
        application.processEvents()
        times[title].append(1000 * (time.perf_counter() - start))

    def press(key):
        combination = QKeySequence(key)[0]
        QTest.keyClick(
            window.bench.timeline.lanes, combination.key(), combination.keyboardModifiers()
        )

    def click():
        where = strip.box_of(5).center().toPoint()
        QTest.mouseClick(strip, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier, where)

    press("Return")
    for _ in range(REVIEWED):
        recording = window.session.recording
        for _ in range(ROUNDS_EACH):
            timed("Click on the strip", click)
            for title, key in KEYS.items():
                timed(title, press, key)
        window.player.pause()
        controllers.editor.accept_all()
        window.player.seek(len(recording) - 1)
        timed("Finish, and open the next recording", press, "Return")
        assert recording.done
    assert controllers.modeller.is_training
    print("| Action | Times | Median, ms | p95, ms |\n|---|--:|--:|--:|")
    for title, own in times.items():
        print(
            "| {} | {} | {:.0f} | {:.0f} |".format(title, len(own), *np.percentile(own, [50, 95]))
        )
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        main(Path(folder), Path(sys.argv[1]))
