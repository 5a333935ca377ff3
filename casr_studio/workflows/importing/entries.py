"""What an import means to do with each file, as a value that can be shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from casr_studio.core.errors import AmbiguousError, CasrError
from casr_studio.core.words import counted
from casr_studio.formats.detect import Kind
from casr_studio.workflows.importing.changes import Change
from casr_studio.workflows.importing.look import Drop, Request

HEADINGS = ("File", "Taken for", "Recording", "Tier", "In time", "Preview")


@dataclass
class Entry:
    """One file's part in a plan. With a `question`, nothing of it is imported."""

    request: Request
    taken_for: str = ""
    recordings: list[str] = field(default_factory=list)
    tiers: list[str] = field(default_factory=list)
    placement: str = ""
    preview: str = ""
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[CasrError] = field(default_factory=list)
    question: AmbiguousError | None = None
    inferred: bool = False
    """Whether its kind, recording or place in time had to be guessed."""

    def cells(self, root: Path | None = None) -> tuple[str, ...]:
        """Return its row under `HEADINGS`, with the file's path from `root`."""
        path = self.request.path
        file = path.relative_to(root).as_posix() if root else path.name
        trouble = self.question or (self.problems[0] if self.problems else "")
        said = str(trouble) if not self.recordings else self.preview
        return (file, self.taken_for, _few(self.recordings), _few(self.tiers), self.placement, said)


@dataclass(frozen=True)
class Plan:
    drop: Drop
    entries: Sequence[Entry]
    """In the order of applying. Files that were waiting for these come last."""

    @property
    def deserves_a_look(self) -> bool:
        """Whether there is more to it than videos, or than one file that left nothing to guess."""
        if all(entry.request.kind in (Kind.VIDEO, Kind.CHECKPOINT) for entry in self.entries):
            return False
        return len(self.drop.requests) > 1 or any(entry.inferred for entry in self.entries)

    @property
    def description(self) -> str:
        requests = self.drop.requests
        return (
            f"Add {requests[0].path.name if len(requests) == 1 else counted(len(requests), 'file')}"
        )

    def table(self) -> list[tuple[str, ...]]:
        """Return a row for each entry, with paths from the folder that holds all the files."""
        folders = {entry.request.path.parent for entry in self.entries}
        first = next(iter(folders), Path())
        shared = (p for p in (first, *first.parents) if all(f.is_relative_to(p) for f in folders))
        root = next(shared, None)
        return [entry.cells(root) for entry in self.entries]


def _few(names: Sequence[str]) -> str:
    names = [name for name in dict.fromkeys(names) if name]
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
