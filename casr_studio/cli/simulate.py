"""`casr simulate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar
from casr_studio.cli.train import Dataset, Device, Split, say_device
from casr_studio.core.errors import InputError


def simulate(
    run: Annotated[Path, typer.Argument(help="The run that makes the suggestions.")],
    dataset: Dataset,
    split: Split = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON only.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the curve: .png, .svg or .pdf.")] = None,
    device: Device = None,
) -> None:
    """Count the corrections that a simulated annotator needs to reach 95% accuracy.

    It works through the test recordings, with the run's suggestions and from scratch.

    Example: casr simulate runs/gtea1 data/gtea --split 1 --plot corrections.png
    """
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{plot} cannot hold the plot. End its name in .png, .svg or .pdf.")

    from casr_studio.learning.model import Model
    from casr_studio.project.project import Project
    from casr_studio.workflows import simulate as simulating
    from casr_studio.workflows.datasets import load_dataset

    say_device(device)
    model = Model.load(run, device)
    tier = model.run.tier if model.run.tier and Project.exists(dataset) else None
    with progress_bar() as monitor:
        data = load_dataset(dataset, split, monitor, tier=tier)
        result = simulating.simulate(model, data.test, data.background, monitor)
    if result.left_out:
        notice(f"Left out, since the run trained on them: {', '.join(result.left_out)}")
    if plot:
        simulating.plot_simulation(result, plot)
    helped, from_scratch = map(simulating.mean_curve, (result.helped, result.from_scratch))
    if as_json:
        report = {
            "corrections_per_video": result.corrections_per_video,
            "from_scratch_per_video": result.from_scratch_per_video,
            "videos": len(result.names),
            "accuracy_curve": helped,
            "from_scratch_curve": from_scratch,
        }
        print(json.dumps(report, indent=2))
        return
    print(f"Simulated corrections a video to 95% accuracy, over {len(result.names)} videos")
    print(f"  with suggestions  {result.corrections_per_video:5.1f}  {_milestones(helped)}")
    print(f"  from scratch      {result.from_scratch_per_video:5.1f}  {_milestones(from_scratch)}")


def _milestones(curve: list[float]) -> str:
    """Show the accuracy at a few points, in text that any terminal can print."""
    shown = [count for count in (0, 1, 2, 5, 10, 20, 50, 100) if count < len(curve)]
    return ", ".join(f"{curve[count]:.0f}% after {count}" for count in shown)
