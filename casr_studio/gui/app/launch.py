"""The `casr-studio` command.

The helper process imports this module again, so Qt is imported only inside its functions.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from casr_studio.gui.app.window import Window

_SCREENSHOT_SIZE = (1440, 860)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="casr-studio",
        description="Label actions in video, frame by frame, with a model's help.",
        epilog="Example: casr-studio salad.mp4 salad.npy",
    )
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="anything that can be dropped on the window",
    )
    parser.add_argument(
        "--demo", action="store_true", help="draw synthetic videos and train on them"
    )
    parser.add_argument(
        "--screenshot",
        type=Path,
        metavar="FILE",
        help="wait for the jobs, save the window and exit",
    )
    return parser.parse_args()


def main() -> None:
    multiprocessing.freeze_support()
    arguments = _arguments()
    shown = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in shown):
        if arguments.screenshot is None:
            sys.exit("error: there is no display. Add --screenshot FILE to run without one.")
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        # That platform warns of each thing that only a window manager could do.
        os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
    # Every edit is already on disk, so Ctrl+C may simply end the program.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Background threads then hand the interpreter back to the window sooner.
    sys.setswitchinterval(0.001)

    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from casr_studio.gui.app.window import Window

    application = QApplication(["casr-studio"])
    application.setApplicationName("casr-studio")
    application.setDesktopFileName("casr-studio")
    window = Window()
    if arguments.screenshot:
        window.resize(*_SCREENSHOT_SIZE)
        _photograph_when_idle(window, arguments.screenshot)
    window.show()
    if arguments.demo:
        QTimer.singleShot(0, window, window.controllers.modeller.open_demo)
    if arguments.paths:
        take, review = window.controllers.transfers.take, not arguments.screenshot
        QTimer.singleShot(0, window, lambda: take(arguments.paths, review=review))
    sys.exit(application.exec())


def _photograph_when_idle(window: Window, path: Path) -> None:
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    calm = 0

    def look() -> None:
        nonlocal calm
        waiting = window.player.has_video and window.player.picture is None
        calm = calm + 1 if window.idle and not waiting else 0
        if calm < 6:
            return
        timer.stop()
        problems = window.notices.problems + window.controllers.transfers.open_questions
        if window.grab().save(str(path)):
            print(*_scores(window), f"Screenshot: {path.resolve()}", sep="\n")
        else:
            problems.append(f"{path} could not be written. Give a .png in a folder that exists.")
        for problem in problems:
            print(f"error: {problem}", file=sys.stderr)
        window.close()
        QApplication.exit(1 if problems else 0)

    timer = QTimer(window, interval=100)
    timer.timeout.connect(look)
    timer.start()


def _scores(window: Window) -> list[str]:
    from casr_studio.analysis.scores import SCORE_TITLES

    lines = []
    for lane in window.session.lanes:
        if lane.counts and lane.counts.frames:
            scores = lane.counts.scores()
            cells = (f"{title} {getattr(scores, key):.1f}" for key, title in SCORE_TITLES.items())
            lines.append(f"{lane.title:<12}{'  '.join(cells)}")
    return lines
