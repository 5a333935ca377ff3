"""Replaying training steps as CUDA graphs, which spares the host a call for every operator."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

Inputs = dict[str, Tensor]

WARM_UP_STEPS = 2
"""Steps of a new shape that run as usual, so that libraries have set themselves up for it."""


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Inputs
    result: Tensor


class GraphedStep:
    """Calls `step`, through one graph for each shape of its inputs. Use it on a `side_stream`.

    `step` must depend on tensors alone, since a graph repeats every choice that Python made.
    After one capture has failed, shapes without a graph are always run as usual.
    """

    def __init__(self, step: Callable[[Inputs], Tensor]) -> None:
        self.step, self.failed = step, False
        self.captured: dict[object, _Captured] = {}
        self._seen: Counter[object] = Counter()
        # Graphs can share memory, since they take turns and each result is copied at once.
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, inputs: Inputs) -> Tensor:
        shapes = tuple((name, tensor.shape) for name, tensor in inputs.items())
        if self._seen[shapes] == WARM_UP_STEPS and not self.failed:
            self._capture(shapes, inputs)
        self._seen[shapes] += 1
        if shapes not in self.captured:
            return self.step(inputs)
        graph, kept, result = self.captured[shapes]
        for name, tensor in inputs.items():
            kept[name].copy_(tensor)
        graph.replay()
        return result.clone()

    def _capture(self, shapes: object, inputs: Inputs) -> None:
        """Record a step without running it."""
        kept = {name: tensor.clone() for name, tensor in inputs.items()}
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        usable_state = generator.clone_state()
        # On the current stream, a failure cannot leave torch switched to another.
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
                result = self.step(kept)
        except RuntimeError as error:
            # A broken capture leaves the generator's state refusing to draw outside a graph.
            generator.graphsafe_set_state(usable_state)
            self.failed = True
            cause = str(error.__context__ or error).partition("\n")[0]
            logging.getLogger(__name__).warning("Training goes on without CUDA graphs: %s", cause)
        else:
            self.captured[shapes] = _Captured(graph, kept, result)


@contextmanager
def side_stream(device: torch.device) -> Iterator[None]:
    """Work on a stream other than the default one, which can neither warm up nor capture."""
    main, side = torch.cuda.current_stream(device), torch.cuda.Stream(device)
    side.wait_stream(main)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)
