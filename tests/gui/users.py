"""Someone at the window, who has only real key, mouse and drop events."""

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication

from casr_studio.gui.app.window import Window
from casr_studio.gui.dialogs.importing import PlanDialog
from tests.timelines import drawn

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier


class User:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.launch()

    def launch(self):
        self.window = Window()
        self.session, self.player = self.window.session, self.window.player
        # Finding the device starts a helper process, which few tests need.
        self.window.status.device.setText("Device: not looked for")
        self.window.resize(1366, 768)
        self.window.show()
        self._activate()

    def quit(self):
        self.window.close()
        self.window.deleteLater()
        self.qtbot.wait(1)

    def _activate(self):
        """Stand in for the window manager, which gives the keyboard to the top window."""

        def active():
            (self.dialog or self.window).activateWindow()
            QApplication.processEvents()
            return QApplication.activeWindow() is (self.dialog or self.window)

        self.qtbot.waitUntil(active)
        return self.dialog or self.window

    @property
    def dialog(self):
        return QApplication.activeModalWidget()

    @property
    def shown(self):
        return drawn(self.session.corrections.shown)

    def wait(self):
        """Wait for every job, and for the window to catch up."""
        self.qtbot.waitUntil(lambda: self.window.idle, timeout=240_000)

    def drop(self, *paths, agree=True):
        """Drop files and, if their plan is shown, `agree` to it."""
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        offered = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
        enter = QDragEnterEvent(QPointF(600, 300), offered, data, LEFT, PLAIN)
        drop = QDropEvent(QPointF(600, 300), offered, data, LEFT, PLAIN)
        for event in (enter, drop):
            QApplication.sendEvent(self.window, event)
            assert event.isAccepted()
        assert drop.dropAction() == Qt.DropAction.CopyAction
        self.wait_for_files()
        if agree and isinstance(self.dialog, PlanDialog):
            self.press("Return")
            self.wait_for_files()

    def wait_for_files(self):
        transfers = self.window.controllers.transfers
        self.qtbot.waitUntil(
            lambda: transfers.incoming.idle and transfers.outgoing.idle, timeout=60_000
        )

    def press(self, keys):
        """Press keys, such as 'Right*5 I Ctrl+Z', on whatever has the focus."""
        for word in keys.split():
            key, _, times = word.partition("*")
            combination = QKeySequence(key)[0]
            for _ in range(int(times or 1)):
                top = self._activate()
                QTest.keyClick(
                    top.focusWidget() or top, combination.key(), combination.keyboardModifiers()
                )

    def type(self, text):
        """Replace the text of the focused field, and press Enter."""
        field = self._activate().focusWidget()
        self.press("Ctrl+A Backspace")
        QTest.keyClicks(field, text)
        self.press("Return")

    def go(self, frame):
        self.press("G")
        self.type(str(frame))

    def click(self, text):
        buttons = (self.dialog or self.window).findChildren(QAbstractButton)
        (button,) = [own for own in buttons if own.text() == text and own.isVisible()]
        QTest.mouseClick(button, LEFT)

    def click_row(self, view, row, column=0):
        box = view.visualRect(view.model().index(row, column))
        QTest.mouseClick(view.viewport(), LEFT, PLAIN, box.center())

    def right_click(self, widget, where):
        reason = QContextMenuEvent.Reason.Mouse
        QApplication.sendEvent(widget, QContextMenuEvent(reason, where, widget.mapToGlobal(where)))

    def right_click_row(self, view, row):
        self.click_row(view, row)
        self.right_click(view.viewport(), view.visualRect(view.model().index(row, 0)).center())

    def click_tab(self, tabs, title):
        index = [tabs.tabText(index) for index in range(tabs.count())].index(title)
        QTest.mouseClick(tabs.tabBar(), LEFT, PLAIN, tabs.tabBar().tabRect(index).center())

    def choose(self, menu, text):
        """Click an entry of a menu of the menu bar or, with None, of the open context menu."""
        menu = self.window.commands.menus[menu] if menu else QApplication.activePopupWidget()
        if not menu.isVisible():
            menu.popup(QPoint(50, 50))
        (action,) = [own for own in menu.actions() if own.text() == text]
        QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(action).center())

    def point(self, lane, frame):
        timeline = self.window.bench.timeline
        return QPoint(
            round(timeline.view.x_of(frame)), int(timeline.lanes.lane_area(lane).center().y())
        )

    def drag(self, lane, start, stop, release=True):
        lanes = self.window.bench.timeline.lanes
        QTest.mousePress(lanes, LEFT, PLAIN, self.point(lane, start))
        for frame in ((start + stop) / 2, stop):
            QTest.mouseMove(lanes, self.point(lane, frame))
        if release:
            QTest.mouseRelease(lanes, LEFT, PLAIN, self.point(lane, stop))

    def export(self, folder, key="frames", suggestions=False):
        self.press("Ctrl+E")
        self.dialog.suggestions.setCurrentIndex(suggestions)
        self.dialog.format.setCurrentIndex(self.dialog.format.findData(key))
        self.dialog.folder.line.setFocus()
        self.type(str(folder))
        self.wait_for_files()
