"""Making a run from a checkpoint that a backbone's authors' code saved."""

import hashlib
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch

from casr_studio.core.errors import InputError
from casr_studio.learning.network import Network, finish_run
from casr_studio.learning.plans import paper_plan
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.runs import Run, claim_folder
from casr_studio.nets.checkpoints import load_authors

_TELLING_LABELS = {
    "gtea": {"scoop", "fold", "shake", "spread"},
    "50salads": {"action_start", "cut_tomato", "serve_salad_onto_plate"},
    "breakfast": {"SIL", "take_bowl", "pour_cereals"},
}


def import_checkpoint(
    file: Path, labels: Sequence[str], out: Path, preset: str | None = None, overwrite: bool = False
) -> Run:
    """Recognise the backbone, and store it as a finished run without CASR or priors.

    `labels` names the classes in order. `preset` says how the model reads features: a checkpoint
    does not record that it was trained on every second frame, or on pooled ones. By default
    the labels tell which of the authors' datasets it is.
    """
    name, backbone = load_authors(_read_state(file), str(file))
    classes = backbone.size.classes
    if len(labels) != classes or len(set(labels)) != classes:
        raise InputError(
            f"{file} has {classes} classes, but the mapping names {len(set(labels))}. "
            "Give the mapping.txt that it was trained with."
        )
    preset = preset or next((p for p, mark in _TELLING_LABELS.items() if mark <= set(labels)), None)
    recipe = make_recipe("paper", name, preset, casr=False)
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(repr((tuple(labels), preset)).encode())
    run = Run(
        folder=out,
        recipe=recipe,
        plan=paper_plan(recipe),
        labels=tuple(labels),
        feature_width=backbone.size.features,
        imported=True,
        fingerprint=digest.hexdigest(),
    )
    run = claim_folder(run, overwrite)
    if run.finished:
        return run
    network = Network(run)
    network.backbone.load_state_dict(backbone.state_dict())
    return finish_run(run, network)


def _read_state(file: Path) -> object:
    if not file.is_file():
        raise InputError(f"{file} is not a file. Give the checkpoint, such as epoch-50.model.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # Unpickling damaged bytes can raise nearly anything.
        raise InputError(
            f"{file} is damaged, or is not a checkpoint of weights alone, and loading anything "
            "else could run code. Save the model's state_dict() with torch.save, and import that."
        ) from error
