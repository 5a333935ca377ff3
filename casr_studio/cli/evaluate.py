"""casr evaluate."""

import json
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.core.labels import BACKGROUND_NAMES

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


def _answer(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text)


def evaluate(
    context: typer.Context,
    prediction: Annotated[Path, typer.Argument(help="A label file, or a folder of them.")],
    truth: Annotated[Path, typer.Argument(help="The true labels: a file, folder or dataset.")],
    as_json: Annotated[bool, typer.Option("--json", help="Write only JSON.")] = False,
    each: Annotated[bool, typer.Option("--each", help="Also score each recording.")] = False,
    background: Background = None,
    mapping: Annotated[
        Path | None, _answer("FILE", "The mapping.txt that names class ids.")
    ] = None,
    align: Annotated[str | None, _answer("stretch|start", "How to fit another length.")] = None,
    prediction_track: Annotated[str | None, _answer("NAME", "The track to score.")] = None,
    truth_track: Annotated[str | None, _answer("NAME", "The track to score against.")] = None,
    fps: Annotated[str | None, _answer("F", "The frame rate, for files that give times.")] = None,
    label_fps: Annotated[
        str | None, _answer("F", "The rate at which a table counts frames.")
    ] = None,
    unit: Annotated[str | None, _answer("frames|seconds|milliseconds", "A table's unit.")] = None,
    base: Annotated[str | None, _answer("0|1", "The number of a table's first frame.")] = None,
    ends: Annotated[str | None, _answer("exclusive|inclusive", "A table's last frames.")] = None,
    blank_lines: Annotated[str | None, _answer("skip|unlabelled", "What empty lines mean.")] = None,
    label_column: Annotated[str | None, _answer("NAME", "The column with the labels.")] = None,
    rows: Annotated[str | None, _answer("changes|points", "What rows without an end mark.")] = None,
    worksheet: Annotated[str | None, _answer("NAME", "The worksheet to read.")] = None,
) -> None:
    """Score predictions against the truth of the same name: F1, Edit, accuracy and CED.

    Example: casr evaluate results/split_1 gtea/groundTruth --json
    """
    from casr_studio.analysis.scores import SCORE_TITLES, Counts
    from casr_studio.analysis.typesetting import as_text
    from casr_studio.formats.mapping import read_mapping
    from casr_studio.formats.options import ReadOptions
    from casr_studio.workflows import evaluating

    options = ReadOptions(mapping=read_mapping(mapping) if mapping else None)
    for option in (field.name for field in fields(ReadOptions) if field.name != "mapping"):
        if (text := context.params.get(option)) is not None:
            options = options.answered(option, text)
    reading = evaluating.Reading(options, align, prediction_track, truth_track)
    left_out = background_of(background)
    with progress_bar() as monitor:
        evaluation = evaluating.evaluate(
            prediction, truth, BACKGROUND_NAMES if left_out is None else left_out, reading, monitor
        )
    for note in evaluation.notes:
        notice(f"note: {note}")

    total = Counts.total(evaluation.counts.values())
    own = {name: c.scores() for name, c in evaluation.counts.items() if each and c.frames}
    if as_json:
        details = {"recordings": {name: asdict(s) for name, s in own.items()}} if each else {}
        typer.echo(json.dumps(asdict(total.scores()) | details, indent=1))
        return
    title = f"{total.recordings:,} recording{'s' * (total.recordings > 1)}"
    lines = [
        [name, *(f"{score:.2f}" for score in astuple(scores))]
        for name, scores in [*own.items(), (title, total.scores())]
    ]
    typer.echo(as_text([["", *SCORE_TITLES.values()], *lines]))
