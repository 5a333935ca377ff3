"""Progress and notices on standard error, which leaves standard output to results."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from casr_studio.core.errors import AmbiguousError
from casr_studio.core.progress import Monitor, Progress


def notice(text: str) -> None:
    print(text, file=sys.stderr)


def remedy(error: AmbiguousError, prefix: str) -> str:
    """Say how to answer: `prefix` and each choice, with what it would give."""
    flag, _, start = prefix.partition(" ")
    choices = [f"{flag} {_quoted(start + value)} ({text})" for value, text in error.choices.items()]
    return f"Use {' or '.join(choices) or f'{flag} ' + _quoted(f'{start}VALUE')}."


def _quoted(word: str) -> str:
    """Spell a word so that the shell passes it on whole. cmd.exe knows only double quotes."""
    quoted = shlex.quote(word)
    if sys.platform == "win32" and quoted != word:
        return '"' + word.replace('"', '""') + '"'
    return quoted


class _Lines:
    """Prints a line per tenth of the work, for logs."""

    def __init__(self) -> None:
        self._tenth = -1

    def report(self, progress: Progress) -> None:
        tenth = int(10 * progress.done / max(progress.total, 1e-9))
        if tenth != self._tenth:
            notice(f"{progress.stage}: {10 * tenth}%")
        self._tenth = tenth


@contextmanager
def progress_bar() -> Iterator[Monitor]:
    """Yield a monitor that draws a bar on a terminal, and plain lines elsewhere."""
    if not sys.stderr.isatty():
        yield _Lines()
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        class Bar:
            def report(self, progress: Progress) -> None:
                bar.update(
                    task, description=progress.stage, completed=progress.done, total=progress.total
                )

        yield Bar()
