"""Bringing drawn pieces to the device, and making a batch of them there."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.learning.batches import Batches, Drawn
from casr_studio.learning.devices import StepStyle, feature_budget
from casr_studio.learning.distortion import blended, noisy, without_channels
from casr_studio.learning.graphs import Inputs
from casr_studio.learning.pooling import FeatureTable, Windows
from casr_studio.nets.batch import Batch, masked, stack_padded, steps_inside


class Feeder:
    """With fixed shapes, features that fit stay on the device, and a step's inputs are indices.

    Otherwise the host pools the features, and the inputs hold the rows themselves.
    """

    def __init__(
        self,
        batches: Batches,
        style: StepStyle,
        standardised: Callable[[Tensor], Tensor],
        padded_length: Callable[[int], int],
    ) -> None:
        self.recordings, self.plan, self.style = batches.recordings, batches.plan, style
        self.standardised, self.padded_length = standardised, padded_length
        self.table: FeatureTable | None = None
        size = sum(recording.bytes for recording in self.recordings)
        if style.fixed_shapes and size <= feature_budget(style.device):
            self.table = FeatureTable(self.recordings, self.plan.layout, style.device)

    def inputs(self, pieces: Sequence[Drawn]) -> Inputs:
        """Return all that a step needs from the host, still on the host."""
        lengths = [len(piece.classes) for piece in pieces]
        length = self.padded_length(max(lengths)) if self.style.fixed_shapes else max(lengths)
        classes = [torch.from_numpy(piece.classes) for piece in pieces]
        inputs = {
            "lengths": torch.tensor(lengths),
            "classes": stack_padded(classes, length, UNLABELLED),
            **self._reading("features", [piece.parts for piece in pieces], length),
        }
        # A fixed shape has room for blending even in a step whose pieces are all left clean.
        if self.plan.mixing and (self.style.fixed_shapes or any(piece.other for piece in pieces)):
            others = [piece.other or piece.parts[0].middle(1) for piece in pieces]
            if not self.style.fixed_shapes:
                length = max(other.steps for other in others)
            others = [other.middle(length) for other in others]
            strengths = [self.plan.mixing if piece.other else 0.0 for piece in pieces]
            inputs |= self._reading("others", [[other] for other in others], length)
            inputs["other_lengths"] = torch.tensor([other.steps for other in others])
            inputs["strengths"] = torch.tensor(strengths, dtype=torch.float32)
        return inputs

    def upload(self, steps: Sequence[Inputs]) -> Sequence[Inputs]:
        """Send several steps' inputs to the device, in one copy for each name."""
        if self.style.device.type == "cpu":
            return steps
        sent: list[Inputs] = [{} for _ in steps]
        for name in steps[0]:
            tensors = [inputs[name] for inputs in steps]
            joined = torch.cat([tensor.flatten() for tensor in tensors]).to(self.style.device)
            parts = joined.split([tensor.numel() for tensor in tensors])
            for inputs, part, tensor in zip(sent, parts, tensors, strict=True):
                inputs[name] = part.view(tensor.shape)
        return sent

    def batch(self, inputs: Inputs) -> Batch:
        """Pool, scale and distort a step's pieces on the device."""
        plan, classes = self.plan, inputs["classes"]
        features = self._rows("features", inputs)
        if "others" in inputs:
            others = self._rows("others", inputs), inputs["other_lengths"]
            features = blended(features, classes, *others, inputs["strengths"])
        if plan.layout.standardise:
            features = noisy(features, plan.mixing)
        if plan.channel_dropout:
            features = without_channels(features, plan.channel_dropout)
        inside = steps_inside(inputs["lengths"], classes.shape[1])
        lengths = None if self.style.fixed_shapes else tuple(inputs["lengths"].tolist())
        if lengths is None or len(lengths) > 1:
            features = masked(features, inside)
        return Batch(features, classes, inside, lengths)

    def _reading(self, name: str, pieces: Sequence[Sequence[Windows]], length: int) -> Inputs:
        if self.table:
            spans = np.stack([self.table.spans(parts, length) for parts in pieces])
            return {name: torch.from_numpy(spans), f"{name} taps": self.table.taps(spans)}
        rows = []
        for parts in pieces:
            pooled = [self.recordings[part.recording].pooled(part.edges) for part in parts]
            rows.append(torch.cat(pooled) if len(pooled) > 1 else pooled[0])
        return {name: stack_padded(rows, length)}

    def _rows(self, name: str, inputs: Inputs) -> Tensor:
        if self.table:
            return self.standardised(self.table.pooled(inputs[name], inputs[f"{name} taps"]))
        return self.standardised(inputs[name])
