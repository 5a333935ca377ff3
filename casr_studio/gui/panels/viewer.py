"""The video, with its label above it and the transport under it."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.controllers.navigation import SPEEDS, clock
from casr_studio.gui.dialogs.picture import adjust_picture
from casr_studio.gui.panels.captions import Captions
from casr_studio.gui.player.view import VideoView
from casr_studio.gui.theme import icon
from casr_studio.gui.widgets import action_button, text_label

_TRANSPORT = ("previous_boundary", "previous_frame", "play", "next_frame", "next_boundary")


class Viewer(QFrame):
    def __init__(self, controllers: Controllers, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("card")
        session, player, navigator = controllers.session, controllers.player, controllers.navigator
        self._session, self._player, self._navigator = session, player, navigator
        self._actions = actions
        self.captions = Captions(controllers, actions)
        self.video = VideoView(player)
        self.position = text_label()
        font = self.position.font()
        font.setFeature(font.Tag("tnum"), 1)
        self.position.setFont(font)
        self.position.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.alignment = text_label(style="faint", wrap=True)
        self.alignment.setContentsMargins(10, 4, 10, 0)
        self._speeds = QComboBox()
        self._speeds.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._speeds.setToolTip("Speed ([ and ])")
        self._speeds.addItems([f"{speed:g}×" for speed in SPEEDS])
        self._speeds.setCurrentIndex(SPEEDS.index(1))
        right = QHBoxLayout()
        right.addStretch()
        for widget in (
            self._speeds,
            *(action_button(actions[n]) for n in ("loop_segment", "adjust_picture", "mute")),
        ):
            right.addWidget(widget)
        bar = QHBoxLayout()
        bar.setContentsMargins(10, 3, 6, 3)
        bar.setSpacing(2)
        bar.addWidget(self.position, 1)
        for name in _TRANSPORT:
            bar.addWidget(action_button(actions[name], 20))
        bar.addLayout(right, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self._stage = QVBoxLayout()
        self._stage.addWidget(self.video)
        layout.addWidget(self.captions)
        layout.addLayout(self._stage, 1)
        layout.addWidget(self.alignment)
        layout.addLayout(bar)

        self._boundary_ends = QTimer(self, singleShot=True, interval=1500)
        self._boundary_ends.timeout.connect(lambda: self.video.show_boundary(None))
        self._speeds.activated.connect(lambda index: navigator.set_speed(SPEEDS[index]))
        player.moved.connect(self._leave_boundary)
        player.moved.connect(self._show_frame)
        player.speed_changed.connect(self.show_speed)
        controllers.view.flash_boundary.connect(self.flash_boundary)
        controllers.view.reset_picture.connect(self.video.reset_zoom)
        controllers.view.adjust_picture.connect(lambda: adjust_picture(self.video))
        session.tracks_changed.connect(self._show_frame)
        session.media_changed.connect(self._describe_media)

    def stand_in(self, widget: QWidget | None) -> None:
        """Give the video's room to another widget or, with None, back."""
        self.video.setVisible(widget is None)
        if widget is not None:
            self._stage.addWidget(widget)
            widget.show()

    def flash_boundary(self, frame: int | None) -> None:
        """Show both sides of a boundary for a moment."""
        self.video.show_boundary(frame)
        self._boundary_ends.start()

    def show_speed(self) -> None:
        speed = abs(self._player.speed) or self._navigator.speed
        self._speeds.setCurrentIndex(min(range(len(SPEEDS)), key=lambda i: abs(SPEEDS[i] - speed)))
        self._actions["play"].setIcon(icon("pause" if self._player.speed else "play"))

    def _leave_boundary(self) -> None:
        if self._boundary_ends.isActive():
            self._boundary_ends.stop()
            self.video.show_boundary(None)

    def _show_frame(self) -> None:
        session = self._session
        if session.corrections is None or session.corrections.shown.length != session.frames:
            return
        frame, timebase = min(self._player.frame, session.frames - 1), session.media.timebase
        time = "" if timebase.times is None else f"{clock(float(timebase.seconds(frame)))}   "
        self.position.setText(f"{time}frame {frame:,} / {session.frames - 1:,}")

    def _describe_media(self) -> None:
        media, recording = self._session.media, self._session.recording
        lines = media.alignments()
        if recording and media.video is None:
            lines.append(f"No video yet: drop {recording.name}.mp4 here to see it")
        self.alignment.setText(". ".join(lines))
        self.alignment.setVisible(bool(lines))
