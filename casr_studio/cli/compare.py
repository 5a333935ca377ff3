"""casr compare."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.evaluate import Background, background_of
from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.cli.train import say_device
from casr_studio.core.errors import InputError


def compare(
    datasets: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET...", help="Projects, MS-TCN folders, or folders named fold1, fold2..."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where runs and tables go.")],
    backbone: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...",
            help="mstcn2 (the default), asrf, c2f-tcn, cetnet, mstcn or asformer; one or several.",
        ),
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="default|paper", help="How to train.")] = "default",
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="gtea|50salads|breakfast",
            help="The authors' settings for the paper's recipe; by default the dataset's name.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="How many seeds to train.")] = 3,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="The first seed, if not the recipe's.")
    ] = None,
    split: Annotated[
        list[int] | None, typer.Option(metavar="K", help="Only this split; may be repeated.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="Passes over the data.")] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            "--sweep",
            "--set",
            metavar="FIELD=VALUE,...",
            help="Set a recipe field, or try several values of it; may be repeated.",
        ),
    ] = None,
    decode: Annotated[
        bool | None,
        typer.Option(
            "--decode/--raw",
            help="Score every arm with or without the decoder. The paper's recipe defaults to raw.",
        ),
    ] = None,
    background: Background = None,
    device: Annotated[str | None, typer.Option(metavar="D", help="cpu, cuda or mps.")] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same files."),
    ] = None,
) -> None:
    """Score backbones alone, trained longer, with CASR and adapted. A stopped run continues.

    Example: casr compare gtea --backbone mstcn2 asrf --out tables
    """
    from casr_studio.learning.recipes import BACKBONES
    from casr_studio.workflows.compare import comparison as comparing

    # An option takes one value, so the further names of '--backbone a b' arrive as datasets.
    further = [p for p in datasets if backbone and str(p) in BACKBONES and not p.exists()]
    names = [name.strip() for text in backbone or ["mstcn2"] for name in text.split(",")]
    comparison = comparing.Comparison(
        [path for path in datasets if path not in further],
        out,
        [*names, *map(str, further)],
        recipe,
        preset,
        seeds,
        seed,
        split or (),
        _parsed([*(sweep or ()), *([] if epochs is None else [f"epochs={epochs}"])]),
        decode,
        background_of(background),
        device,
        scheduler,
    )
    if scheduler is None:
        say_device(device)
    with progress_bar() as monitor:
        report = comparing.compare(comparison, monitor)
    typer.echo(f"{report.text()}\n\n{textwrap.fill(report.caption, 100)}")
    notice(f"Wrote {', '.join(file.name for file in report.files)} to {out}.")


def _parsed(settings: list[str]) -> dict[str, list[str]]:
    sweep: dict[str, list[str]] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        values = [value.strip() for value in text.split(",")]
        if not all(values):
            raise InputError(f"--sweep {setting} lacks a value. Write it as whitening=true,false.")
        sweep.setdefault(name.strip().replace("-", "_"), []).extend(values)
    return sweep
