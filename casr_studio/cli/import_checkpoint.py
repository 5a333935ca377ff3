"""`casr import-checkpoint`."""

from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.train import Overwrite, Preset
from casr_studio.nets.catalogue import CATALOGUE


def import_checkpoint(
    file: Annotated[Path, typer.Argument(help="A state dict that the authors' code saved.")],
    mapping: Annotated[Path, typer.Option(help="The mapping.txt that names its classes.")],
    out: Annotated[Path, typer.Option(help="The new run's folder.")],
    preset: Preset = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a run from a checkpoint of any of the backbones. No code in the file is run.

    Example: casr import-checkpoint epoch-50.model --mapping mapping.txt --out runs/imported
    """
    from casr_studio.formats.mapping import read_mapping
    from casr_studio.learning import importing

    run = importing.import_checkpoint(file, read_mapping(mapping), out, preset, overwrite)
    read_as = f", read as for {run.recipe.preset}" if run.recipe.preset else ""
    print(
        f"{out}: {CATALOGUE[run.recipe.backbone].title}, {len(run.labels)} labels, "
        f"{run.feature_width} features{read_as}"
    )
