"""`casr predict`."""

from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import progress_bar
from casr_studio.cli.train import Device, Format, Probabilities, say_device, say_written


def predict(
    run: Annotated[Path, typer.Argument(help="A folder from train or import-checkpoint.")],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Features, poses, videos or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write <name>.txt into.")],
    split: Annotated[
        int | None, typer.Option(help="Of a dataset folder, only this split's test recordings.")
    ] = None,
    casr: Annotated[
        bool, typer.Option(help="Refine with CASR, or give the run's backbone alone.")
    ] = True,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="First learn from the inputs. The run stays as it is.")
    ] = False,
    probabilities: Probabilities = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="Give each row's likeliest label, without the decoder.")
    ] = False,
    to: Format = "frames",
    device: Device = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files other than earlier predictions.")
    ] = False,
) -> None:
    """Label feature files or videos with a trained run.

    Example: casr predict runs/gtea features/S1_Tea_C1.npy --out predictions
    """
    from casr_studio.workflows.predict_files import predict_files
    from casr_studio.workflows.prediction_files import Output

    say_device(device)
    with progress_bar() as monitor:
        written = predict_files(
            run,
            inputs,
            Output(out, to, raw, probabilities, overwrite),
            split=split,
            casr=casr,
            adapting=adapt,
            device=device,
            monitor=monitor,
        )
    say_written(written.files, written.notes, out)
