"""The window at scale: launching, opening, editing, and surviving kills.

    xvfb-run -s "-screen 0 1920x1080x24" python -m benchmarks.window

An edit is timed from a real key press until the store has it, the scores are counted again and
the window has been painted.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from casr_studio import Project
from casr_studio.core import edits
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Origin, Role, Track
from casr_studio.gui.app.window import Window
from casr_studio.project import track_list
from casr_studio.project.media import Media
from casr_studio.project.places import place_of

NAMES = [f"action {number}" for number in range(9)]
SHOW = """
from PySide6.QtWidgets import QApplication, QMainWindow
from PySide6.QtTest import QTest
application = QApplication([])
{}
window.show()
QTest.qWaitForWindowExposed(window)
QTest.qWait(2)
application.processEvents()
print(flush=True)
window.close()
"""
PAINTER = """
import sys, casr_studio
recording = casr_studio.Project.open(sys.argv[1])["clip 0"]
for frame in range(int(sys.argv[2]), len(recording), 2):
    recording.paint(frame, frame + 1, "kept")
    print(frame, flush=True)
"""


def random_labels(frames, segments, seed):
    chance = np.random.default_rng(seed)
    edges = np.r_[0, np.sort(chance.choice(frames - 1, segments - 1, replace=False)) + 1, frames]
    classes = np.cumsum(chance.integers(1, len(NAMES), segments)) % len(NAMES)
    return Segmentation.from_classes(np.repeat(classes, np.diff(edges)), NAMES)


def make_project(folder, recordings, frames, segments):
    """Give each recording a truth and two predictions, and the first a full corrections track."""
    roles = {"Truth": Role.TRUTH, "Backbone": Role.PREDICTION, "CASR": Role.PREDICTION}
    with Project.create(folder) as project, project.transaction():
        project.labels.ids(NAMES)
        for number in range(recordings):
            recording = project.new_recording(f"clip {number}", Media(Timebase.uniform(frames, 30)))
            for seed, (name, role) in enumerate(roles.items()):
                track = Track(name, random_labels(frames, segments, seed), role=role)
                track_list.add_imported(
                    recording, replace(track, origin=Origin(place_of(Path(name), folder))), folder
                )
        track_list.start_from(project["clip 0"], "CASR")
        whole = edits.mask(frames, 0, frames)
        project["clip 0"].edit("Accept", lambda own: own.after(edits.accept(own.shown, whole)))
    return folder


def launch_seconds(making):
    start = time.perf_counter()
    command = [sys.executable, "-c", SHOW.format(making)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        return time.perf_counter() - start


def open_seconds(window, folder):
    start = time.perf_counter()
    window.controllers.opener.open(folder)
    QApplication.processEvents()
    window.repaint()
    return time.perf_counter() - start


def key_milliseconds(window, keys, presses=150):
    chance, times = random.Random(0), []
    for _ in range(presses):
        window.player.seek(chance.randrange(window.session.frames))
        QTest.qWait(100)
        start = time.perf_counter()
        QTest.keyClick(window.bench.timeline.lanes, *chance.choice(keys))
        QApplication.processEvents()
        times.append(1000 * (time.perf_counter() - start))
    return "median {:.1f} ms, p95 {:.1f} ms".format(*np.percentile(times, [50, 95]))


def edits_lost_to_kills(folder, kills):
    chance, acknowledged = random.Random(0), []
    for turn in range(kills):
        command = [sys.executable, "-c", PAINTER, folder, str(200 * turn)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            acknowledged.append(int(process.stdout.readline()))
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
            acknowledged += map(int, process.stdout)
    with Project.open(folder) as project:
        labels = project["clip 0"].labels()
    return f"{sum(labels[frame] != 'kept' for frame in acknowledged)} of {len(acknowledged):,} lost"


def row(measure, result):
    print(f"| {measure} | {result} |", flush=True)


def main(scratch):
    os.environ["CASR_DATA_DIR"] = str(scratch / "data")
    row("Measure", "Result |\n|---|---")
    makings = (
        "from casr_studio.gui.app.window import Window; window = Window()",
        "window = QMainWindow()",
    )
    ours, bare = np.median([list(map(launch_seconds, makings)) for _ in range(7)], axis=0)
    row("Launch to a usable window", f"{ours:.2f} s; a bare PySide6 window takes {bare:.2f} s")

    application = QApplication([])
    sys.setswitchinterval(0.001)
    window = Window()
    window.show()
    QTest.qWaitForWindowExposed(window)
    for recordings in (2000, 20_000)[: 1 + ("--large" in sys.argv)]:
        folder = make_project(scratch / f"{recordings}.casr", recordings, 3000, 30)
        row(f"Open {recordings:,} recordings", f"{open_seconds(window, folder):.2f} s")
    label_keys = [(Qt.Key(Qt.Key.Key_1 + index),) for index in range(9)]
    undo = [(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)]
    for frames, segments in ((6000, 50), (60_000, 500), (600_000, 5000)):
        window.controllers.opener.open(
            make_project(scratch / f"{frames} frames.casr", 1, frames, segments)
        )
        window.activateWindow()
        QTest.qWait(1500)
        size = f"{frames:,} frames, {segments:,} segments"
        row(f"Edit: {size}", key_milliseconds(window, label_keys))
        assert window.session.project.count_steps() > 100
        row(f"Undo: {size}", key_milliseconds(window, undo, 60))
    window.close()
    application.quit()
    folder = make_project(scratch / "kills.casr", 1, 30_000, 100)
    row("100 kills during edits", edits_lost_to_kills(folder, 100))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        main(Path(folder))
