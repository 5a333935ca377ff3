"""Whether the user is playing through a recording to review it, and which frames have played."""

from PySide6.QtCore import QObject, Signal

from casr_studio.core import edits
from casr_studio.core.segmentation import Segmentation
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session


class Watching(QObject):
    changed = Signal()
    stopping = Signal()

    def __init__(self, session: Session, player: Player) -> None:
        super().__init__(session)
        self._session, self._player = session, player
        self.active = False
        self.spans: list[tuple[int, int]] = []
        """What has played since the review began. The spans may overlap."""
        player.played.connect(self._note)
        session.leaving.connect(self.stop)
        session.model_arriving.connect(self._hold_what_is_judged)

    @property
    def mask(self) -> Segmentation:
        frames = self._session.frames
        mask = Segmentation.from_segments(frames)
        for start, stop in self.spans:
            if start < min(stop, frames):
                mask = edits.union(mask, edits.mask(frames, start, min(stop, frames)))
        return mask

    def start(self) -> None:
        self.active, self.spans = True, []
        self.note_shown()
        self.changed.emit()

    def note_shown(self) -> None:
        """Count the frame at the playhead as seen."""
        self._note(self._player.frame, self._player.frame + 1)

    def stop(self) -> None:
        if self.active:
            self.stopping.emit()
            self.active, self.spans = False, []
            if self._session.suggestions.let_go():
                self._session.refresh()
            self.changed.emit()

    def _note(self, start: int, stop: int) -> None:
        if not self.active:
            return
        if self.spans and self.spans[-1][0] <= start <= self.spans[-1][1]:
            start, last = self.spans.pop()
            stop = max(stop, last)
        self.spans.append((start, stop))

    def _hold_what_is_judged(self) -> None:
        """What has played, and the segment at the playhead, stay as the user saw them."""
        session, layers = self._session, self._session.corrections
        if self.active and layers is not None and layers.shown.length == session.frames:
            here = edits.mask(session.frames, *edits.span_at(layers.suggestion, self._player.frame))
            session.suggestions.hold(session.track, layers.suggestion, edits.union(self.mask, here))
