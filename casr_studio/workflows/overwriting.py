"""The one rule for replacing files: only what we wrote ourselves, and nobody has changed since."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from casr_studio.core.errors import CasrError, InputError, OverwriteError
from casr_studio.core.files import data_folder, replacing

Tag = Sequence[Any]
"""What the author says that a file stands for, in values that JSON can hold."""


class Provenance(NamedTuple):
    """What we knew of a label file when we wrote it, and its format may be unable to say."""

    by_model: bool
    """Whether any of its labels is only a model's."""
    tier: str = ""


class OutputFolder:
    """A folder that `author`, such as a project, writes into.

    The digest of each file written is kept in the user's data folder, so that the output holds
    nothing but what was asked for.
    """

    def __init__(self, folder: Path, author: str) -> None:
        self.folder = folder.resolve()
        self._ledger = _ledgers_of(self.folder) / f"{_short(author)}.json"
        self._digests, self._tags, self._provenances = _read(self._ledger)

    def check(self, targets: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
        """Refuse targets that are `inputs` and, without `overwrite`, those that are not ours."""
        present = sorted(path for path in targets if path.is_file())
        refuse_inputs(present, inputs)
        at_risk = [] if overwrite else [path for path in present if path.stat().st_size]
        foreign = [path for path in at_risk if not self.is_ours(path)]
        if foreign:
            others = f" and {len(foreign) - 1:,} more" if len(foreign) > 1 else ""
            raise OverwriteError(f"This would replace the existing {foreign[0]}{others}.")

    def is_ours(self, path: Path) -> bool:
        known = self._digests.get(self._key(path))
        return known is not None and path.is_file() and known == _digest(path)

    def earlier(self) -> dict[Path, Tag]:
        """Return the tagged files that were written here before, whatever has become of them."""
        return {self.folder / key: self._tags[key] for key in self._tags.keys() & self._digests}

    def remove(self, paths: Iterable[Path]) -> list[Path]:
        """Delete those of some files that are still as we wrote them, and return them."""
        removed = [path for path in paths if self.is_ours(path)]
        for path in removed:
            path.unlink()
            del self._digests[self._key(path)]
        self.remember([])
        return removed

    def remember(
        self,
        written: Iterable[Path],
        tags: Mapping[Path, Tag] | None = None,
        provenances: Mapping[Path, Provenance] | None = None,
    ) -> None:
        self._provenances |= {self._key(path): own for path, own in (provenances or {}).items()}
        self._tags |= {self._key(path): tag for path, tag in (tags or {}).items()}
        self._digests |= {self._key(path): _digest(path) for path in written if path.is_file()}
        # Without the ledger, the next run merely asks before it replaces these files.
        with suppress(CasrError), replacing(self._ledger) as draft:
            records = [self._digests, self._tags, self._provenances]
            draft.write_text(json.dumps(records), encoding="utf-8")

    def _key(self, path: Path) -> str:
        path = path.parent.resolve() / path.name
        inside = path.is_relative_to(self.folder)
        return (path.relative_to(self.folder) if inside else path).as_posix()


class Provenances:
    """Recognises the label files that we wrote on this computer, while they are unchanged."""

    def __init__(self) -> None:
        self._ledgers = cache(
            lambda home: list(map(_read, _ledgers_of(home.resolve()).glob("*.json")))
        )

    def of(self, path: Path) -> Provenance | None:
        for folder in path.parents[:2]:
            for digests, _, provenances in self._ledgers(folder):
                key = path.relative_to(folder).as_posix()
                if key in provenances and digests.get(key) == _digest(path):
                    return Provenance(*provenances[key])
        return None


def _short(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:24]


def _ledgers_of(folder: Path) -> Path:
    return data_folder() / "written" / _short(str(folder))


def _read(ledger: Path) -> tuple[dict[str, str], dict[str, Tag], dict[str, Tag]]:
    with suppress(OSError, ValueError):
        digests, tags, provenances = json.loads(ledger.read_bytes())
        return digests, tags, provenances
    return {}, {}, {}


def refuse_inputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over an input, which a link or another letter case may also name."""
    present = {_identity(path): path for path in targets if path.exists()}
    for path in filter(Path.exists, inputs if present else ()):
        if target := present.get(_identity(path)):
            raise InputError(f"{target} is an input, which is never overwritten. Write elsewhere.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
