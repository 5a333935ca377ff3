"""casr evaluate."""

import json
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli import reading
from casr_studio.cli.reading import option
from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.core.labels import BACKGROUND_NAMES
from casr_studio.core.words import counted

Background = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL",
        help="A label to leave out of Edit and F1, in place of 'background'; may be repeated. "
        'Give "" to score every label.',
    ),
]


def background_of(names: list[str] | None) -> frozenset[str] | None:
    return frozenset(filter(None, names)) if names else None


def evaluate(
    context: typer.Context,
    prediction: Annotated[
        Path, typer.Argument(help="Labels or probabilities: a file, or a folder.")
    ],
    truth: Annotated[Path, typer.Argument(help="The true labels: a file, folder or dataset.")],
    as_json: Annotated[bool, typer.Option("--json", help="Write only JSON.")] = False,
    each: Annotated[bool, typer.Option("--each", help="Also score each recording.")] = False,
    background: Background = None,
    prediction_track: Annotated[str | None, option("NAME", "The track to score.")] = None,
    truth_track: Annotated[str | None, option("NAME", "The track to score against.")] = None,
    video: Annotated[
        list[Path] | None,
        option("FILE", "The video or a folder of them, for labels that give times."),
    ] = None,
    mapping: reading.MappingFile = None,
    fps: reading.Fps = None,
    unit: reading.Unit = None,
    base: reading.Base = None,
    ends: reading.Ends = None,
    label_fps: reading.LabelFps = None,
    label_column: reading.LabelColumn = None,
    rows: reading.Rows = None,
    blank_lines: reading.BlankLines = None,
    first_line: reading.FirstLine = None,
    worksheet: reading.Worksheet = None,
    encoding: reading.Encoding = None,
    kind: reading.Kind = None,
    columns: reading.Columns = None,
    offset: reading.Offset = None,
    align: reading.Align = None,
) -> None:
    """Score predictions against the truth of the same name: F1, Edit, accuracy and CED.

    Example: casr evaluate results/split_1 gtea/groundTruth --json
    """
    from casr_studio.analysis.scores import SCORE_TITLES, Counts
    from casr_studio.analysis.typesetting import as_text
    from casr_studio.formats.mapping import read_mapping
    from casr_studio.workflows import evaluate as evaluating

    options = reading.read_options(context)
    if mapping:
        options = replace(options, mapping=read_mapping(mapping))
    how = evaluating.Reading(options, align, prediction_track, truth_track, video or ())
    left_out = background_of(background)
    with progress_bar() as monitor:
        evaluation = evaluating.evaluate(
            prediction, truth, BACKGROUND_NAMES if left_out is None else left_out, how, monitor
        )
    for note in evaluation.notes:
        notice(f"note: {note}")

    total = Counts.total(evaluation.counts.values())
    own = {name: c.scores() for name, c in evaluation.counts.items() if each and c.frames}
    if as_json:
        details = {"recordings": {name: asdict(s) for name, s in own.items()}} if each else {}
        typer.echo(json.dumps(asdict(total.scores()) | details, indent=1))
        return
    title = counted(total.recordings, "recording")
    lines = [
        [name, *(f"{score:.2f}" for score in astuple(scores))]
        for name, scores in [*own.items(), (title, total.scores())]
    ]
    typer.echo(as_text([["", *SCORE_TITLES.values()], *lines]))
