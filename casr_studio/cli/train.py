"""`casr train` and `casr refine`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.core.words import counted
from casr_studio.nets.catalogue import CATALOGUE, PRESETS

if TYPE_CHECKING:
    from casr_studio.learning.recipes import Recipe

Dataset = Annotated[Path, typer.Argument(help="A project, or a folder in the MS-TCN layout.")]
Split = Annotated[int | None, typer.Option(help="The dataset's split to use.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. Default: the best.")]
Out = Annotated[Path, typer.Option(help="The run's folder. An unfinished run there is resumed.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a run that is in --out.")]
Preset = Annotated[
    str | None, typer.Option(help=f"The authors' settings for {', '.join(PRESETS)}.")
]
Casr = Annotated[bool, typer.Option(help="Add the CASR loss.")]
Epochs = Annotated[int | None, typer.Option(help="Default: the recipe's choice.")]
Seed = Annotated[int | None, typer.Option(help="Seeds the weights, order and augmentation.")]
LearningRate = Annotated[float | None, typer.Option(help="Adam's highest rate.")]
CasrWeight = Annotated[float | None, typer.Option(help="1 is the paper's Eq. 6.")]
Whitening = Annotated[bool, typer.Option(help="Whiten the hidden features for the CASR loss.")]
NormaliseLoss = Annotated[bool, typer.Option(help="Divide the CASR loss by the number of steps.")]
BatchSize = Annotated[int | None, typer.Option(help="Steps in one CASR matrix; the paper has 512.")]
SubBatchSize = Annotated[int | None, typer.Option(help="Steps whitened together. Default: 128.")]


def train(
    dataset: Dataset,
    out: Out,
    split: Split = None,
    backbone: Annotated[str, typer.Option(help=f"{', '.join(CATALOGUE)}.")] = "mstcn2",
    recipe: Annotated[
        str, typer.Option(help="'default' adapts to the data; 'paper' is the authors'.")
    ] = "default",
    preset: Preset = None,
    casr: Casr = True,
    epochs: Epochs = None,
    seed: Seed = None,
    learning_rate: LearningRate = None,
    casr_weight: CasrWeight = None,
    whitening: Whitening = True,
    normalise_loss: NormaliseLoss = True,
    batch_size: BatchSize = None,
    sub_batch_size: SubBatchSize = None,
    device: Device = None,
    overwrite: Overwrite = False,
    tier: Annotated[str | None, typer.Option(help="Of a project. Default: its first.")] = None,
    gaps: Annotated[
        Literal["blank", "unlabelled"] | None,
        typer.Option(help="What the frames between a project's labels mean. It is asked once."),
    ] = None,
) -> None:
    """Train one model, with CASR unless told otherwise.

    Example: casr train data/gtea --split 1 --out runs/gtea1
    """
    from casr_studio.learning.recipes import make_recipe

    chosen = make_recipe(
        recipe,
        backbone,
        preset,
        casr=casr,
        epochs=epochs,
        seed=seed,
        learning_rate=learning_rate,
        casr_weight=casr_weight,
        whitening=whitening,
        normalise_loss=normalise_loss,
        batch_size=batch_size,
        sub_batch_size=sub_batch_size,
    )
    _train(dataset, split, chosen, out, device, None, overwrite, tier, gaps)


def refine(
    run: Annotated[Path, typer.Argument(help="The trained or imported run to start from.")],
    dataset: Dataset,
    out: Out,
    split: Split = None,
    casr: Casr = True,
    epochs: Epochs = None,
    seed: Seed = None,
    learning_rate: LearningRate = None,
    casr_weight: CasrWeight = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune a run with CASR, into a new run.

    For a fair comparison, do the same with --no-casr: it takes the same extra steps.

    Example: casr refine runs/imported data/gtea --split 1 --out runs/refined
    """
    from casr_studio.learning.recipes import refining_recipe
    from casr_studio.learning.runs import read_run

    chosen = refining_recipe(
        read_run(run).recipe,
        casr=casr,
        epochs=epochs,
        seed=seed,
        learning_rate=learning_rate,
        casr_weight=casr_weight,
    )
    _train(dataset, split, chosen, out, device, run, overwrite)


def _train(
    dataset: Path,
    split: int | None,
    recipe: "Recipe",
    out: Path,
    device: str | None,
    start_from: Path | None,
    overwrite: bool,
    tier: str | None = None,
    gaps: str | None = None,
) -> None:
    from casr_studio.learning import training
    from casr_studio.learning.devices import choose_device, describe_device
    from casr_studio.learning.runs import RECORD, read_run
    from casr_studio.workflows.datasets import load_dataset
    from casr_studio.workflows.project_examples import Gaps

    chosen = choose_device(device)
    was_finished = not overwrite and (out / RECORD).is_file() and read_run(out).finished
    if device is None and (warning := describe_device().warning):
        notice(f"warning: {warning}")
    with progress_bar() as monitor:
        found = load_dataset(dataset, split, monitor, tier=tier, gaps=Gaps(gaps) if gaps else None)
        training_set = found.training_set()
        for line in found.left_out:
            notice(line)
        run = training.train(training_set, recipe, out, monitor, str(chosen), start_from, overwrite)
    if was_finished:
        notice(f"{out} already holds this run, so nothing was trained. --overwrite trains again.")
    print(
        f"{out}: {CATALOGUE[recipe.backbone].title} {'with' if recipe.casr else 'without'} CASR, "
        f"{counted(run.plan.epochs, 'epoch')} on {counted(len(run.trained_on), 'recording')}"
        f" ({chosen})"
    )
