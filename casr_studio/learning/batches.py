"""Which rows of which recordings each training step reads. This is planned on the host."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.segmentation import UNLABELLED, Ints
from casr_studio.learning.examples import Example
from casr_studio.learning.plans import Layout, Plan, piece_spans
from casr_studio.learning.pooling import PooledFeatures, Windows, keep_what_fits

WINDOW_JITTER = 0.35
PACE_SPREAD, PACE_STEPS = 0.3, 16
"""The speed of a piece drifts: the spread of its logarithm, and how often it is drawn."""
CLEAN_SHARE = 0.3
"""Pieces left unblended, so that the network still trusts features that look clean."""

_SEGMENTS_IN_MONTAGE = 16


class Piece(NamedTuple):
    recording: int
    start: int
    stop: int


class Drawn(NamedTuple):
    """A piece as one step reads it."""

    parts: Sequence[Windows]
    classes: Ints
    other: Windows | None
    """The piece that it is blended with."""


class Batches:
    """Draws training pieces. All that is random comes from the generator passed.

    It reads the features into memory as far as they fit, unless it is given the `recordings` of
    other batches over the same examples and layout.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        labels: Sequence[str],
        plan: Plan,
        recordings: Sequence[PooledFeatures] | None = None,
    ) -> None:
        if recordings is None:
            recordings = self.opened(examples, plan.layout)
        self.recordings, self.plan = recordings, plan
        self.classes = [example.labels.to_classes(labels) for example in examples]
        self.pieces = [
            Piece(index, *span)
            for index, example in enumerate(examples)
            for span in piece_spans(example, plan.longest_piece * plan.layout.window)
        ]
        self.segments = [
            Piece(index, start, stop)
            for index, example in enumerate(examples if plan.montage else ())
            for start, stop, *_ in example.labels
        ]
        self.steps_per_epoch = math.ceil(len(self.pieces) / plan.pieces_per_step)
        actions = [e.labels.take(~np.isin(e.labels.labels, [BLANK, BACKGROUND])) for e in examples]
        self._middles = [(own.starts + own.stops) // 2 for own in actions]

    @staticmethod
    def opened(examples: Sequence[Example], layout: Layout) -> list[PooledFeatures]:
        cpu = torch.device("cpu")
        recordings = [PooledFeatures(example.features, layout, cpu) for example in examples]
        keep_what_fits(recordings)
        return recordings

    def epoch(self, random: Generator, pieces_at_once: int = 1) -> list[list[Piece]]:
        """Deal every piece into batches of nearly equal size.

        Where `pieces_at_once` is a multiple of the plan's, they are dealt that many times over.
        """
        batches: list[list[Piece]] = [[] for _ in range(self.steps_per_epoch)]
        for _ in range(max(1, pieces_at_once // self.plan.pieces_per_step)):
            dealt = np.array_split(random.permutation(len(self.pieces)), self.steps_per_epoch)
            for batch, indices in zip(batches, dealt, strict=True):
                batch += [self.pieces[index] for index in indices]
        return batches

    def plain(self, piece: Piece) -> tuple[Tensor, Ints]:
        """Return a piece's steps and their classes, without any variation."""
        recording = self.recordings[piece.recording]
        edges = recording.edges(piece.start, piece.stop, self.plan.layout.window)
        return recording.pooled(edges), self.classes_of(piece.recording, edges)

    def counted_classes(self) -> list[Ints]:
        """Return the classes that loss weights are counted on; the authors count every frame."""
        layout = self.plan.layout
        stride = round(layout.window) if layout.pooling == "mean" else 1
        return [classes[::stride] for classes in self.classes]

    def draw(self, piece: Piece, random: Generator) -> Drawn:
        montage = random.random() < self.plan.montage
        parts = self._montage(random) if montage else [self._windows(piece, random)]
        other = None
        if random.random() >= CLEAN_SHARE and self.plan.mixing:
            other = self._windows(self.pieces[random.integers(len(self.pieces))], random)
        return Drawn(parts, np.concatenate([self.classes_of(*part) for part in parts]), other)

    def _montage(self, random: Generator) -> list[Windows]:
        """Join labelled segments in a random order, so that their places cannot be memorised."""
        longest = int(self.plan.longest_piece * self.plan.layout.window / 4)
        parts, room = [], self.plan.longest_piece
        for drawn in random.integers(len(self.segments), size=_SEGMENTS_IN_MONTAGE):
            index, start, stop = self.segments[drawn]
            start += int(random.integers(max(1, stop - start - longest)))
            parts.append(self._windows(Piece(index, start, min(stop, start + longest)), random))
            room -= parts[-1].steps
            if room < self.plan.longest_piece / 4:
                break
        return parts

    def _windows(self, piece: Piece, random: Generator) -> Windows:
        index, start, stop = piece
        layout = self.plan.layout
        window, pace = layout.window, None
        if layout.pooling == "mean":
            window *= math.exp(random.uniform(-WINDOW_JITTER, WINDOW_JITTER))
            changes = int((stop - start) / window / PACE_STEPS)
            pace = np.exp(PACE_SPREAD * random.normal(size=changes + 1))
        elif self.plan.vary_window and random.random() < 0.5:
            least = max(window // 2, math.ceil((stop - start) / self.plan.longest_piece))
            drawn = math.exp(random.uniform(math.log(least), math.log(2 * window)))
            window = max(least, int(drawn))
        return Windows(index, self.recordings[index].edges(start, stop, window, pace))

    def classes_of(self, recording: int, edges: Ints) -> Ints:
        """Return the class of each window between `edges`."""
        classes = self.classes[recording]
        if self.plan.layout.pooling == "mean":
            # The window that holds an action's middle is that action's, however short it is.
            rows, middles = (edges[:-1] + edges[1:]) // 2, self._middles[recording]
            middles = middles[slice(*np.searchsorted(middles, edges[[0, -1]]))]
            rows[np.searchsorted(edges, middles, side="right") - 1] = middles
            return classes[rows]
        if self.plan.layout.pooling == "first":
            return classes[edges[:-1]]
        steps = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        votes = np.zeros((len(edges) - 1, classes.max() + 2), np.int64)
        np.add.at(votes, (steps, classes[edges[0] : edges[-1]]), 1)
        votes = votes[:, :-1]  # The last column took the unlabelled frames.
        return np.where(votes.any(1), votes.argmax(1), UNLABELLED)
