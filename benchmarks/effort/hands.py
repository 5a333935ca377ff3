"""Keys, clicks and time at a real window, all counted. It drives the first release's too."""

import time
from dataclasses import dataclass

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from casr_studio.gui.player import player as playing

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
TICK_SECONDS = 0.1


@dataclass
class Effort:
    actions: int = 0
    """Keys and clicks. A key with Shift or Ctrl is one, and so is a drag."""
    placed: int = 0
    """Boundaries put in place by hand."""
    played_seconds: float = 0.0
    """Of video, counted again where it is replayed."""
    watching_seconds: float = 0.0
    """What that playing takes at the speeds used."""


class Clock:
    """Stands in for the player's, so that an hour of video does not take an hour."""

    now = 0.0

    def perf_counter(self):
        return self.now


class Hands:
    def __init__(self, window):
        self.window, self.session, self.player = window, window.session, window.player
        self.effort = Effort()
        self.clock = playing.time = Clock()
        # The annotator knows the truth, so the pictures need not be decoded.
        open_video = self.player.open
        self.player.open = lambda _, timebase: open_video(None, timebase)
        window.resize(1366, 768)
        window.show()

    def drop(self, paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(self.window, event)
        self.wait_for_jobs()
        if QApplication.activeModalWidget():  # The plan of the import.
            self.press("Return")
            self.wait_for_jobs()

    def wait_for_jobs(self):
        QTest.qWait(20)
        _wait_until(lambda: self.window.idle)

    def press(self, key):
        top = QApplication.activeModalWidget() or self.window
        while QApplication.activeWindow() is not top:
            top.activateWindow()
            QApplication.processEvents()
        combination = QKeySequence(key)[0]
        QTest.keyClick(top.focusWidget() or top, combination.key(), combination.keyboardModifiers())
        self._count()

    def click(self, widget, point):
        QTest.mouseClick(widget, LEFT, PLAIN, point)
        self._count()

    def drag(self, widget, start, stop):
        """Shift is not held, so it may snap."""
        QTest.mousePress(widget, LEFT, PLAIN, start)
        QTest.mouseMove(widget, (start + stop) / 2)
        QTest.mouseMove(widget, stop)
        QTest.mouseRelease(widget, LEFT, PLAIN, stop)
        self._count()

    def watch(self, seconds=TICK_SECONDS):
        """Let time pass."""
        before, fps = self.player.frame, self.session.media.timebase.fps
        if self.player.speed:
            self.clock.now += seconds
            self.player._update()
            self.effort.watching_seconds += seconds
            self.effort.played_seconds += max(0, self.player.frame - before) / fps

    def _count(self):
        self.effort.actions += 1
        QApplication.processEvents()
        _wait_until(lambda: self.session.idle)


def _wait_until(condition):
    while not condition():
        time.sleep(0.005)  # QTest.qWait would keep Python's other threads from running.
        QApplication.processEvents()
