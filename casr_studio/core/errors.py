"""Expected failures. A message names the file, the cause and the remedy."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path


class CasrError(Exception):
    """A failure that the window and the CLI show as a message, without a traceback."""


class InputError(CasrError):
    """A file or value cannot be used as it is."""


class OverwriteError(InputError):
    """Writing would replace a file that is someone else's. Passing `overwrite` allows it."""


class StoreError(CasrError):
    """A project could not be read or written. A failed write changes nothing."""


class DamagedError(StoreError):
    """A project's file is missing or corrupt. `backup` is the newest sound copy, if any."""

    def __init__(self, message: str, backup: Path | None = None) -> None:
        super().__init__(message)
        self.backup = backup


class AmbiguousError(InputError):
    """Input has several readings, and only the user can choose.

    `option` names the setting that decides: the CLI shows it as `--option`, and the window asks.
    `choices` maps each value to a preview of its result, and is empty for a free number.
    """

    def __init__(self, message: str, option: str, choices: Mapping[str, str] | None = None) -> None:
        super().__init__(message, option, choices)
        self.option = option
        self.choices = dict(choices or {})

    def __str__(self) -> str:
        return str(self.args[0])


class Cancelled(Exception):  # noqa: N818
    """Raised by a monitor to stop the job that reports to it."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the nearest known word, or ''."""
    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
