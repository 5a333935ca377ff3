"""casr plot."""

import re
from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.cli.train import say_device
from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.progress import Part, Progress


def plot(
    dataset: Annotated[Path, typer.Argument(help="A project, or a folder in the MS-TCN layout.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")],
    run: Annotated[
        list[Path] | None,
        typer.Option(
            "--run", metavar="RUN", help="A run to apply; may be repeated. A project has its own."
        ),
    ] = None,
    recording: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the first test recording.")
    ] = None,
    figure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="timelines, similarity, causal-graph, adjacency, confusion, time-budget, "
            "transitions or agreement; may be repeated. By default all that can be drawn.",
        ),
    ] = None,
    file_format: Annotated[
        str, typer.Option("--format", metavar="png|svg|pdf", help="Tables are written as CSV too.")
    ] = "png",
    whole: Annotated[
        bool, typer.Option("--all-recordings", help="Take the statistics of the whole dataset.")
    ] = False,
    track: Annotated[str, typer.Option(metavar="NAME", help="The track to describe.")] = "",
    frames: Annotated[
        str | None, typer.Option(metavar="START:STOP", help="Show only these frames.")
    ] = None,
    split: Annotated[int | None, typer.Option(metavar="K", help="By default the first.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Show runs without the decoder.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files other than earlier figures.")
    ] = False,
) -> None:
    """Draw the paper's figures, and time budgets, transitions and agreement.

    Example: casr plot gtea --run plain --run casr --format pdf --out figures
    """
    from casr_studio.figures.catalogue import FIGURES, FORMATS
    from casr_studio.figures.data import MissingError, Subject
    from casr_studio.formats.names import file_names
    from casr_studio.project.project import Project
    from casr_studio.workflows import figures
    from casr_studio.workflows.dataset_figures import dataset_figure_data
    from casr_studio.workflows.overwriting import OutputFolder

    keys, file_format = list(dict.fromkeys(figure or FIGURES)), file_format.lower()
    for word, known in [*((key, list(FIGURES)) for key in keys), (file_format, list(FORMATS))]:
        if word not in known:
            hint = did_you_mean(word, known) or f" Choose from: {', '.join(known)}."
            raise InputError(f"Unknown choice {word!r}.{hint}")
    span, stored = _span(frames), Project.exists(dataset) and not run
    kinds = [FIGURES[key] for key in keys]
    # A run's adjacency is that of the batch at the first of the frames.
    uses_frames = any(kind.uses_frames for kind in kinds) or (run and "adjacency" in keys)
    unheeded = "applies to none of these figures"
    for option, is_idle, reason in (
        ("--raw", raw and not run, "needs a --run"),
        ("--split", split is not None and stored, "needs a --run or a dataset folder"),
        ("--frames", span and not uses_frames, unheeded),
        ("--track", track and not any(kind.uses_track for kind in kinds), unheeded),
        ("--all-recordings", whole and not any(kind.table for kind in kinds), unheeded),
    ):
        if is_idle:
            raise InputError(f"{option} {reason}, so it would change nothing. Leave it out.")
    if run:
        say_device(None)
    written, skipped, place = [], [], OutputFolder(out, "plot")
    with progress_bar() as monitor:
        if stored:
            with Project.open(dataset) as project:
                summaries = sorted(project.summaries(), key=lambda summary: not summary.test)
                if not summaries:
                    raise InputError(f"{dataset} has no recordings. Add one first.")
                data = figures.project_figure_data(project, recording or summaries[0].name)
        else:
            start, reading = span[0] if span else 0, Part(monitor, 0, 0.2)
            data = dataset_figure_data(dataset, run or (), recording, split, raw, start, reading)
        for done, key in enumerate(keys):
            part = Part(monitor, 0.2 + 0.8 * done / len(keys), 0.2 + 0.8 * (done + 1) / len(keys))
            part.report(Progress(f"Drawing {key}", 0, 1))
            kind = FIGURES[key]
            subject = kind.heeded(Subject(data, track, span, whole, part))
            (stem,) = file_names([subject.title]).values()
            try:
                for suffix in (file_format, "csv") if kind.table else (file_format,):
                    place.check([path := out / f"{stem}-{key}.{suffix}"], (), overwrite)
                    figures.export_figure(kind, subject, path)
                    place.remember([path])
                    written.append(path)
            except MissingError as error:
                if figure:
                    raise
                skipped.append(f"{key} was not drawn. {error}")
    for reason in skipped:
        notice(f"note: {reason}")
    if not written:
        raise InputError(f"No figure could be drawn from {dataset}.")
    typer.echo("\n".join(map(str, written)))


def _span(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,12}):(\d{1,12})", text.strip())):
        raise InputError(f"--frames {text} is not a span. Write it as 100:400.")
    return int(match[1]), int(match[2])
