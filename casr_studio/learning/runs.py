"""A run's folder: its record as JSON, and its weights as safetensors. Imports no torch."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError, safe_open

from casr_studio.analysis.decoding import Priors
from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.tracks import Exposure
from casr_studio.core.words import counted
from casr_studio.features.model_inputs import PoseFeatures, PoseView, model_input
from casr_studio.formats.streams.features import FeatureSource, open_features
from casr_studio.learning.examples import FeatureKind, features_digest
from casr_studio.learning.plans import Plan, RefinerPlan
from casr_studio.learning.recipes import Recipe
from casr_studio.nets.catalogue import find_entry

VERSION = 2
RECORD = "run.json"
WEIGHTS = "model.safetensors"
REFINER = "refiner.safetensors"
EXAMPLES = "examples.safetensors"
RESUME = "resume.safetensors"
FILES = (WEIGHTS, REFINER, EXAMPLES, RESUME, RECORD)
"""All that a run's folder may hold. Whoever copies a run copies the record last."""


class DamagedRunError(InputError):
    """A run's file cannot be read. Training into its folder replaces it."""


class Seen(BaseModel):
    """A recording that a run has read. Format 1 kept no `digest` of its features."""

    model_config = ConfigDict(frozen=True)

    name: str
    digest: str = ""
    exposure: Exposure = Exposure.TRAINED
    while_adapting: bool = False


class Run(BaseModel):
    """One model, and how it came about."""

    model_config = ConfigDict(frozen=True)

    folder: Path = Field(exclude=True)
    recipe: Recipe
    plan: Plan
    refiner: RefinerPlan | None = None
    tier: str = ""
    labels: tuple[str, ...]
    label_ids: dict[str, int] = {}
    """The labels' ids in the project that it was trained in."""
    feature_width: int
    feature_origin: str = ""
    pose_view: PoseView | None = None
    pose_parts: tuple[str, ...] = ()
    recordings: tuple[Seen, ...] = ()
    imported: bool = False
    """It began as a checkpoint, whose own training is unknown."""
    fresh_segments: int = 0
    """The segments that were labelled when its weights were last fresh."""
    priors: Priors | None = None
    finished: bool = False
    log: tuple[dict[str, float], ...] = ()
    """Per epoch, the mean of each of the backbone's losses. It is written with the weights."""
    fingerprint: str
    """A digest of the inputs, which tells whether a later call asks for this same run."""

    @property
    def trained_on(self) -> tuple[str, ...]:
        return self._names(Exposure.TRAINED)

    @property
    def adapted_to(self) -> tuple[str, ...]:
        return self._names(Exposure.ADAPTED)

    @property
    def has_casr_loss(self) -> bool:
        """Tell whether Eq. 6 is part of the backbone's training."""
        return self.recipe.casr and self.plan.casr_weight > 0

    @property
    def has_casr(self) -> bool:
        return self.refiner is not None or self.has_casr_loss

    @property
    def feature_kind(self) -> FeatureKind:
        return FeatureKind(self.feature_width, self.feature_origin, self.pose_view, self.pose_parts)

    def input_from(self, features: FeatureSource) -> FeatureSource:
        """Return the rows that this run reads from a file, or refuse the file."""
        features = self._as_read(features)
        self.feature_kind.check(features, f"the model {self.folder}")
        return features

    def exposure(self, name: str, features: FeatureSource) -> Exposure:
        """Say what the run has seen of a recording. Its features decide; in format 1, its name."""
        digest = features_digest(self._as_read(features))
        found = {
            seen.exposure
            for seen in self.recordings
            if (seen.digest == digest if seen.digest else seen.name == name)
        }
        if Exposure.TRAINED in found:
            return Exposure.TRAINED
        if self.imported:
            return Exposure.UNKNOWN
        return Exposure.ADAPTED if found else Exposure.UNSEEN

    def _as_read(self, features: FeatureSource) -> FeatureSource:
        if isinstance(features, PoseFeatures):
            # Format 1 and checkpoints read a pose file's columns as they are.
            return features if self.pose_view else open_features(features.path)
        return model_input(features, self.pose_view) if self.pose_view else features

    def _names(self, exposure: Exposure) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.name for s in self.recordings if s.exposure is exposure))


def describe_run(run: Run) -> str:
    """Say what a run is, in words that suit both its backbone's answer and CASR's."""
    parts = [find_entry(run.recipe.backbone).title]
    if run.imported:
        parts.append("imported")
    elif run.recipe.name == "paper":
        parts.append("paper's recipe")
    if run.log:
        recordings = counted(len(run.trained_on), "recording")
        parts += [f"{counted(len(run.log), 'epoch')} on {recordings}", f"seed {run.recipe.seed}"]
    if run.adapted_to:
        parts.append(f"adapted to {len(run.adapted_to):,} more")
    return ", ".join(parts)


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
        if stored["version"] == 1:
            stored = _from_format_1(stored)
        return Run.model_validate(stored | {"folder": folder})
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedRunError(f"{path} is damaged. Restore it, or train again.") from error


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    names = stored["trained_on"]
    return stored | {"recordings": [{"name": name} for name in names], "imported": not names}


def write_run(run: Run) -> None:
    text = json.dumps({"version": VERSION, **run.model_dump(mode="json")}, indent=1)
    with replacing(run.folder / RECORD) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def claim_folder(run: Run, overwrite: bool) -> Run:
    """Make `run.folder` this run's, and return its record there, which may be a finished one.

    Another run is replaced only with `overwrite`, and other files never are. What is damaged is
    trained again.
    """
    folder = run.folder
    present = _present_run(folder)
    if present and not overwrite:
        if present.fingerprint != run.fingerprint:
            raise InputError(
                f"{folder} holds {'a finished' if present.finished else 'an unfinished'} run with "
                "other data or settings. Choose another folder, or replace it with --overwrite."
            )
        if is_whole(present):
            return present
    write_run(run)
    for name in (WEIGHTS, REFINER, EXAMPLES, RESUME):
        (folder / name).unlink(missing_ok=True)
    return run


def is_whole(run: Run) -> bool:
    """Tell whether the files that a run's record promises are there, and as long as they say."""
    names = [RESUME] if (run.folder / RESUME).exists() else []
    if run.finished or run.log:
        names.append(WEIGHTS)
    if run.finished and run.refiner:
        names += [REFINER, EXAMPLES]
    try:
        for name in names:
            with safe_open(run.folder / name, "numpy"):
                pass
    except (SafetensorError, OSError):
        return False
    return True


def holds_finished_run(folder: Path) -> bool:
    try:
        run = read_run(folder)
    except InputError:
        return False
    return run.finished and is_whole(run)


def _present_run(folder: Path) -> Run | None:
    """Return the run in a folder, or None if it is free: empty, or holding only a damaged run."""
    names = {path.name for path in folder.glob("*") if not path.name.startswith(".")}
    if RECORD in names:
        try:
            return read_run(folder)
        except DamagedRunError:
            # Other programs write a run.json too, so our weights must lie beside it.
            if names & {WEIGHTS, RESUME}:
                return None
    if names or folder.is_file():
        raise InputError(f"{folder} already holds other data. Choose a new or empty folder.")
    return None
