"""The settings that a recipe comes to on given data. Imports no torch."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from casr_studio.analysis.doubt import BACKBONE_SOFTENING, REFINED_SOFTENING, temperature
from casr_studio.features.model_inputs import PoseFeatures
from casr_studio.learning.examples import Example
from casr_studio.learning.probes import order_regularity, separability
from casr_studio.learning.recipes import Recipe
from casr_studio.nets.catalogue import find_entry, paper_settings

STEPS_PER_SEGMENT, MOST_STEPS_PER_SEGMENT = 8, 80
STEPS_PER_SHORT_ACTION = 2.5
READINGS_GROWTH = 0.45
"""Training grows by this power of the labels: ten times as many take 2.8 times as long."""
READINGS_PER_SEGMENT, READINGS_PER_PIECE = 48, 100
LEAST_READINGS, LEAST_EPOCHS = 150, 3
REFINER_STEPS = (150, 400)
"""With few labelled segments and with many."""
REFINER_STEP_COST = 0.45
"""In steps of the default backbone, with the shallow learner's fit counted in."""
BACKBONE_SHARES = (0.25, 0.8)
FOREST_SHARE, RECURRENCES = 0.35, (4, 8)
"""The forest's vote grows as a typical label comes from 4 to 8 times in a recording."""
OUTSIDE_SHARE = 0.5
"""Of a model that was trained elsewhere, whose strength the labels here say nothing of."""
FEW_AND_MANY_SEGMENTS = (30, 600)
ADAPTING_STEPS, ADAPTING_MIXING = 200, 0.7
ADAPTING_ROUNDS = 3
"""The refiner learns in each, from the reading of the round before. The backbone joins the last."""
USUAL_POSE_OFFSET = 0.1
"""Pose features already ignore place and size, so a small offset is how an animal behaves."""
REFINER_PIECE, REFINER_PIECES, REFINER_MIXING = 128, 3, 0.3
LONGEST_PIECE = 640
LONGEST_PAPER_PIECE = 12_000
"""Above the longest recording of the authors' datasets, so that those are trained on whole."""

Window = Annotated[float, Field(ge=1)]


class Layout(BaseModel):
    """A network's size and how it reads features. Fine-tuning keeps it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    pooling: Literal["mean", "max", "first"]
    window: Window
    """Feature steps that are pooled into one step of the network."""
    test_windows: tuple[Window, ...] = Field(min_length=1)
    standardise: bool = False
    centre: bool = False
    """Also take away each recording's own offset and spread."""
    usual_offset: float = Field(default=0, ge=0)
    """The mean square of an offset, in deviations, that behaviour alone explains."""
    sharpen: bool = False
    """Place boundaries inside a window by the features of single steps."""
    layers: int = Field(default=10, ge=1, le=16)
    refinements: int = Field(default=3, ge=0, le=16)
    padded_length: int = Field(default=0, ge=0, le=LONGEST_PAPER_PIECE)


class Plan(BaseModel):
    """Everything that the training loop needs to know."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    layout: Layout
    epochs: int
    learning_rate: float
    casr_weight: float
    batch_size: int
    longest_piece: int = Field(ge=1)
    """In the network's steps. Longer recordings are split."""
    pieces_per_step: int
    one_cycle: bool = False
    plateau_patience: int | None = None
    weight_decay: float = 0.0
    vary_window: bool = False
    channel_dropout: float = 0.0
    mixing: float = 0.0
    """How strongly other recordings and noise are blended into a piece, from 0 to 1."""
    montage: float = 0.0
    """The share of pieces that are labelled segments in a random order."""
    temperature: float = Field(default=1, ge=1)
    """Of the predictions, for their doubt."""


class RefinerPlan(Plan):
    """How the refiner is trained, and how it is used."""

    backbone_share: float = Field(ge=0, le=1)
    """The backbone's weight in the vote. The refiner's learners share the rest."""
    forest_share: float = Field(default=0, ge=0, le=1)
    """The forest's part of that rest."""
    adapting_steps: int = Field(ge=1)
    untaught: list[int] = []
    """The classes that no training label shows."""


AnyPlan = TypeVar("AnyPlan", bound=Plan)


