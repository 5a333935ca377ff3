"""A page of the gallery: its clips, which of them have played, and the user's marks."""

from dataclasses import dataclass, field
from enum import Enum, auto

from casr_studio.workflows.gallery import Clip, Query

Marks = dict[Clip, str | None]
"""What the user said, of the clips that are not simply the label. None only rejects."""


class Seen(Enum):
    """How much of a clip has been on the screen. One that is still loading has no entry."""

    NOTHING_TO_SEE = auto()
    PARTLY = auto()
    WHOLE = auto()


@dataclass
class Page:
    query: Query
    clips: list[Clip] = field(default_factory=list)
    answers: Marks = field(default_factory=dict)
    seen: dict[Clip, Seen] = field(default_factory=dict)
    is_full: bool = False
    """Whether the list has given it its clips. They then stay, whatever a model says next."""
    _earlier: list[Marks] = field(default_factory=list)
    _undone: list[Marks] = field(default_factory=list)

    def mark(self, answers: Marks) -> None:
        """Replace the marks, in a way that can be undone."""
        if answers != self.answers:
            self._earlier.append(self.answers)
            self.answers, self._undone = answers, []

    def travel(self, back: bool) -> bool:
        """Undo or redo one change of the marks, and tell whether there was one."""
        source, target = (self._earlier, self._undone) if back else (self._undone, self._earlier)
        if not source:
            return False
        target.append(self.answers)
        self.answers = source.pop()
        return True
