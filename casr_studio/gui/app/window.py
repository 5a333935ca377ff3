"""The main window. It assembles the menus and panels around one set of controllers."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QShowEvent
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from casr_studio.core.files import data_folder
from casr_studio.core.threads import make_parsing_thread_safe
from casr_studio.gui.actions.keys_dialog import KeysDialog
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.actions.table import Needs
from casr_studio.gui.app.crashes import ErrorHook
from casr_studio.gui.app.guide import guide
from casr_studio.gui.app.memory import Tidier
from casr_studio.gui.app.status import StatusBar
from casr_studio.gui.app.toolbar import ToolBar
from casr_studio.gui.app.workbench import Workbench
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.dialogs.asking import ask_choice, confirm
from casr_studio.gui.dialogs.tutorial import show_tutorial
from casr_studio.gui.gallery.page import GalleryPage
from casr_studio.gui.panels.notices import Notices
from casr_studio.gui.panels.welcome import Welcome
from casr_studio.gui.theme import ICON_FILE, THEMES, apply_theme, system_theme, theme
from casr_studio.gui.widgets import menu_text


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(str(ICON_FILE)))
        make_parsing_thread_safe()
        self.settings = QSettings(str(data_folder() / "settings.ini"), QSettings.Format.IniFormat)
        chosen = self.settings.value("theme")
        apply_theme(str(chosen) if chosen in THEMES else system_theme())
        c = self.controllers = Controllers(self, self.settings)
        self.session, self.player = c.session, c.player
        self.commands = Actions(self.menuBar(), c, self.settings)
        self.notices, self.welcome = Notices(), Welcome(self.commands)
        self.bench, self.tools = Workbench(c, self.commands, self.settings), ToolBar(self.commands)
        self.gallery = GalleryPage(c, self.commands)
        self.status = StatusBar(
            c.worker, [c.transfers.incoming, c.transfers.outgoing], self.notices
        )
        self._tidier = Tidier(self, c.player, c.chores)
        self._arrange()
        self._connect()
        self._errors = ErrorHook(self.notices)
        self.commands.restore_switches()
        self._show_state()
        self._show_recent()

    @property
    def idle(self) -> bool:
        """Whether every job has ended, and what is on screen is up to date."""
        return self.controllers.idle and self.bench.idle and self.gallery.idle

    def _arrange(self) -> None:
        self.addToolBar(self.tools)
        self.setStatusBar(self.status)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.bench)
        self._pages.addWidget(self.gallery)
        centre = QWidget()
        self.setCentralWidget(centre)
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(6, 2, 6, 0)
        layout.setSpacing(4)
        layout.addWidget(self._pages, 1)
        layout.addWidget(self.notices)
        # The title bar and frame come on top of the size.
        self.resize(QSize(1440, 900).boundedTo(self.screen().availableSize() - QSize(8, 40)))
        if self.settings.contains("layout/window"):
            self.restoreGeometry(self.settings.value("layout/window"))
        self._recent = QMenu("Recent projects", self)
        self.commands.menus["File"].insertMenu(self.commands["save_as"], self._recent)

    def _connect(self) -> None:
        c, session, view = self.controllers, self.session, self.controllers.view
        session.recordings_changed.connect(self._show_state)
        session.media_changed.connect(self._show_state)
        for signal in (
            *(session.tracks_changed, c.gallery.switched, c.watching.changed),
            *(c.player.speed_changed, view.set_focus_layout, c.editor.lateness.changed),
        ):
            signal.connect(self._show_guide)
        session.notices_outdated.connect(self.notices.clear)
        session.hinted.connect(self.status.hint)
        session.told.connect(self.notices.tell)
        c.gallery.switched.connect(self._show_state)
        c.opener.recent_changed.connect(self._show_recent)
        self.welcome.project_chosen.connect(c.opener.open)
        view.quit.connect(self._ask_to_quit)
        view.switch_theme.connect(self._switch_theme)
        view.toggle_full_screen.connect(self._toggle_full_screen)
        view.set_focus_layout.connect(lambda on: self.tools.setVisible(not on))
        view.show_keys.connect(lambda: KeysDialog(self, self.commands, session).open())
        view.show_tutorial.connect(partial(show_tutorial, self))

    def _switch_theme(self) -> None:
        name = "light" if theme() is THEMES["dark"] else "dark"
        self.settings.setValue("theme", name)
        apply_theme(name)
        self._paint_icons()
        self.session.labels_changed.emit()

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _show_state(self) -> None:
        project, recording = self.session.project, self.session.recording
        names = [part.name for part in (recording, project) if part is not None]
        self.setWindowTitle(" – ".join([*names, "CASR Studio"]))
        page: QWidget = self.bench
        has = Needs.TIMELINE
        if recording is None:
            page, has = self.welcome, Needs(project is not None)
        elif self.controllers.gallery.is_open:
            page, has = self.gallery, Needs.RECORDING
        self.commands.allow(has)
        self.tools.badge.setVisible(bool(project and project.setting("synthetic")))
        if self._pages.currentWidget() is not page:
            self._pages.setCurrentWidget(page)
            (self.gallery if page is self.gallery else self.bench.timeline.lanes).setFocus()
        if project and not self.status.device.text():
            self.status.find_device()

    def _show_guide(self) -> None:
        self.status.guide.setText(guide(self.controllers, self.commands))

    def _show_recent(self) -> None:
        opener = self.controllers.opener
        folders = opener.recent()
        self.welcome.show_recent(folders)
        self._recent.clear()
        self._recent.setEnabled(bool(folders))
        for folder in folders:
            self._recent.addAction(menu_text(str(folder)), partial(opener.open, folder))

    def _paint_icons(self) -> None:
        self.commands.paint_icons()
        self.bench.viewer.show_speed()

    def _ask_to_quit(self) -> None:
        c = self.controllers

        def leave_the_review(choice: str) -> None:
            if choice == "accept":
                c.editor.accept_to_playhead()
            c.review.stop()
            QTimer.singleShot(0, self, self._ask_to_quit)

        if c.review.unaccepted():
            c.player.pause()
            choices = {"accept": "Accept them, and quit", "leave": "Leave them unreviewed"}
            ask_choice(self, "Quit", c.review.unaccepted(), choices, leave_the_review)
            return
        if not c.modeller.is_training:
            self.close()
            return
        text = (
            "A training is under way. Your labels are saved, and the training can resume when "
            "you open this project again."
        )
        confirm(self, text, "Quit", lambda: QTimer.singleShot(0, self, self.close))

    def showEvent(self, event: QShowEvent) -> None:
        # The icon fonts take a moment to load, which the first picture need not wait for.
        QTimer.singleShot(1, self, self._paint_icons)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Never a move, after which the file manager would delete the user's files.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        self.controllers.transfers.take(paths)

    def closeEvent(self, event: QCloseEvent) -> None:
        c = self.controllers
        if event.spontaneous() and (c.modeller.is_training or c.review.unaccepted()):
            event.ignore()
            self._ask_to_quit()
            return
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.settings.setValue("layout/window", self.saveGeometry())
        # Each part ends its threads even if one before it fails, or quitting would abort.
        with ExitStack() as parts:
            for part in (self._tidier, self._errors, self.controllers, self.bench, self.gallery):
                parts.callback(part.shutdown)
        self.settings.sync()
