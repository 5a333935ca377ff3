import sys

import numpy as np
import pytest
import torch

from casr_studio.core.errors import Cancelled, CasrError, InputError
from casr_studio.learning.devices import choose_device, describe_device, device_sentence, step_style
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


@pytest.mark.skipif(HAS_GPU or sys.platform == "win32", reason="it needs a pretend nvidia-smi")
@pytest.mark.parametrize(
    ("cuda", "capability", "driver", "advice"),
    [
        (None, "8.6", "580.65.06", "built without CUDA. Install a CUDA build"),
        ("13.0", "8.6", "570.133.07", "driver 580 or later, and yours is 570.133.07. Update"),
        ("13.0", "6.1", "580.65.06", "needs a Turing card"),
        ("13.0", "7.0", "535.1", "Install torch's build for CUDA 12.6"),
        ("12.6", "", "470.82", "needs driver 525"),
        ("12.6", "6.1", "570.1", "Check CUDA_VISIBLE_DEVICES"),
        ("13.0", "7.5", "580.65.06", "Check CUDA_VISIBLE_DEVICES"),
        ("13.0", "[N/A]", "", "Check CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_sentence_says_why_a_gpu_is_not_used(
    tmp_path, monkeypatch, cuda, capability, driver, advice
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert device_sentence() == "Computing on the CPU."

    answers = {"name": "Card 9", "compute_cap": capability, "driver_version": driver}
    cases = "".join(f"*={field}) echo '{said}';; " for field, said in answers.items() if said)
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ncase $1 in {cases}*) exit 2;; esac\n")
    (tmp_path / "nvidia-smi").chmod(0o755)

    assert device_sentence().startswith("Computing on the CPU. Card 9 is present, but")
    assert advice in device_sentence("auto")
    assert device_sentence("cpu") == "Computing on the CPU."
    with pytest.raises(InputError, match=advice):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("device", "capability", "options", "expected"),
    [
        ("cpu", None, {}, (False, 1, False, False)),
        ("mps", None, {}, (True, 4, False, False)),
        ("cuda", (8, 6), {}, (True, 4, True, True)),
        ("cuda", (7, 5), {}, (True, 4, True, False)),
        ("cuda", (8, 6), {"exact": True}, (True, 1, True, False)),
        ("cuda", (8, 6), {"masks": False}, (False, 1, False, False)),
    ],
)
def test_each_device_gets_the_steps_that_suit_it(
    monkeypatch, device, capability, options, expected
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    style = step_style(torch.device(device), **options)
    assert (style.fixed_shapes, style.pieces, style.graphs, style.bfloat16) == expected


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
def test_running_out_of_gpu_memory_is_said_and_can_be_resumed(tmp_path):
    data, recipe = toy_set(tmp_path, 1, 2000), make_recipe("paper", epochs=1)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(CasrError, match="ran out of memory"):
            train(data, recipe, tmp_path / "run")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert train(data, recipe, tmp_path / "run").finished
