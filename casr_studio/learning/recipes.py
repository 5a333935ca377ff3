"""What the user asks of a training run. Imports no torch."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.nets import catalogue

BACKBONES = tuple(catalogue.CATALOGUE)
PRESETS = catalogue.PRESETS
LOSS_FIELDS = ("casr_weight", "whitening", "normalise_loss", "batch_size", "sub_batch_size")
"""The settings of Eq. 6, which cannot affect a run without it."""


class Recipe(BaseModel):
    """A field left as None follows from the data, or from the authors under the paper's recipe."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: Literal["default", "paper"] = Field(
        "default", description="'default' adapts to the data; 'paper' is the authors' recipe."
    )
    backbone: str = Field("mstcn2", description=f"The network: {', '.join(BACKBONES)}.")
    preset: str | None = Field(
        None, description=f"The authors' settings for one dataset: {', '.join(PRESETS)}."
    )
    casr: bool = Field(True, description="Add the refiner or, under the paper's recipe, Eq. 6.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the weights, order and augmentation.")
    epochs: int | None = Field(None, ge=1, description="Passes over the training recordings.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="Adam's highest rate.")
    longest_piece: int | None = Field(
        None, ge=64, le=12_000, description="Steps read at once. Fewer need less memory."
    )
    casr_weight: float | None = Field(
        None, ge=0, description="Weight of Eq. 6: 1 under the paper's recipe, and else 0."
    )
    whitening: bool = Field(True, description="Whiten the hidden features for the CASR loss.")
    normalise_loss: bool = Field(True, description="Divide the CASR loss by the number of steps.")
    batch_size: int | None = Field(
        None, ge=2, le=8192, description="Steps in one CASR adjacency matrix."
    )
    sub_batch_size: int = Field(128, ge=2, le=8192, description="Steps that are whitened together.")

    @property
    def sets_idle_loss(self) -> bool:
        """Tell whether it changes a setting of Eq. 6, although that loss is not added."""
        changed = self.model_dump(include=set(LOSS_FIELDS), exclude_defaults=True)
        return bool(changed) and self.name == "default" and self.casr_weight is None


def make_recipe(
    name: str = "default", backbone: str = "mstcn2", preset: str | None = None, **overrides: Any
) -> Recipe:
    """Check the choices and return their recipe. An override of None is left out.

    Letter case does not matter, and a backbone may be given by its title.
    """
    by_title = {entry.title.lower(): key for key, entry in catalogue.CATALOGUE.items()}
    name, preset = name.lower(), preset and preset.lower()
    backbone = by_title.get(backbone.lower(), backbone.lower())
    settings = catalogue.paper_settings(backbone, preset)
    if preset is not None and name != "paper":
        raise InputError(
            f"The preset {preset!r} belongs to the paper's recipe. Choose that, or drop the preset."
        )
    fields = {"seed": settings.seed} if name == "paper" else {}
    fields |= {field: value for field, value in overrides.items() if value is not None}
    try:
        return Recipe.model_validate(
            fields | {"name": name, "backbone": backbone, "preset": preset}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0])
        if field not in Recipe.model_fields:
            hint = did_you_mean(field, Recipe.model_fields)
            raise InputError(f"A recipe has no setting {field!r}.{hint}") from None
        wanted = problem["msg"].replace("Input should", "It must").partition(", unable")[0]
        raise InputError(
            f"The recipe's {field} cannot be {problem['input']!r}. {wanted}."
        ) from None


def refining_recipe(parent: Recipe, **overrides: Any) -> Recipe:
    """Return a run's recipe for fine-tuning it, whose length and rate are chosen anew."""
    kept = parent.model_dump(exclude={"epochs", "learning_rate"})
    return make_recipe(**kept | {k: v for k, v in overrides.items() if v is not None})
