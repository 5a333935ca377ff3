"""`casr convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from casr_studio.cli.terminal import notice, progress_bar


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def convert(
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
        _option(
            "NAME",
            "What to write, if not what the suffix means: frames (.txt), table (.csv), tsv, xlsx, "
            "json, ids (.npy), elan (.eaf), srt, vtt, result, boris, label-studio, via, "
            "deepethogram, feral, activitynet or audacity.",
        ),
    ] = None,
    video: Annotated[
        list[Path] | None,
        _option("FILE", "The video, for its frames and real times. Repeat it, or give a folder."),
    ] = None,
    fps: Annotated[
        str | None, _option("F", "With no video: its rate, as 25 or 30000/1001.")
    ] = None,
    frames: Annotated[int | None, _option("N", "With no video: its number of frames.")] = None,
    track: Annotated[
        list[str] | None,
        _option("NAME", "Write only this track. Repeat it for several; the first wins overlaps."),
    ] = None,
    mapping: Annotated[Path | None, _option("FILE", "A mapping.txt that names class ids.")] = None,
    merge_similar: Annotated[
        bool, typer.Option("--merge-similar", help="Join labels that differ in case or spaces.")
    ] = False,
    decode: Annotated[
        bool, typer.Option("--decode", help="Put class probabilities through our decoder.")
    ] = False,
    unit: Annotated[
        str | None, _option("frames|seconds|milliseconds", "What IN's plain numbers count.")
    ] = None,
    base: Annotated[str | None, _option("0|1", "The number of IN's first frame.")] = None,
    ends: Annotated[
        str | None, _option("exclusive|inclusive", "Whether IN's segments hold their end frame.")
    ] = None,
    label_fps: Annotated[str | None, _option("F", "The rate at which IN counts frames.")] = None,
    label_column: Annotated[str | None, _option("NAME", "The column that holds labels.")] = None,
    rows: Annotated[
        str | None, _option("changes|points", "What rows with a time but no end mark.")
    ] = None,
    blank_lines: Annotated[
        str | None, _option("skip|unlabelled", "What empty lines among per-frame labels mean.")
    ] = None,
    first_line: Annotated[
        str | None, _option("title|label", "What an odd first line of per-frame labels is.")
    ] = None,
    worksheet: Annotated[str | None, _option("NAME", "The worksheet to read.")] = None,
    align: Annotated[
        str | None, _option("stretch|start", "How per-frame labels of another length lie.")
    ] = None,
) -> None:
    """Convert labels to another format, and report on standard error whatever is lost.

    IN's format is told by its content. Options from --unit on are needed only when asked for.

    Example: casr convert salad.eaf salad.txt --video salad.mp4 --track actions
    """
    from casr_studio.formats.options import ReadOptions
    from casr_studio.workflows import converting

    answers = {
        **{"fps": fps, "label_fps": label_fps, "unit": unit, "base": base, "ends": ends},
        **{"label_column": label_column, "rows": rows, "blank_lines": blank_lines},
        **{"first_line": first_line, "worksheet": worksheet},
    }
    options = ReadOptions()
    for option, answer in answers.items():
        if answer is not None:
            options = options.answered(option, answer)
    how = converting.Conversion(
        format, video or (), frames, track or (), mapping, align, merge_similar, decode, options
    )
    with progress_bar() as monitor:
        files, notes = converting.convert(source, out, how, monitor)
    for note in notes:
        notice(note)
    notice(f"Wrote {files[0] if len(files) == 1 else f'{len(files):,} files to {files[0].parent}'}")