def make_plan(recipe: Recipe, examples: Sequence[Example], inherited: Layout | None = None) -> Plan:
    """Settle a recipe. With an `inherited` layout the run is a fine-tuning, and so shorter."""
    if recipe.name == "paper":
        plan = paper_plan(recipe)
        if inherited:
            plan = plan.model_copy(update={"layout": inherited, "epochs": plan.epochs // 10})
    else:
        plan = _default_plan(recipe, examples, inherited)
    chosen = recipe.model_dump(
        include={"epochs", "learning_rate", "casr_weight", "batch_size"}, exclude_none=True
    )
    if recipe.longest_piece:
        chosen["longest_piece"] = min(plan.longest_piece, recipe.longest_piece)
    return plan.model_copy(update=chosen)


def refiner_plan(
    examples: Sequence[Example],
    labels: Sequence[str],
    backbone: Plan | None = None,
    most_steps: float = math.inf,
) -> RefinerPlan:
    """Plan the refiner. Without the `backbone`'s plan, it is for a model trained elsewhere.

    It reads the backbone's own steps where those are of its kind.
    """
    if backbone and backbone.layout.centre:
        layout = backbone.layout
    else:
        layout = _default_layout(examples, separability(examples))
    plenty = _plenty(examples)
    steps_per_epoch = math.ceil(_pieces(examples, REFINER_PIECE * layout.window) / REFINER_PIECES)
    steps = min(most_steps, float(np.interp(plenty, (0, 1), REFINER_STEPS)))
    share = float(np.interp(plenty, (0, 1), BACKBONE_SHARES)) if backbone else OUTSIDE_SHARE
    forest = FOREST_SHARE * _ramp(_recurrences(examples), *RECURRENCES)
    share *= 1 - forest
    taught = {label for example in examples for label in example.labels.names}
    return RefinerPlan(
        layout=layout,
        epochs=max(1, round(steps / steps_per_epoch)),
        learning_rate=4e-3,
        casr_weight=0,
        batch_size=128,
        longest_piece=REFINER_PIECE,
        pieces_per_step=REFINER_PIECES,
        one_cycle=True,
        channel_dropout=0.3,
        mixing=REFINER_MIXING,
        backbone_share=round(share, 2),
        forest_share=round(forest / (1 - share), 2),
        temperature=_temperature(examples, REFINED_SOFTENING),
        adapting_steps=round(min(most_steps, ADAPTING_STEPS)),
        untaught=[index for index, label in enumerate(labels) if label not in taught],
    )


def adapting_plan(plan: AnyPlan, pieces: int, steps: int) -> AnyPlan:
    """Go on from a plan, briefly, on features so distorted that its own answers can teach it."""
    steps_per_epoch = math.ceil(pieces / plan.pieces_per_step)
    changes = {
        "epochs": max(1, round(steps / steps_per_epoch)),
        "learning_rate": plan.learning_rate / 2,
        "mixing": max(plan.mixing, ADAPTING_MIXING),
        "montage": 0.0,
    }
    return plan.model_copy(update=changes)


def steps_asked_for(recipe: Recipe, plan: Plan, examples: Sequence[Example]) -> float:
    """Return the steps of a training whose epochs were given, which then bound all later stages."""
    return recipe.epochs * _steps_per_epoch(plan, examples) if recipe.epochs else math.inf


def control_epochs(plan: Plan, refiner: RefinerPlan, examples: Sequence[Example]) -> int:
    """Return the epochs of a backbone that cost what its refiner and adapting do together."""
    refiner_steps = refiner.epochs * _steps_per_epoch(refiner, examples)
    refiner_steps += ADAPTING_ROUNDS * refiner.adapting_steps
    steps = refiner.adapting_steps + REFINER_STEP_COST * refiner_steps
    return math.ceil(steps / _steps_per_epoch(plan, examples))


def paper_plan(recipe: Recipe) -> Plan:
    settings = paper_settings(recipe.backbone, recipe.preset)
    pools = settings.window > 1
    return Plan(
        layout=Layout(
            pooling="max" if pools else "first",
            window=settings.window if pools else settings.stride,
            test_windows=settings.test_windows if pools else (settings.stride,),
            padded_length=settings.padded_length,
        ),
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        casr_weight=1.0,
        batch_size=512,
        longest_piece=settings.padded_length or LONGEST_PAPER_PIECE,
        pieces_per_step=settings.pieces_per_step,
        plateau_patience=settings.plateau_patience,
        weight_decay=settings.weight_decay,
        vary_window=settings.vary_window,
        channel_dropout=settings.channel_dropout,
    )


def piece_spans(example: Example, longest: float) -> list[tuple[int, int]]:
    """Split a recording evenly into spans of at most `longest` steps; keep those with labels."""
    labels = example.labels
    edges = np.linspace(0, labels.length, math.ceil(labels.length / longest) + 1).astype(np.int64)
    begun = np.searchsorted(labels.starts, edges[1:])
    ended = np.searchsorted(labels.stops, edges[:-1], side="right")
    return [(int(edges[i]), int(edges[i + 1])) for i in np.flatnonzero(begun > ended)]


def _default_plan(recipe: Recipe, examples: Sequence[Example], inherited: Layout | None) -> Plan:
    entry, ease = find_entry(recipe.backbone), separability(examples)
    layout = inherited or _default_layout(examples, ease, entry.refinements)
    pieces = _pieces(examples, LONGEST_PIECE * layout.window)
    segments = sum(len(example.labels) for example in examples)
    readings = max(
        READINGS_PER_SEGMENT * segments**READINGS_GROWTH,
        READINGS_PER_PIECE * pieces**READINGS_GROWTH,
        LEAST_EPOCHS * pieces,
    )
    readings = max(LEAST_READINGS, readings / 4 if inherited else readings)
    # Blending teaches the network to lean on context. That pays where the features alone are
    # learned by heart, and where there is an order to learn and enough labels to learn it from.
    mixing = min(
        _ramp(ease, 0.6, 0.8),
        _ramp(order_regularity(examples), 0.3, 0.5),
        _ramp(segments, 100, 400),
    )
    # One recording, or labels with gaps between them, show no order that would carry over.
    touching = sum(int((e.labels.starts[1:] == e.labels.stops[:-1]).sum()) for e in examples)
    unordered = len(examples) == 1 or touching < segments / 2 or segments < 30
    redundancy = max(mixing, _ramp(examples[0].features.width, 64, 200))
    return Plan(
        layout=layout,
        epochs=math.ceil(readings / pieces),
        learning_rate=1.5e-3 if inherited else 3e-3,
        casr_weight=0,
        batch_size=128,
        longest_piece=LONGEST_PIECE,
        pieces_per_step=entry.least_pieces,
        one_cycle=True,
        channel_dropout=round(0.1 + 0.2 * redundancy, 2),
        mixing=mixing,
        montage=1 - _ramp(segments, 20, 200) if unordered else 0,
        temperature=_temperature(examples, BACKBONE_SOFTENING),
    )


def _temperature(examples: Sequence[Example], softening: tuple[float, float]) -> float:
    labels = {label for example in examples for label in example.labels.names}
    return temperature(sum(len(example.labels) for example in examples), len(labels), softening)


def _recurrences(examples: Sequence[Example]) -> float:
    """Return how often a typical label comes in a recording that has it."""
    counts = [Counter(example.labels.merged().labels.tolist()) for example in examples]
    labels = set().union(*counts)
    means = [np.mean([own[label] for own in counts if label in own]) for label in labels]
    return float(np.median(means))


def _plenty(examples: Sequence[Example]) -> float:
    """Rise from 0 with few labelled segments to 1 with many."""
    segments = sum(len(example.labels) for example in examples)
    return float(np.interp(math.log(segments), np.log(FEW_AND_MANY_SEGMENTS), (0, 1)))


def _steps_per_epoch(plan: Plan, examples: Sequence[Example]) -> int:
    pieces = _pieces(examples, plan.longest_piece * plan.layout.window)
    return math.ceil(pieces / plan.pieces_per_step)


def _pieces(examples: Sequence[Example], longest: float) -> int:
    return sum(len(piece_spans(example, longest)) for example in examples)


def _ramp(value: float, low: float, high: float) -> float:
    """Rise from 0 at `low` to 1 at `high`, in tenths, so that rounding errors change no plan."""
    return round(float(np.interp(value, (low, high), (0, 1))), 1)


def _default_layout(examples: Sequence[Example], ease: float, refinements: int = 0) -> Layout:
    lengths = defaultdict(list)
    for example in examples:
        for start, stop, label, _ in example.labels.merged():
            lengths[label].append(stop - start)
    median = float(np.median(np.concatenate(list(lengths.values()))))
    shortest = min(float(np.median(of_label)) for of_label in lengths.values())
    window = min(median / STEPS_PER_SEGMENT, shortest / STEPS_PER_SHORT_ACTION)
    window = max(window, median / MOST_STEPS_PER_SEGMENT, 1.0)
    return Layout(
        pooling="mean",
        window=window,
        test_windows=tuple(dict.fromkeys(max(1.0, window * by) for by in (1, 0.8, 1.25))),
        standardise=True,
        centre=True,
        usual_offset=USUAL_POSE_OFFSET if isinstance(examples[0].features, PoseFeatures) else 0,
        sharpen=window >= 2 and ease > 0.7,
        layers=8,
        refinements=refinements,
    )
