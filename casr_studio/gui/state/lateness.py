"""How late the user's keys come while the video plays, and whether to allow for that."""

from collections import deque
from statistics import median

from PySide6.QtCore import QObject, Signal

from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session

_KEYS_REMEMBERED, _KEYS_BEFORE_OFFERING = 12, 3
_WORTH_ALLOWING_SECONDS = 0.3


class Lateness(QObject):
    """It learns from where the user moves a key's boundary. Nothing changes until they agree."""

    changed = Signal()

    def __init__(self, session: Session, player: Player) -> None:
        super().__init__(session)
        self._session = session
        self.is_allowed = self.is_offered = False
        self._seconds: deque[float] = deque(maxlen=_KEYS_REMEMBERED)
        self._last_key: tuple[int, int] | None = None
        """The frame at which it was pressed, and where its boundary is."""
        self._played = (0, 0)
        player.played.connect(self._note_played)
        session.leaving.connect(self.forget_the_key)

    @property
    def seconds(self) -> float:
        """Of video, from an action's start to its key."""
        return max(0.0, median(self._seconds)) if self._seconds else 0.0

    def onset_for(self, frame: int) -> int:
        """Return the frame that a key means: one that has just played, after the last key's."""
        session, first = self._session, self._played[0]
        if not self.is_allowed or session.corrections is None:
            return frame
        if (last := session.corrections.track.filling.onset) is not None and last <= frame:
            first = max(first, last + 1)
        return max(frame - session.media.timebase.frames_in(self.seconds), min(frame, first))

    def note_key(self, pressed: int, boundary: int) -> None:
        self._last_key = pressed, boundary
        self._seconds.append(self._session.media.timebase.seconds_in(pressed - boundary))

    def forget_the_key(self) -> None:
        self._last_key = None

    def note_move(self, boundary: int, frame: int) -> None:
        if self._last_key is None or self._last_key[1] != boundary:
            return
        self._seconds.pop()
        self.note_key(self._last_key[0], frame)
        self.changed.emit()
        late = [own > _WORTH_ALLOWING_SECONDS for own in self._seconds]
        if sum(late) >= max(_KEYS_BEFORE_OFFERING, 0.75 * len(late)) and not self.is_offered:
            self.is_offered = True
            text = f"Your keys come about {self.seconds:.1f} s after an action begins."
            self._session.tell([text], ("Allow for that", self._allow))

    def toggle(self) -> None:
        if self.is_allowed:
            self.is_allowed = False
            self._session.hinted.emit("A label's key starts it at the playhead again.")
            self.changed.emit()
        elif self.seconds:
            self._allow()
        else:
            self._session.hinted.emit("First move a few keys' boundaries, with the strip.")

    def _note_played(self, start: int, stop: int) -> None:
        first, last = self._played
        self._played = (first if first <= start <= last else start, stop)

    def _allow(self) -> None:
        self.is_allowed = self.is_offered = True
        self._session.hinted.emit(
            f"While the video plays, a label's key now starts it {self.seconds:.1f} s earlier."
        )
        self.changed.emit()
