"""The timeline panel, and the menus of its tracks."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QScrollArea, QVBoxLayout

from casr_studio.core.tracks import Role
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.dialogs.asking import ask_text
from casr_studio.gui.state.lanes import Lane
from casr_studio.gui.timeline.boundary_strip import BoundaryStrip
from casr_studio.gui.timeline.lanes import Lanes
from casr_studio.gui.timeline.overview import Overview
from casr_studio.gui.timeline.ruler import Ruler
from casr_studio.gui.widgets import action_button, menu_text, popup
from casr_studio.project import track_list
from casr_studio.project.recording import Recording

_SEGMENT_ACTIONS = ("relabel", "relabel_alike", "accept", "unreview", "split", "merge", "delete")


class Timeline(QFrame):
    height_needed = Signal()
    """`needed_height` has changed."""

    def __init__(self, controllers: Controllers, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("card")
        session, player = controllers.session, controllers.player
        self._session, self._player, self._actions = session, player, actions
        self._editor, self._boundaries = controllers.editor, controllers.boundaries
        self.view = controllers.viewport
        self.strip = BoundaryStrip(session, controllers.boundaries, actions)
        self.ruler = Ruler(session, player, self.view, controllers.navigator)
        self.lanes = Lanes(controllers)
        self._overview = Overview(session, player, self.view)
        self._video: object = None
        zoom = QHBoxLayout(self.ruler)
        zoom.setContentsMargins(8, 0, 0, 0)
        zoom.setSpacing(0)
        for name in ("zoom_out", "zoom_in", "zoom_fit"):
            zoom.addWidget(action_button(actions[name]), 0, Qt.AlignmentFlag.AlignBottom)
        zoom.addStretch()
        self._scroll = scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self.lanes)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 3)
        layout.setSpacing(0)
        for widget in (self.strip, self.ruler, scroll, self._overview):
            layout.addWidget(widget)

        player.moved.connect(self._follow)
        session.media_changed.connect(self._open_video)
        controllers.boundaries.changed.connect(self._show_strip)
        session.edited.connect(self._show_edited_lane)
        session.tracks_changed.connect(self._note_lanes)
        self._lanes_seen: object = None
        self.lanes.menu_requested.connect(self.show_menu)
        self.lanes.label_requested.connect(actions["relabel"].trigger)

    def needed_height(self) -> int:
        fixed = (self.strip, self.ruler, self._overview)
        return 8 + self.lanes.minimumHeight() + sum(w.height() for w in fixed if not w.isHidden())

    def show_only_editable(self, only: bool) -> None:
        self.lanes.show_only_editable(only)

    def shutdown(self) -> None:
        self.ruler.thumbnails.shutdown()
        self.strip.thumbnails.shutdown()

    def _open_video(self) -> None:
        media = self._session.media
        video = ([s for s in media.streams if s.path == media.video], media.timebase.frames)
        if video != self._video:
            self._video = video
            for thumbnails in (self.ruler.thumbnails, self.strip.thumbnails):
                thumbnails.open(media.video, media.timebase)

    def _show_strip(self) -> None:
        """The frames at a boundary take the place of the ruler's."""
        if self._boundaries.is_on == self.strip.isHidden():
            self.strip.setVisible(self._boundaries.is_on)
            self.ruler.show_thumbnails(not self._boundaries.is_on)
            self.height_needed.emit()

    def _follow(self, frame: int) -> None:
        if not self.ruler.dragging and not self.lanes.dragging:
            self.view.reveal(frame)

    def _note_lanes(self) -> None:
        session = self._session
        lanes = (session.recording, session.track, len(session.lanes))
        if lanes != self._lanes_seen:
            self._lanes_seen = lanes
            self.height_needed.emit()
            QTimer.singleShot(0, self, self._show_edited_lane)

    def _show_edited_lane(self) -> None:
        if self._session.lanes:
            area = self.lanes.lane_area(self._session.track)
            self._scroll.ensureVisible(0, int(area.center().y()), 0, int(area.height()) + 6)

    def _rename(self, name: str) -> None:
        def rename(text: str) -> None:
            self._session.change(
                lambda recording: track_list.rename_track(recording, name, text.strip())
            )

        ask_text(self, "Rename", f"The new name of {name}:", rename, name)

    def show_menu(self, lane: Lane | None, where: QPoint) -> None:
        menu = QMenu(self)
        if lane is None:
            menu.addActions([self._actions[name] for name in (*_SEGMENT_ACTIONS, "note", "point")])
        else:
            for text, action in self._track_choices(lane):
                menu.addAction(menu_text(text), action)
            menu.addAction(self._actions["new_track"])
        popup(menu, where)

    def _track_choices(self, lane: Lane) -> list[tuple[str, Callable[[], object]]]:
        session, name = self._session, lane.name
        changes: list[tuple[str, Callable[[Recording, str], object]]] = []
        choices: list[tuple[str, Callable[[], object]]] = []
        if not lane.role.editable:
            start = partial(self._editor.start_from, name)
            choices.append(("Show this beneath the track being edited", start))
            changes.append(("Edit a copy of this track", track_list.copy_track))
        if lane.role is not Role.CORRECTIONS:
            choices.append(("Rename…", partial(self._rename, name)))
            changes.append(("Use as the truth", track_list.use_as_truth))
            changes.append(("Use as the suggestion", track_list.use_as_suggestion))
        if session.recording and name in session.recording.tracks():
            changes.append(("Remove this track", track_list.remove_track))
        comparisons = [
            (
                f"Mark where it differs from {other.title}",
                partial(session.compare, other.name, name),
            )
            for other in session.lanes[:12]
            if other is not lane
        ]
        changing = [(text, partial(self._change_track, change, name)) for text, change in changes]
        return [*choices, *comparisons, *changing]

    def _change_track(self, change: Callable[[Recording, str], object], name: str) -> None:
        self._session.change(lambda recording: change(recording, name))
