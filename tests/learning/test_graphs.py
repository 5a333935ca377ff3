"""Capturing and replaying steps, with a stand-in for CUDA's graphs that works on the CPU.

Like a real graph, it repeats the captured operators on the very same tensors, runs no Python of
the step again, has no effect while capturing, and refuses to read a value. It cannot say whether
CUDA accepts each operator.
"""

import subprocess
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import gpu
from casr_studio.core.errors import Cancelled
from casr_studio.learning import graphs
from casr_studio.learning.devices import StepStyle
from casr_studio.learning.loop import fit
from casr_studio.learning.recipes import BACKBONES
from tests.learning.objectives import learned, toy_batches, toy_objective
from tests.learning.toys import Watcher

GRAPHED = StepStyle(torch.device("cpu"), fixed_shapes=True, pieces=2, graphs=True)
HOST_WORK = ("_local_scalar_dense", "nonzero", "lift_fresh")


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten, self.replays = [], [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func.overloadpacket.__name__ in HOST_WORK:
            raise RuntimeError("operation not permitted when stream is capturing")
        if func.namespace != "aten" or func.is_view or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        for spec, value in zip(func._schema.arguments, args, strict=False):
            if spec.name.startswith("running_") or (spec.alias_info and spec.alias_info.is_write):
                self.overwritten += [(t.data, t.data.clone()) for t in tensors_in(value)]
        result = func(*args, **kwargs)
        self.calls.append((func, args, kwargs, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for func, args, kwargs, result in self.calls:
            again = tensors_in(func(*args, **kwargs))
            for kept, fresh in zip(tensors_in(result), again, strict=True):
                kept.copy_(fresh)


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


@pytest.fixture
def captures(monkeypatch):
    """Every graph whose capture was begun."""
    begun = []

    @contextmanager
    def capturing(graph, pool, stream, capture_error_mode):
        begun.append(graph)
        try:
            with torch.random.fork_rng([]), graph:
                yield
        finally:
            for tensor, earlier in reversed(graph.overwritten):
                tensor.copy_(earlier)

    stand_ins = {name: Mock() for name in ("graph_pool_handle", "current_stream", "Stream")}
    stand_ins |= {"CUDAGraph": Graph, "graph": capturing, "stream": nullcontext}
    stand_ins |= {"current_device": lambda: 0, "default_generators": [Mock()]}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    return begun


def uncaptured(objective, batches, style=GRAPHED):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphs, "WARM_UP_STEPS", -1)
        return fit(objective, batches, style, 0), learned(objective).tolist()


@pytest.mark.parametrize("name", BACKBONES)
def test_replayed_steps_learn_exactly_what_ordinary_ones_do(name, captures, tmp_path):
    batches, objective = toy_batches(tmp_path, epochs=2), toy_objective(name)

    log = fit(objective, batches, GRAPHED, 0)

    assert [graph.replays for graph in captures] == [4 - graphs.WARM_UP_STEPS]
    assert (log, learned(objective).tolist()) == uncaptured(toy_objective(name), batches)


def test_each_shape_gets_one_graph_and_a_resumed_run_captures_again(captures, tmp_path):
    batches, resume = toy_batches(tmp_path, (12, 12, 12, 170), epochs=8), tmp_path / "resume"
    with pytest.raises(Cancelled):
        fit(toy_objective(), batches, GRAPHED, 0, Watcher(cancel_at_epoch=1), resume=resume)
    captures.clear()

    objective = toy_objective()
    log = fit(objective, batches, GRAPHED, 0, resume=resume)

    assert 2 <= len(captures) <= 3
    assert sum(graph.replays for graph in captures) >= 28 - 3 * graphs.WARM_UP_STEPS
    assert (log, learned(objective).tolist()) == uncaptured(toy_objective(), batches)


def test_a_rate_that_a_plateau_halves_reaches_the_graph(captures, tmp_path):
    fields = {"epochs": 8, "one_cycle": False, "learning_rate": 1e-5}
    batches, objective = toy_batches(tmp_path, plateau_patience=0, **fields), toy_objective()

    found = fit(objective, batches, GRAPHED, 0), learned(objective).tolist()

    assert found == uncaptured(toy_objective(), batches)
    assert found != uncaptured(toy_objective(), toy_batches(tmp_path, **fields))


def test_a_step_in_16_bits_can_be_captured(captures, tmp_path):
    batches, style = toy_batches(tmp_path, epochs=2), replace(GRAPHED, bfloat16=True)
    objective = toy_objective()
    found = fit(objective, batches, style, 0), learned(objective).tolist()
    assert captures[0].replays
    assert (
        found == uncaptured(toy_objective(), batches, style) != uncaptured(toy_objective(), batches)
    )


def test_a_failed_capture_is_reported_once_and_changes_nothing(captures, tmp_path, caplog):
    batches, objective = toy_batches(tmp_path, (12, 12, 12, 170)), toy_objective()

    def waiting(batch):
        losses = objective.losses(batch)
        assert losses[0].item() > 0
        return losses

    log = fit(replace(objective, losses=waiting), batches, GRAPHED, 0)

    assert [graph.replays for graph in captures] == [0]
    assert caplog.messages == [
        "Training goes on without CUDA graphs: operation not permitted when stream is capturing"
    ]
    generator = torch.cuda.default_generators[0]
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())
    assert (log, learned(objective).tolist()) == uncaptured(toy_objective(), batches)


def test_the_gpu_benchmark_runs_each_of_its_checks(captures, monkeypatch, capsys):
    monkeypatch.setattr(gpu, "step_style", lambda device: replace(GRAPHED, bfloat16=True))
    monkeypatch.setattr(gpu, "GPU_PIECES", 1)
    monkeypatch.setattr(sys, "argv", ["gpu", "--device", "cpu", "--small", "--backbone", "mstcn"])

    with pytest.raises(SystemExit) as ending:
        gpu.main()

    printed = capsys.readouterr().out
    assert not ending.value.code, printed
    assert printed.count("| ok |") == 7
    assert any(graph.replays for graph in captures)


def test_the_gpu_benchmark_needs_neither_qt_nor_video(request):
    code = "import sys, benchmarks.gpu; sys.exit(bool({'PySide6', 'av', 'cv2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], cwd=request.config.rootpath, check=True)
