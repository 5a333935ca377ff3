"""A run's folder: its record as JSON, and its weights as safetensors. Imports no torch."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from casr_studio.analysis.decoding import Priors
from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.learning.plans import Plan
from casr_studio.learning.recipes import Recipe

VERSION = 1
RECORD = "run.json"
WEIGHTS = "model.safetensors"
RESUME = "resume.safetensors"


class Run(BaseModel):
    """One model, and how it came about."""

    model_config = ConfigDict(frozen=True)

    folder: Path = Field(exclude=True)
    recipe: Recipe
    plan: Plan
    labels: tuple[str, ...]
    feature_width: int
    feature_origin: str = ""
    trained_on: tuple[str, ...] = ()
    priors: Priors | None = None
    finished: bool = False
    log: tuple[dict[str, float], ...] = ()
    """Per epoch, the mean of each loss."""
    fingerprint: str
    """A digest of the inputs, which tells whether a later call asks for this same run."""


def read_run(folder: Path) -> Run:
    path = Path(folder, RECORD)
    if not path.is_file():
        raise InputError(
            f"{folder} is not a run: it has no {RECORD}. "
            "Choose a folder that training or importing a checkpoint made."
        )
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise InputError(f"{folder} comes from a newer CASR Studio. Update it to use this run.")
        return Run.model_validate(stored | {"folder": folder})
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Restore it, or train again.") from error


def write_run(run: Run) -> None:
    text = json.dumps({"version": VERSION, **run.model_dump(mode="json")}, indent=1)
    with replacing(run.folder / RECORD) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def claim_folder(run: Run, overwrite: bool) -> Run:
    """Make `run.folder` this run's, and return its record there, which may be a finished one.

    Another run is replaced only with `overwrite`, and other files never are.
    """
    folder = run.folder
    if (folder / RECORD).exists():
        present = read_run(folder)
        if not overwrite:
            if present.fingerprint == run.fingerprint:
                return present
            raise InputError(
                f"{folder} holds {'a finished' if present.finished else 'an unfinished'} run with "
                "other data or settings. Choose another folder, or replace it with --overwrite."
            )
    elif folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
        raise InputError(f"{folder} already holds other data. Choose a new or empty folder.")
    (folder / RESUME).unlink(missing_ok=True)
    write_run(run)
    return run
