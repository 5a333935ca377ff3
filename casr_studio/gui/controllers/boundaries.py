"""The boundary that is being judged, the frames around it, and choosing one of them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from casr_studio.core.corrections import Corrections
from casr_studio.core.edits import span_at
from casr_studio.core.progress import Monitor
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.watching import Watching
from casr_studio.project.media import Media
from casr_studio.workflows.review import likely_places

PLACES = 3
_EACH_SIDE, _SECONDS_APART = 6, 0.5
_SECONDS_TO_NOTICE = 0.75
"""While playing, the boundary that a person means lies a little behind the playhead."""


@dataclass(frozen=True)
class Choices:
    boundary: int
    before: str | None
    after: str | None
    frames: tuple[int | None, ...]
    """Evenly spaced around the boundary, up to its neighbours. None lies past one."""
    apart: int
    places: tuple[int, ...] = ()
    """The likeliest other places, best first. They arrive a moment later."""


class BoundaryChooser(QObject):
    """It works during a review, and otherwise while it is switched on."""

    changed = Signal()

    def __init__(
        self, session: Session, player: Player, watching: Watching, editor: Editor
    ) -> None:
        super().__init__(session)
        self._session, self._player = session, player
        self._watching, self._editor = watching, editor
        self._switched_on = False
        self.choices: Choices | None = None
        self._finding = NewestOnly(self)
        self._finding.finished.connect(self._take_places)
        for signal in (player.moved, session.tracks_changed):
            signal.connect(self._follow)
        watching.changed.connect(self._show_or_hide)

    @property
    def is_on(self) -> bool:
        return self._switched_on or self._watching.active

    @property
    def idle(self) -> bool:
        return self._finding.idle

    def switch(self, on: bool) -> None:
        self._switched_on = on
        self._show_or_hide()

    def choose(self, frame: int) -> None:
        if self.choices:
            self._editor.place_boundary(self.choices.boundary, frame)

    def choose_place(self, rank: int) -> None:
        if self.choices and rank < len(self.choices.places):
            self.choose(self.choices.places[rank])
        elif not self.is_on:
            self._session.hinted.emit("Press Enter to review, and see the frames at a boundary.")

    def shutdown(self) -> None:
        self._finding.shutdown()

    def _show_or_hide(self) -> None:
        self._follow()
        self.changed.emit()

    def _follow(self) -> None:
        choices = self._around_the_playhead() if self.is_on else None
        if choices == (self.choices and replace(self.choices, places=())):
            return
        self.choices = choices
        if choices:
            media, layers = self._session.media, self._session.corrections
            was_keyed = layers is not None and layers.track.filling.onset == choices.boundary
            self._finding.submit(partial(_with_places, media, choices, was_keyed))
        self.changed.emit()

    def _around_the_playhead(self) -> Choices | None:
        layers, timebase = self._session.corrections, self._session.media.timebase
        if layers is None or layers.shown.length != timebase.frames:
            return None
        shown, frame = layers.shown, self._player.frame
        edges = shown.boundaries
        if len(edges) < 3:
            return None
        if (keyed := self._keyed_boundary(layers, frame)) is not None:
            frame = keyed
        elif self._player.speed > 0:
            frame -= timebase.frames_in(_SECONDS_TO_NOTICE)
        index = 1 + int(np.abs(edges[1:-1] - frame).argmin())
        earlier, boundary, later = edges[index - 1 : index + 2].tolist()
        apart = max(1, timebase.frames_in(_SECONDS_APART))
        last = min(later, shown.length - 1)
        frames = (boundary + apart * step for step in range(-_EACH_SIDE, _EACH_SIDE + 1))
        within = tuple(
            min(max(frame, earlier), last) if earlier - apart < frame < last + apart else None
            for frame in frames
        )
        return Choices(
            boundary, shown.label_at(boundary - 1), shown.label_at(boundary), within, apart
        )

    def _keyed_boundary(self, layers: Corrections, frame: int) -> int | None:
        """Return the last key's boundary, while its label runs or the user may yet move it."""
        filling, lateness = layers.track.filling, self._editor.lateness
        if layers.open_end is None or filling.onset is None:
            return None
        lately = self._session.media.timebase.frames_in(_SECONDS_TO_NOTICE + lateness.seconds)
        is_running = filling.running and frame >= layers.open_end[0] - 1
        if is_running or (lateness.is_allowed and 0 <= frame - filling.onset <= lately):
            return span_at(layers.locked, filling.onset)[0]
        return None

    def _take_places(self, found: Choices) -> None:
        if replace(found, places=()) == self.choices:
            self.choices = found
            self.changed.emit()


def _with_places(media: Media, choices: Choices, was_keyed: bool, _: Monitor) -> Choices:
    frames = [frame for frame in choices.frames if frame is not None]
    places = likely_places(media, choices.boundary, (frames[0], frames[-1] + 1), was_keyed, PLACES)
    return replace(choices, places=tuple(places))
