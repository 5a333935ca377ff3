"""The timeline panel, and the menus of its tracks."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QScrollArea, QVBoxLayout

from casr_studio.core.tracks import Role
from casr_studio.gui.actions import Actions
from casr_studio.gui.editing import Editor
from casr_studio.gui.navigation import Navigator
from casr_studio.gui.player.player import Player
from casr_studio.gui.session import Lane, Session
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
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self.lanes)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 3)
        layout.setSpacing(0)
        for widget in (self.ruler, scroll, Overview(session, player, self.view)):
            layout.addWidget(widget)

        player.moved.connect(self._follow)
        self.lanes.menu_requested.connect(self._show_menu)
        self.lanes.label_requested.connect(actions["relabel"].trigger)

    def zoom(self, factor: float) -> None:
        self.view.reveal(self._player.frame)
        self.view.zoom(factor, self._player.frame + 0.5)

    def _follow(self, frame: int) -> None:
        if not self.ruler.dragging and not self.lanes.dragging:
            self.view.reveal(frame)

    def _show_menu(self, lane: Lane | None, where: QPoint) -> None:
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
