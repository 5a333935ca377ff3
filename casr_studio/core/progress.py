"""How long work reports on itself, and learns that it was cancelled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Progress:
    """`done` of `total` units of a stage. `curves` holds one new point per named loss curve."""

    stage: str
    done: float
    total: float
    curves: Mapping[str, float] = field(default_factory=dict)


class Monitor(Protocol):
    def report(self, progress: Progress) -> None:
        """Take note of progress, or raise `Cancelled`."""


class _Silent:
    def report(self, progress: Progress) -> None:
        pass


SILENT: Monitor = _Silent()


@dataclass(frozen=True)
class Part:
    """A monitor for the fraction `[start, stop)` of a longer job, named `name`."""

    whole: Monitor
    start: float
    stop: float
    name: str = ""

    def report(self, progress: Progress) -> None:
        done = self.start + (self.stop - self.start) * progress.done / max(progress.total, 1e-9)
        prefix = f"{self.name}: " if self.name else ""
        curves = {prefix + curve: value for curve, value in progress.curves.items()}
        self.whole.report(Progress(prefix + progress.stage, done, 1.0, curves))
