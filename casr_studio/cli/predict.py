"""`casr predict`."""

from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.cli.train import Device


def predict(
    run: Annotated[Path, typer.Argument(help="A folder from train or import-checkpoint.")],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Feature files, videos or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write <name>.txt into.")],
    split: Annotated[
        int | None, typer.Option(help="Of a dataset folder, only this split's test recordings.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Give the network's own output, without the decoder.")
    ] = False,
    to: Annotated[
        str, typer.Option("--format", help="A format of casr convert, such as result or table.")
    ] = "frames",
    device: Device = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files other than earlier predictions.")
    ] = False,
) -> None:
    """Label feature files or videos with a trained run.

    Example: casr predict runs/gtea features/S1_Tea_C1.npy --out predictions
    """
    from casr_studio.workflows.predict_files import predict_files

    with progress_bar() as monitor:
        files = predict_files(
            run,
            inputs,
            out,
            split=split,
            raw=raw,
            format=to,
            device=device,
            overwrite=overwrite,
            monitor=monitor,
        )
    notice(f"Wrote {files[0]}." if len(files) == 1 else f"Wrote {len(files):,} files to {out}.")
