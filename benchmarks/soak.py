"""An hour of scripted editing, playing and training in the demo, watching for growth.

xvfb-run -s "-screen 0 1920x1080x24" python -m benchmarks.soak [MINUTES]
"""

import os
import random
import sys
import tempfile
import time

import psutil

KEYS = (
    *("1", "2", "3", "S", "M", "Del", ",", ".", "A", "U", "Z", "Return", "Ctrl+Z", "Ctrl+Y"),
    *("Left", "Right", "Up", "Down", "Shift+Right", "Shift+Left", "D", "F", "=", "-", "Ctrl+0"),
    *("Space", "K", "K", "J", "Ctrl+Right", "PgUp", "PgDown", "T", "Esc", "Ctrl+E", "Esc"),
)
SECONDS_BETWEEN_TRAININGS = 300


def usage(process):
    return (
        f"{process.memory_info().rss / 2**20:.0f} MB, {process.num_threads()}, {process.num_fds()}"
    )


def main(minutes):
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtGui import QKeySequence
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from casr_studio.gui.app.window import Window

    application = QApplication([])
    window = Window()
    window.show()

    def wait(milliseconds):
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()

    def press(key):
        top = application.activeModalWidget() or window
        top.activateWindow()
        wait(200)
        combination = QKeySequence(key)[0]
        QTest.keyClick(top, combination.key(), combination.keyboardModifiers())

    def settle():
        while not window.idle:
            wait(200)

    window.controllers.modeller.open_demo()
    settle()
    print("| Minute | Keys | Window: memory, threads, files | Helper |\n|---|---|---|---|")
    chance, start, presses = random.Random(0), time.monotonic(), 0
    for turn in range(1, 60 * minutes // SECONDS_BETWEEN_TRAININGS + 1):
        press("Ctrl+R")
        while time.monotonic() < start + turn * SECONDS_BETWEEN_TRAININGS:
            press(chance.choice(KEYS))
            presses += 1
            if application.activeModalWidget():
                press("Esc")
        # Measured on one frame of one video, since the player's cache differs from place to place.
        for name in ("salad_2", "salad_1"):
            window.session.show_recording(name)
            window.player.seek(0)
        settle()
        wait(16_000)  # Until the window has next handed freed memory back.
        helper = max(psutil.Process().children(), key=lambda child: child.memory_info().rss)
        minute = turn * SECONDS_BETWEEN_TRAININGS // 60
        print(
            f"| {minute} | {presses:,} | {usage(psutil.Process())} | {usage(helper)} |", flush=True
        )
    print(f"\nProblems shown: {window.notices.problems}")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CASR_DATA_DIR"] = folder
        main(int(sys.argv[1]) if sys.argv[1:] else 60)
