"""The timeline panel, and the menus of its tracks."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QScrollArea, QVBoxLayout

from casr_studio.core.tracks import Role
from casr_studio.gui.actions.table import Actions
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.navigation import Navigator
from casr_studio.gui.dialogs.asking import ask_text
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Lane, Session
from casr_studio.gui.timeline.lanes import Lanes
from casr_studio.gui.timeline.overview import Overview
from casr_studio.gui.timeline.ruler import Ruler
from casr_studio.gui.timeline.viewport import Viewport
from casr_studio.gui.widgets import action_button, menu_text, popup
from casr_studio.project.recording import CORRECTIONS, Recording

_SEGMENT_ACTIONS = ("relabel", "relabel_alike", "accept", "unreview", "split", "merge", "delete")


class Timeline(QFrame):
    def __init__(
        self,
        session: Session,
        player: Player,
        editor: Editor,
        navigator: Navigator,
        actions: Actions,
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session, self._player, self._editor, self._actions = session, player, editor, actions
        self.view = Viewport(self)
        self.ruler = Ruler(session, player, self.view, navigator)
        self.lanes = Lanes(session, player, self.view, editor, navigator)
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
        for widget in (self.ruler, scroll, Overview(session, player, self.view)):
            layout.addWidget(widget)

        player.moved.connect(self._follow)
        session.edited.connect(self._show_edited_lane)
        session.tracks_changed.connect(self._note_lanes)
        self._lanes_seen: object = None
        self.lanes.menu_requested.connect(self.show_menu)
        self.lanes.label_requested.connect(actions["relabel"].trigger)

    def zoom(self, factor: float) -> None:
        self.view.reveal(self._player.frame)
        self.view.zoom(factor, self._player.frame + 0.5)

    def _follow(self, frame: int) -> None:
        if not self.ruler.dragging and not self.lanes.dragging:
            self.view.reveal(frame)

    def _note_lanes(self) -> None:
        session = self._session
        lanes = (session.recording, session.track, len(session.lanes))
        if lanes != self._lanes_seen:
            self._lanes_seen = lanes
            QTimer.singleShot(0, self, self._show_edited_lane)

    def _show_edited_lane(self) -> None:
        if self._session.lanes:
            area = self.lanes.lane_area(self._session.track)
            self._scroll.ensureVisible(0, int(area.center().y()), 0, int(area.height()) + 6)

    def _rename(self, name: str) -> None:
        def rename(text: str) -> None:
            self._session.change(lambda recording: recording.rename_track(name, text.strip()))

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
        choices: list[tuple[str, Callable[[], object]]] = []
        if lane.role is not Role.CORRECTIONS:
            choices += [
                (f"Start {session.track} from {name}", partial(self._editor.start_from, name)),
                (
                    "Edit a copy of this track",
                    partial(session.change, lambda own: own.new_track(f"{name}, corrected", name)),
                ),
            ]
        if name != CORRECTIONS:
            choices.append(("Rename…", partial(self._rename, name)))
            for role, text in ((Role.TRUTH, "the truth"), (Role.PREDICTION, "the suggestion")):
                change = partial(session.change, partial(Recording.prefer, name=name, role=role))
                choices.append((f"Use as {text}", change))
        choices += [
            (f"Mark disagreements with {other.name}", partial(session.compare, other.name, name))
            for other in session.lanes[:12]
            if other is not lane
        ]
        return [
            *choices,
            ("Remove this track", partial(session.change, lambda own: own.remove_track(name))),
        ]
