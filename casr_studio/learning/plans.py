"""The settings that a recipe comes to on given data. Imports no torch."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from casr_studio.learning.examples import Example
from casr_studio.learning.probes import order_regularity, separability
from casr_studio.learning.recipes import Recipe, make_recipe
from casr_studio.nets.catalogue import find_entry, paper_settings

STEPS_PER_SEGMENT, MOST_STEPS_PER_SEGMENT = 8, 80
STEPS_PER_SHORT_ACTION = 2.5
READINGS_PER_ROOT_SEGMENT = 36
"""Pieces read in all, over the square root of the number of labelled segments."""
LEAST_READINGS, LEAST_EPOCHS = 150, 15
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


def refiner_plan(examples: Sequence[Example]) -> Plan:
    return _default_plan(make_recipe(), examples, None)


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
    layout = inherited or _default_layout(examples, ease)
    pieces = sum(len(piece_spans(example, LONGEST_PIECE * layout.window)) for example in examples)
    segments = sum(len(example.labels) for example in examples)
    readings = max(READINGS_PER_ROOT_SEGMENT * math.sqrt(segments), LEAST_EPOCHS * pieces)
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
    )


def _ramp(value: float, low: float, high: float) -> float:
    """Rise from 0 at `low` to 1 at `high`, in tenths, so that rounding errors change no plan."""
    return round(float(np.interp(value, (low, high), (0, 1))), 1)


def _default_layout(examples: Sequence[Example], ease: float) -> Layout:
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
        sharpen=window >= 2 and ease > 0.7,
        layers=8,
        refinements=2,
    )
