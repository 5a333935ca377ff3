"""Every figure, and how one becomes a file. Listing them does not load matplotlib."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from io import BytesIO
from threading import Lock

from casr_studio.figures import tables
from casr_studio.figures.data import Subject

FORMATS = ("png", "svg", "pdf")
PRINT_DPI = 300

# matplotlib's settings are global, and its fonts are not safe to share between threads.
_DRAWING = Lock()


@dataclass(frozen=True)
class FigureKind:
    """`drawer` is 'module.function' in this package. The flags tell which choices it heeds.

    A figure that has a `table` can also be drawn for the whole collection.
    """

    title: str
    description: str
    drawer: str
    uses_track: bool = False
    uses_frames: bool = False
    table: Callable[[Subject], tables.Rows] | None = None

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The kinds of file that it can be written as."""
        return (*FORMATS, "csv") if self.table else FORMATS

    def heeded(self, subject: Subject) -> Subject:
        return replace(subject, whole_collection=subject.whole_collection and bool(self.table))

    def render(self, subject: Subject, file_format: str, dpi: float = PRINT_DPI) -> bytes:
        """Return the file's content, or raise `MissingError`."""
        import matplotlib

        from casr_studio.figures.parts import style

        module, function = self.drawer.split(".")
        draw = getattr(import_module(f"{__package__}.{module}"), function)
        content = BytesIO()
        with _DRAWING, matplotlib.rc_context(style()):
            draw(self.heeded(subject)).savefig(content, format=file_format, dpi=dpi)
        return content.getvalue()


FIGURES = {
    "timelines": FigureKind(
        "Timelines",
        "Every track, stacked and scored, with the places where two predictions disagree.",
        "paper.timelines",
        uses_frames=True,
    ),
    "similarity": FigureKind(
        "Feature similarity",
        "Cosine similarity between frames and between segments, for the input and each model.",
        "paper.similarity",
        uses_track=True,
        uses_frames=True,
    ),
    "causal-graph": FigureKind(
        "Causal graph",
        "The relations that CASR keeps: from each action to the later ones, and none within one.",
        "paper.causal_graph",
        uses_track=True,
        uses_frames=True,
    ),
    "adjacency": FigureKind(
        "Learned adjacency",
        "What the CASR head learned for one batch, beside its target.",
        "paper.learned_adjacency",
    ),
    "confusion": FigureKind(
        "Confusion matrix",
        "Where each true label's frames went. Totals leave out recordings that a run trained on.",
        "summaries.confusion",
        uses_track=True,
        table=tables.confusion_rows,
    ),
    "time-budget": FigureKind(
        "Time budget",
        "How long each label lasts, and how often it occurs. Corrections count without "
        "their unreviewed suggestions.",
        "summaries.time_budget",
        uses_track=True,
        table=tables.budget_rows,
    ),
    "transitions": FigureKind(
        "Transitions",
        "How often one label follows another.",
        "summaries.transitions",
        uses_track=True,
        table=tables.transition_rows,
    ),
    "agreement": FigureKind(
        "Agreement",
        "How well two tracks agree on the frames that both label.",
        "summaries.agreement",
        uses_track=True,
        table=tables.agreement_rows,
    ),
}
