"""The session and everything that acts on it, without any panel."""

from contextlib import ExitStack
from importlib import import_module
from importlib.metadata import version

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtWidgets import QWidget

from casr_studio.core.errors import InputError
from casr_studio.core.files import log_file
from casr_studio.gui.controllers.boundaries import BoundaryChooser
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.gallery import Gallery
from casr_studio.gui.controllers.models import Modeller
from casr_studio.gui.controllers.navigation import Navigator
from casr_studio.gui.controllers.opening import Opener
from casr_studio.gui.controllers.play_through import PlayThrough
from casr_studio.gui.controllers.prompts import Prompts
from casr_studio.gui.controllers.transfers import Transfers
from casr_studio.gui.controllers.undoing import Undoer
from casr_studio.gui.dialogs.asking import show_text
from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.jobs.worker import Worker
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.viewport import Viewport
from casr_studio.gui.state.watching import Watching


class ViewRequests(QObject):
    """What actions ask of whichever widgets show the session."""

    quit = Signal()
    switch_theme = Signal()
    set_focus_layout = Signal(bool)
    toggle_full_screen = Signal()
    adjust_picture = Signal()
    reset_picture = Signal()
    focus_timeline = Signal()
    flash_boundary = Signal(object)
    next_panel = Signal()
    search_recordings = Signal()
    step_recordings = Signal(int)
    show_keys = Signal()
    show_tutorial = Signal()


class Controllers(QObject):
    def __init__(self, parent: QWidget, settings: QSettings) -> None:
        """`parent` owns the dialogs. Any widget will do."""
        super().__init__(parent)
        self._parent = parent
        session = self.session = Session(self)
        player = self.player = Player(self)
        self.worker, self.chores = Worker(self), FileJobs(self)
        self.viewport, self.view = Viewport(self), ViewRequests(self)
        self._playing: tuple[object, ...] = ()
        self._frames_left_at: dict[tuple[object, ...], int] = {}
        session.media_changed.connect(self._open_media)
        self.watching = Watching(session, player)
        self.editor = Editor(session, player, self.watching)
        self.navigator = Navigator(session, player)
        self.prompts = Prompts(parent, session, player, self.editor)
        self.review = PlayThrough(
            parent, session, player, self.watching, self.editor, self.navigator, self.prompts
        )
        self.boundaries = BoundaryChooser(session, player, self.watching, self.editor)
        self.opener = Opener(parent, session, player, self.viewport, self.chores, settings)
        self.transfers = Transfers(parent, session, self.opener, settings)
        self.modeller = Modeller(parent, session, self.worker, self.opener)
        self.gallery = Gallery(parent, session, player, self.watching, self.editor)
        self.undoer = Undoer(session, player, self.editor, self.gallery)
        self.gallery.features_needed.connect(self._extract_features)
        self.transfers.imported.connect(self.modeller.after_import)
        self.review.finished.connect(self.modeller.keep_up)
        player.failed.connect(self._offer_relinking)
        self.watching.changed.connect(self._load_training)

    @property
    def idle(self) -> bool:
        parts = (self.session, self.transfers.incoming, self.transfers.outgoing, self.boundaries)
        return not self.worker.jobs and all(part.idle for part in (*parts, self.gallery))

    def shutdown(self) -> None:
        with ExitStack() as parts:
            for part in (
                *(self.session, self.player, self.boundaries, self.navigator),
                *(self.chores, self.transfers, self.worker, self.gallery),
            ):
                parts.callback(part.shutdown)
            self.player.pause()
            self.opener.remember_position()

    def escape(self) -> None:
        """Clear the marks, else leave the review, else dismiss the notices."""
        if self.editor.marked() is not None:
            self.session.set_marks(None, None)
        elif self.watching.active:
            self.review.stop()
        else:
            self.session.notices_outdated.emit()
        self.view.focus_timeline.emit()

    def zoom(self, factor: float) -> None:
        self.viewport.reveal(self.player.frame)
        self.viewport.zoom(factor, self.player.frame + 0.5)

    def show_everything(self) -> None:
        self.viewport.show(0, self.session.frames)
        self.view.reset_picture.emit()

    def save_as(self) -> None:
        if not self.transfers.incoming.idle or any(not job.quiet for job in self.worker.jobs):
            raise InputError("A job is still writing to this project. Wait for it, or cancel it.")
        self.opener.ask_to_copy()

    def say_where_saved(self) -> None:
        text = f"Every edit is saved at once, in {self.session.folder}."
        self.session.tell([text], ("Save as…", self.save_as))

    def show_figures(self) -> None:
        from casr_studio.gui.figures.dialog import FiguresDialog
        from casr_studio.workflows.figures import project_figure_data

        session = self.session
        if session.project and session.recording:
            data = project_figure_data(session.project, session.recording.name, session.tier)
            dialog = FiguresDialog(data, self._parent)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.open()

    def show_about(self) -> None:
        text = (
            f"CASR Studio {version('casr-studio')}: frame-accurate action labels for video.\n\n"
            "MIT licence. It stands on Qt (LGPL), PyTorch, FFmpeg through PyAV, OpenCV and "
            "pyqtgraph. A desktop bundle as a whole is under the GPL: see its NOTICES.txt.\n\n"
            f"Unexpected errors are logged in {log_file()}."
        )
        show_text(self._parent, "About", text)

    def _open_media(self) -> None:
        """Reopen the video only when it is another, and not when features arrive beside it."""
        session, media = self.session, self.session.media
        recording = (session.project and session.folder, session.recording and session.recording.id)
        video = [stream for stream in media.streams if stream.path == media.video]
        playing = (recording, *video, session.frames, media.timebase.times is None)
        if playing == self._playing:
            return
        self._frames_left_at[self._playing] = self.player.frame
        self._playing = playing
        self.editor.forget_the_key()
        self.watching.stop()
        self.player.open(media.video, media.timebase)
        self.viewport.set_frames(session.frames)
        self.player.seek(self._frames_left_at.get(playing, 0))
        if media.video and media.video.exists() and (problem := media.video_problem):
            self._offer_relinking(f"The picture may not fit the labels: {problem}.")

    def _extract_features(self) -> None:
        if all(job.quiet for job in self.worker.jobs):
            self.modeller.after_import([])

    def _offer_relinking(self, text: str) -> None:
        self.session.complain(text, offer=("Find moved files…", self.transfers.ask_to_relink))

    def _load_training(self) -> None:
        """Finishing a recording starts a training, whose modules would hold up that key."""
        self.chores.run(lambda _: import_module("casr_studio.workflows.train"), lambda _: None)
