"""The main window. It assembles the panels, and connects them to one session."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QShowEvent
from PySide6.QtWidgets import (
    QDialog,
    QMainWindow,
    QMenu,
    QSizePolicy,
    QSplitter,
    QStackedWidget,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from casr_studio.core.files import data_folder
from casr_studio.core.threads import make_parsing_thread_safe
from casr_studio.gui.actions.handlers import handlers
from casr_studio.gui.actions.table import ENTRIES, Actions, Needs
from casr_studio.gui.app.crashes import ErrorHook
from casr_studio.gui.app.memory import tidy_regularly
from casr_studio.gui.app.status import StatusBar
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.models import Modeller
from casr_studio.gui.controllers.navigation import Navigator
from casr_studio.gui.controllers.opening import Opener
from casr_studio.gui.controllers.transfers import Transfers
from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.jobs.worker import Worker
from casr_studio.gui.panels.curves import CurvesPanel
from casr_studio.gui.panels.heat import HeatPanel
from casr_studio.gui.panels.history import HistoryPanel
from casr_studio.gui.panels.labels import LabelsPanel
from casr_studio.gui.panels.notices import Notices
from casr_studio.gui.panels.recordings import RecordingsPanel
from casr_studio.gui.panels.review import ReviewPanel
from casr_studio.gui.panels.scores import ScoresPanel
from casr_studio.gui.panels.segments import SegmentsPanel
from casr_studio.gui.panels.viewer import Viewer
from casr_studio.gui.panels.welcome import Welcome
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.theme import ICON_FILE, THEMES, apply_theme, system_theme, theme
from casr_studio.gui.timeline.panel import Timeline
from casr_studio.gui.widgets import menu_text, text_label

_TOOLS = (
    "add_files",
    "export",
    "",
    "undo",
    "redo",
    "",
    "train",
    "train_with",
    "predict",
    "figures",
)
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(str(ICON_FILE)))
        make_parsing_thread_safe()
        self.settings = QSettings(str(data_folder() / "settings.ini"), QSettings.Format.IniFormat)
        chosen = self.settings.value("theme")
        apply_theme(str(chosen) if chosen in THEMES else system_theme())
        self.session, self.player, self.worker = Session(self), Player(self), Worker(self)
        self.commands = Actions(self, self.settings)
        self.editor = Editor(self.session, self.player)
        self.navigator = Navigator(self.session, self.player)
        self._playing: tuple[object, ...] = ()
        self._frames_left_at: dict[tuple[object, ...], int] = {}
        self.session.media_changed.connect(self._open_media)
        self._make_panels()
        self._chores = FileJobs(self)
        tidy_regularly(self, self.player, self._chores)
        self.opener = Opener(
            self, self.session, self.player, self.timeline.view, self._chores, self.settings
        )
        self.transfers = Transfers(self, self.session, self.opener, self.notices, self.settings)
        self.modeller = Modeller(self, self.session, self.worker, self.opener, self.notices)
        errands = [self.transfers.incoming, self.transfers.outgoing]
        self.status = StatusBar(self.worker, errands, self.notices)
        self.setStatusBar(self.status)
        self._make_toolbar()
        self._arrange()
        self._connect()
        self._errors = ErrorHook(self.notices)
        self._show_state()
        self._show_recent()

    @property
    def idle(self) -> bool:
        """Whether every job has ended, and what is on screen is up to date."""
        parts = (
            self.session,
            self.transfers.incoming,
            self.transfers.outgoing,
            self.heat,
            self.scores,
        )
        return not self.worker.jobs and all(part.idle for part in parts)

    def switch_theme(self) -> None:
        name = "light" if theme() is THEMES["dark"] else "dark"
        self.settings.setValue("theme", name)
        apply_theme(name)
        self._paint_icons()
        self.session.labels_changed.emit()

    def _make_panels(self) -> None:
        session, player, navigator = self.session, self.player, self.navigator
        self.notices = Notices()
        self.welcome = Welcome(self.commands)
        self.recordings = RecordingsPanel(session)
        self.labels = LabelsPanel(session, self.editor, self.commands)
        self.viewer = Viewer(session, player, self.editor, navigator, self.commands)
        self.timeline = Timeline(session, player, self.editor, navigator, self.commands)
        self.heat, self.scores = HeatPanel(session, player), ScoresPanel(session)
        self.segments, self.review = (
            SegmentsPanel(session, navigator),
            ReviewPanel(session, navigator),
        )
        self.history, self.curves = HistoryPanel(session, navigator), CurvesPanel()
        self.side = _tabs(
            Heatmaps=self.heat, Segments=self.segments, Review=self.review, History=self.history
        )
        self.results = _tabs(Scores=self.scores, Training=self.curves)

    def _make_toolbar(self) -> None:
        bar = self.addToolBar("Tools")
        bar.setMovable(False)
        bar.setIconSize(QSize(17, 17))
        bar.toggleViewAction().setVisible(False)
        for name in _TOOLS:
            if not name:
                bar.addSeparator()
                continue
            bar.addAction(self.commands[name])
            button = bar.widgetForAction(self.commands[name])
            if isinstance(button, QToolButton) and ENTRIES[name].short:
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
                button.setObjectName("primary" if name == "train" else "")
        space = QWidget()
        space.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(space)
        self.badge = bar.addWidget(
            text_label("Synthetic demo: drawn videos, real training", "badge")
        )
        bar.addActions([self.commands["theme"], self.commands["keys"]])

    def _arrange(self) -> None:
        left = _splitter(_DOWN, {self.recordings: (240, 1), self.labels: (210, 1)})
        right = _splitter(_DOWN, {self.side: (305, 1), self.results: (145, 0)})
        top = _splitter(_ACROSS, {left: (215, 0), self.viewer: (720, 3), right: (415, 1)})
        whole = _splitter(_DOWN, {top: (420, 4), self.timeline: (238, 1)})
        self._splitters = {"left": left, "right": right, "top": top, "whole": whole}
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(whole)
        centre = QWidget()
        self.setCentralWidget(centre)
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(6, 2, 6, 0)
        layout.setSpacing(0)
        self.notices.float_over(centre)
        layout.addWidget(self._pages, 1)
        # The title bar and frame come on top of the size.
        self.resize(QSize(1440, 900).boundedTo(self.screen().availableSize() - QSize(8, 40)))
        if self.settings.contains("layout/window"):
            self.restoreGeometry(self.settings.value("layout/window"))
        for name, splitter in self._splitters.items():
            if self.settings.contains(f"layout/{name}"):
                splitter.restoreState(self.settings.value(f"layout/{name}"))
        self._recent = QMenu("Recent projects", self)
        self.commands.menus["File"].insertMenu(self.commands["save_as"], self._recent)

    def _connect(self) -> None:
        session, modeller = self.session, self.modeller
        self.commands.bind(handlers(self))
        self.commands.bind_switch("no_captions", self.viewer.hide_captions)
        self.commands.bind_switch("mute", self.player.set_muted)
        self.commands.bind_switch("auto_retrain", partial(setattr, modeller, "retrains_by_itself"))
        session.recordings_changed.connect(self._show_state)
        session.media_changed.connect(self._show_state)
        session.project_changed.connect(self.notices.clear)
        session.hinted.connect(self.status.hint)
        session.told.connect(self.notices.tell)
        self.segments.menu_requested.connect(self.timeline.show_menu)
        self.segments.note_requested.connect(self.commands["note"].trigger)
        session.failed.connect(self.notices.complain)
        self.player.failed.connect(self._offer_relinking)
        self.opener.recent_changed.connect(self._show_recent)
        self.welcome.project_chosen.connect(self.opener.open)
        self.recordings.chosen.connect(self.timeline.lanes.setFocus)
        self.timeline.lanes.boundary_shown.connect(self.viewer.video.show_boundary)
        self.transfers.imported.connect(modeller.after_import)
        self.worker.progressed.connect(self.curves.report)
        modeller.training_began.connect(self.curves.clear)
        modeller.training_began.connect(lambda: self.results.setCurrentWidget(self.curves))
        modeller.demo_ready.connect(self._pose_demo)
        modeller.trained.connect(lambda: self.results.setCurrentWidget(self.scores))

    def _pose_demo(self) -> None:
        """Open in the middle of an action, with the CASR model's features in the heatmap."""
        shown = self.editor.shown
        longest = shown[int((shown.stops - shown.starts).argmax())]
        self.navigator.go((longest.start + longest.stop) // 2)
        self.heat.heatmaps.show_view("similarity", "CASR")

    def _open_media(self) -> None:
        """Reopen the video only when it is another, and not when features arrive beside it."""
        session, media = self.session, self.session.media
        folder = session.project and session.folder
        recording = (folder, session.recording and session.recording.id)
        playing = (recording, media.video, session.frames, media.timebase.times is None)
        if playing != self._playing:
            if self._playing:
                self._frames_left_at[self._playing] = self.player.frame
            self._playing = playing
            self.player.open(media.video, media.timebase)
            self.timeline.ruler.thumbnails.open(media.video, media.timebase)
            self.timeline.view.set_frames(session.frames)
            self._place_heatmaps(on_stage=bool(session.frames) and media.video is None)
            self.player.seek(self._frames_left_at.get(playing, 0))

    def _place_heatmaps(self, on_stage: bool) -> None:
        """Without a video, the heatmaps get its room."""
        if on_stage and self.side.indexOf(self.heat) == 0:
            self.side.removeTab(0)
            self.viewer.stand_in(self.heat)
        elif not on_stage and self.side.indexOf(self.heat) < 0:
            self.viewer.stand_in(None)
            self.side.setCurrentIndex(self.side.insertTab(0, self.heat, "Heatmaps"))

    def _offer_relinking(self, text: str) -> None:
        offer = ("Find moved files…", self.transfers.ask_to_relink)
        self.notices.tell([text], offer, problem=True)

    def _show_state(self) -> None:
        project, recording = self.session.project, self.session.recording
        names = [part.name for part in (recording, project) if part]
        self.setWindowTitle(" – ".join([*names, "CASR Studio"]))
        self.commands.allow(Needs.RECORDING if recording else Needs(project is not None))
        self.badge.setVisible(bool(project and project.setting("synthetic")))
        if self._pages.currentIndex() != (recording is not None):
            self._pages.setCurrentIndex(recording is not None)
            self.timeline.lanes.setFocus()
        if project and not self.status.device.text():
            self.status.find_device()

    def _show_recent(self) -> None:
        folders = self.opener.recent()
        self.welcome.show_recent(folders)
        self._recent.clear()
        self._recent.setEnabled(bool(folders))
        for folder in folders:
            self._recent.addAction(menu_text(str(folder)), partial(self.opener.open, folder))

    def _paint_icons(self) -> None:
        self.commands.paint_icons()
        self.viewer.show_speed()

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
        urls = event.mimeData().urls()
        self.transfers.take([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.opener.remember_position()
        self.settings.setValue("layout/window", self.saveGeometry())
        if self.session.recording:
            for name, splitter in self._splitters.items():
                self.settings.setValue(f"layout/{name}", splitter.saveState())
        self.settings.sync()
        self.modeller.retraining_delay.stop()
        for part in (
            *(self.worker, self.transfers, self._chores, self.navigator, self.heat, self.scores),
            *(self.timeline.ruler.thumbnails, self.player, self.session),
        ):
            part.shutdown()
        self._errors.shutdown()


def _tabs(**panels: QWidget) -> QTabWidget:
    tabs = QTabWidget()
    tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for title, panel in panels.items():
        tabs.addTab(panel, title)
    return tabs


def _splitter(direction: Qt.Orientation, parts: dict[QWidget, tuple[int, int]]) -> QSplitter:
    """Each part comes with its size in a 1366 × 768 window, and its share of any more room."""
    splitter = QSplitter(direction, handleWidth=6)
    for index, (widget, (_, share)) in enumerate(parts.items()):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, share)
    splitter.setSizes([size for size, _ in parts.values()])
    return splitter
