"""`casr convert`."""

from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli import reading
from casr_studio.cli.reading import option
from casr_studio.cli.terminal import notice, progress_bar


def convert(
    context: typer.Context,
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="A label file, or a folder of them.")
    ],
    out: Annotated[
        Path,
        typer.Argument(
            metavar="OUT",
            help="The file to write. Several recordings go to a folder of this name, a file each.",
        ),
    ],
    format: Annotated[  # noqa: A002
        str | None,
        option(
            "NAME",
            "What to write, if not what the suffix means: frames (.txt), table (.csv), tsv, xlsx, "
            "json, ids (.npy), elan (.eaf), srt, vtt, result, boris, label-studio, via, "
            "deepethogram, feral, activitynet or audacity.",
        ),
    ] = None,
    video: Annotated[
        list[Path] | None,
        option("FILE", "The video, for its frames and real times. Repeat it, or give a folder."),
    ] = None,
    fps: reading.Fps = None,
    frames: Annotated[int | None, option("N", "With no video: its number of frames.")] = None,
    track: Annotated[
        list[str] | None,
        option("NAME", "Write only this track. Repeat it for several; the first wins overlaps."),
    ] = None,
    mapping: reading.MappingFile = None,
    merge_similar: Annotated[
        bool, typer.Option("--merge-similar", help="Join labels that differ in case or spaces.")
    ] = False,
    decode: Annotated[
        bool, typer.Option("--decode", help="Put class probabilities through our decoder.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files other than earlier conversions.")
    ] = False,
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
    """Convert labels to another format, and report on standard error whatever is lost.

    IN's format is told by its content. Options from --unit on are needed only when asked for.

    Example: casr convert salad.eaf salad.txt --video salad.mp4 --track actions
    """
    from casr_studio.workflows import convert as converting

    options = reading.read_options(context)
    how = converting.Conversion(
        format=format,
        videos=video or (),
        frames=frames,
        tracks=track or (),
        mapping=mapping,
        align=align,
        merge_similar=merge_similar,
        decode=decode,
        options=options,
        overwrite=overwrite,
    )
    with progress_bar() as monitor:
        files, notes = converting.convert(source, out, how, monitor)
    for note in notes:
        notice(note)
    notice(f"Wrote {files[0] if len(files) == 1 else f'{len(files):,} files to {files[0].parent}'}")
