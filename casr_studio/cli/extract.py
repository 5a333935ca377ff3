"""casr extract."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.cli.train import say_device
from casr_studio.core.errors import InputError


class Features(StrEnum):
    MOTION = "motion"
    PRETRAINED = "pretrained"
    BOTH = "both"


def extract(
    videos: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos, folders of them, or of numbered images."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write <name>.npy.")],
    features: Annotated[
        Features | None,
        typer.Option(help="Optical flow (the default), an image model (with --model), or both."),
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME|FOLDER",
            help="The image model, if not facebook/dinov2-small from the Hugging Face hub.",
        ),
    ] = "",
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the image model without asking.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda or mps, for the image model.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same files."),
    ] = None,
) -> None:
    """Make features from videos, ten rows a second. An interrupted run continues.

    Example: casr extract videos/*.mp4 --out features
    """
    from casr_studio.features.extraction import DEFAULT_MODEL, Extractor
    from casr_studio.workflows.extract import extract_all, require_pretrained_extra

    features = features or (Features.PRETRAINED if model else Features.MOTION)
    if features == Features.MOTION and model:
        raise InputError("Motion features use no --model. Use --features pretrained or both.")
    model = "" if features == Features.MOTION else model or DEFAULT_MODEL
    extractor = Extractor(features != Features.PRETRAINED, model)
    if extractor.needs_download and not download and sys.stdin.isatty():
        require_pretrained_extra()
        download = typer.confirm(f"Download {model} from the Hugging Face hub?", err=True)
    if model and scheduler is None:
        say_device(device)
    elif scheduler is None:
        notice("Computing on the CPU.")
    with progress_bar() as monitor:
        sources = extract_all(
            videos, out, extractor, monitor, download=download, device=device, scheduler=scheduler
        )
    for source in sources:
        typer.echo(f"{out / source.path.name}: {source.width} wide, {source.steps:,} steps")
