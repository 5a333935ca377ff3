"""The options that say how to read label files, for every command that reads them."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from casr_studio.formats.options import ReadOptions


def option(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text, show_default=False)


MappingFile = Annotated[Path | None, option("FILE", "A mapping.txt that names class ids.")]
Fps = Annotated[str | None, option("F", "With no video: its rate, as 25 or 30000/1001.")]
Unit = Annotated[str | None, option("frames|seconds|milliseconds", "What plain numbers count.")]
Base = Annotated[str | None, option("0|1", "The number of a table's first frame.")]
Ends = Annotated[
    str | None, option("exclusive|inclusive", "Whether a table's segments hold their end frame.")
]
LabelFps = Annotated[str | None, option("F", "The rate at which a file counts frames.")]
LabelColumn = Annotated[str | None, option("NAME", "The column that holds labels.")]
Rows = Annotated[str | None, option("changes|points", "What rows with a time but no end mark.")]
BlankLines = Annotated[
    str | None, option("skip|unlabelled", "What empty lines among per-frame labels mean.")
]
FirstLine = Annotated[
    str | None, option("title|label", "What an odd first line of per-frame labels is.")
]
Worksheet = Annotated[str | None, option("NAME", "The worksheet to read.")]
Encoding = Annotated[str | None, option("NAME", "The text's encoding, such as cp1250.")]
Kind = Annotated[str | None, option("labels|probabilities", "What a file of numbers holds.")]
Columns = Annotated[str | None, option("A,B,C", "A table's columns, as in start,duration,label.")]
Offset = Annotated[str | None, option("SECONDS", "What to add to the labels' times.")]
Align = Annotated[
    str | None, option("stretch|start", "How per-frame labels of another length lie.")
]


def read_options(context: typer.Context) -> "ReadOptions":
    """Gather the answers of a command that has a parameter for each field but `mapping`."""
    from casr_studio.formats.options import ReadOptions

    options = ReadOptions()
    for field in fields(ReadOptions):
        if field.name != "mapping" and (answer := context.params[field.name]) is not None:
            options = options.answered(field.name, answer)
    return options
