"""`casr train` and `casr refine`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor
from casr_studio.core.words import counted
from casr_studio.nets.catalogue import CATALOGUE, PRESETS

if TYPE_CHECKING:
    from casr_studio.learning.examples import TrainingSet

Dataset = Annotated[Path, typer.Argument(help="A project, or a folder in the MS-TCN layout.")]
Split = Annotated[int | None, typer.Option(help="The dataset's split to use.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. Default: the best.")]
Out = Annotated[Path, typer.Option(help="The run's folder. An unfinished run there is resumed.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a run that is in --out.")]
Preset = Annotated[
    str | None, typer.Option(help=f"The authors' settings for {', '.join(PRESETS)}.")
]
Casr = Annotated[bool, typer.Option(help="Add the refiner or, under the paper's recipe, Eq. 6.")]
Epochs = Annotated[int | None, typer.Option(help="Default: the recipe's choice.")]
Seed = Annotated[int | None, typer.Option(help="Seeds the weights, order and augmentation.")]
LearningRate = Annotated[float | None, typer.Option(help="Adam's highest rate.")]
CasrWeight = Annotated[
    float | None, typer.Option(help="Of Eq. 6: 1 under the paper's recipe, else 0.")
]
Whitening = Annotated[bool, typer.Option(help="Whiten the hidden features for the CASR loss.")]
NormaliseLoss = Annotated[bool, typer.Option(help="Divide the CASR loss by the number of steps.")]
BatchSize = Annotated[int | None, typer.Option(help="Steps in one CASR matrix; the paper has 512.")]
SubBatchSize = Annotated[int | None, typer.Option(help="Steps whitened together. Default: 128.")]
LongestPiece = Annotated[
    int | None, typer.Option(help="Steps read at once. Fewer need less memory.")
]
Tier = Annotated[str | None, typer.Option(help="Of a project. Default: its first.")]
GapsMean = Annotated[
    Literal["blank", "unlabelled"] | None,
    typer.Option(help="What the frames between a project's labels mean. It is asked once."),
]
Format = Annotated[
    str, typer.Option("--format", help="A format of casr convert, such as result or table.")
]
Probabilities = Annotated[
    bool,
    typer.Option("--probabilities", help="Also write <name>.npy, labels × rows, and mapping.txt."),
]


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
    longest_piece: LongestPiece = None,
    place: Annotated[
        bool, typer.Option(help="With poses, also use where the bodies are, and how they lie.")
    ] = True,
    device: Device = None,
    overwrite: Overwrite = False,
    tier: Tier = None,
    gaps: GapsMean = None,
) -> None:
    """Train a backbone and, unless told otherwise, its CASR refiner.

    Example: casr train data/gtea --split 1 --out runs/gtea1
    """
    from casr_studio.features.model_inputs import without_place
    from casr_studio.learning import training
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
        longest_piece=longest_piece,
    )
    if chosen.sets_idle_loss:
        notice("warning: Eq. 6 is off, so its settings change nothing. Add --casr-weight.")
    say_device(device)
    with _reporting(out, overwrite) as monitor:
        examples = _training_set(dataset, split, tier, gaps, monitor)
        if not place:
            examples = examples.read_by(without_place)
        training.train(examples, chosen, out, monitor, device, overwrite=overwrite)


def refine(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS|RUN",
            help="A folder of any model's probabilities, or a trained or imported run.",
        ),
    ],
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The folder for the labels, or for the new run.")],
    split: Split = None,
    casr: Casr = True,
    epochs: Epochs = None,
    seed: Seed = None,
    learning_rate: LearningRate = None,
    casr_weight: CasrWeight = None,
    to: Format = "frames",
    probabilities: Probabilities = False,
    device: Device = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a run, or others' files, in --out.")
    ] = False,
    tier: Tier = None,
    gaps: GapsMean = None,
) -> None:
    """Put CASR on another model, with a refiner and priors from the dataset's training labels.

    Probabilities, a <name>.npy for each recording, are refined into label files. An imported
    checkpoint keeps its weights, and becomes a new run with a refiner. A run that was trained
    here is fine-tuned first, as a checkpoint also is with --epochs, --learning-rate,
    --casr-weight or --no-casr.

    Example: casr refine their-output data/gtea --split 1 --out refined
    """
    from casr_studio.learning.runs import RECORD
    from casr_studio.workflows.prediction_files import Output
    from casr_studio.workflows.refine import refine_files, refine_run, split_testing

    tuning = {
        "casr": None if casr else False,
        "epochs": epochs,
        "learning_rate": learning_rate,
        "casr_weight": casr_weight,
    }
    tuning = {name: value for name, value in tuning.items() if value is not None}
    is_run = (source / RECORD).exists()
    if is_run and (probabilities or to != "frames"):
        raise InputError(f"{source} is a run: give --format and --probabilities to casr predict.")
    if tuning and not is_run:
        raise InputError(
            f"{source} is not a run, so it cannot be fine-tuned. Leave that option out."
        )
    say_device(device)
    if is_run:
        with _reporting(out, overwrite) as monitor:
            examples = _training_set(dataset, split, tier, gaps, monitor)
            refine_run(source, examples, out, tuning, seed, device, overwrite, monitor)
        return
    output = Output(out, to, probabilities=probabilities, overwrite=overwrite)
    with progress_bar() as monitor:
        split = split_testing(dataset, source) if split is None else split
        examples = _training_set(dataset, split, tier, gaps, monitor)
        written = refine_files(source, dataset, examples, output, seed or 0, device, monitor)
    say_written(written.files, written.notes, out)


def _training_set(
    dataset: Path, split: int | None, tier: str | None, gaps: str | None, monitor: Monitor
) -> "TrainingSet":
    from casr_studio.workflows.datasets import load_dataset
    from casr_studio.workflows.project_examples import Gaps

    answer = Gaps(gaps) if gaps else None
    found = load_dataset(dataset, split, monitor, tier=tier, gaps=answer, with_test=False)
    examples = found.training_set()
    for line in found.left_out:
        notice(line)
    return examples


def say_device(device: str | None) -> None:
    from casr_studio.learning.devices import device_sentence

    notice(device_sentence(device))


def say_written(files: list[Path], notes: list[str], out: Path) -> None:
    for note in notes:
        notice(note)
    notice(f"Wrote {files[0]}." if len(files) == 1 else f"Wrote {len(files):,} files to {out}.")


@contextmanager
def _reporting(out: Path, overwrite: bool) -> Iterator[Monitor]:
    """Show the progress of making a run, and then say what it is."""
    from casr_studio.learning.runs import holds_finished_run, read_run

    was_finished = not overwrite and holds_finished_run(out)
    with progress_bar() as monitor:
        yield monitor
    if was_finished:
        notice(f"{out} already holds this run, so nothing was trained. --overwrite trains again.")
    run = read_run(out)
    trained = f"{counted(len(run.log), 'epoch')} on" if run.log else "refined on"
    print(
        f"{out}: {CATALOGUE[run.recipe.backbone].title} {'with' if run.has_casr else 'without'} "
        f"CASR, {trained} {counted(len(run.trained_on), 'recording')}"
    )
