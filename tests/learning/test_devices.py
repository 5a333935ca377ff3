import numpy as np
import pytest
import torch

from casr_studio.core.errors import Cancelled, InputError
from casr_studio.learning.devices import choose_device, describe_device
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import BACKBONES, make_recipe
from casr_studio.learning.training import train
from tests.learning.toys import Watcher, accuracy, toy_set

HAS_GPU = choose_device().type != "cpu"
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
needs_cuda = pytest.mark.skipif(choose_device().type != "cuda", reason="there is no CUDA GPU")


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "cuda:x", "meta", ""])
def test_an_unusable_device_is_refused(name):
    with pytest.raises(InputError, match="device"):
        choose_device(name)


@pytest.mark.skipif(HAS_GPU, reason="torch can use the GPU")
def test_a_gpu_that_torch_cannot_use_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert describe_device().warning == ""

    for name, text in [("nvidia-smi", "#!/bin/sh\necho"), ("nvidia-smi.bat", "@echo")]:
        (tmp_path / name).write_text(f"{text} NVIDIA T4\n")
        (tmp_path / name).chmod(0o755)

    assert describe_device().name == "CPU"
    assert describe_device().warning.startswith("NVIDIA T4 is present, but")


@needs_gpu
@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_run_resumed_on_the_gpu_learns_and_predicts_as_on_the_cpu(tmp_path, backbone):
    data, recipe = toy_set(tmp_path), make_recipe(backbone=backbone, epochs=40)
    with pytest.raises(Cancelled):
        train(data, recipe, tmp_path / "run", Watcher(cancel_at_epoch=2.5))
    run = train(data, recipe, tmp_path / "run")

    example = data.examples[0]
    gpu, cpu = (Model.load(run.folder, on).predict(example.features) for on in (None, "cpu"))

    assert accuracy(gpu.raw, example.labels) > 0.8
    np.testing.assert_allclose(gpu.probabilities, cpu.probabilities, atol=0.02)


@needs_cuda
def test_running_out_of_gpu_memory_shortens_the_pieces(tmp_path):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        run = train(toy_set(tmp_path, 1, 2000), make_recipe("paper", epochs=1), tmp_path / "run")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert run.plan.longest_piece <= 5010
