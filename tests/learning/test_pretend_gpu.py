"""Training on a pretend GPU, which keeps real values and counts what a real one does badly."""

import json
import subprocess
import sys

import pytest

from casr_studio.learning.recipes import BACKBONES


@pytest.fixture(scope="module")
def found(shared, tmp_path_factory, request):
    tool, folder = shared / "tools" / "pretend_gpu.py", tmp_path_factory.mktemp("pretend")
    command = [sys.executable, "-m", "tests.learning.on_pretend_gpu", tool, folder]
    done = subprocess.run(
        command, cwd=request.config.rootpath, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone_learns_what_it_does_on_the_cpu(found, name):
    (losses,), (expected,) = found[name]["log"], found[name]["the CPU's log"]
    assert losses["loss"] == pytest.approx(expected["loss"], rel=1e-3)
    # One arg-max that rounding turns changes the CASR loss's target.
    assert losses["CASR loss"] == pytest.approx(expected["CASR loss"], rel=0.03)
    assert found[name]["weights apart"] < 0.02


def test_the_refiner_learns_what_it_does_on_the_cpu(found):
    (losses,), (expected,) = found["refiner"]["log"], found["refiner"]["the CPU's log"]
    assert losses == pytest.approx(expected, rel=1e-3)
    assert found["refiner"]["weights apart"] < 0.02


@pytest.mark.parametrize("name", [*BACKBONES, "refiner"])
def test_steps_have_few_shapes_and_neither_upload_nor_wait(found, name):
    counts = found[name]
    # Five recordings, then eight kinds of input for all the steps at once.
    before_the_steps = {"uploads": 5 + 8, "waits": 0, "strided writes": 0}
    assert counts["shapes"] == 2
    assert counts["after each step"] == [before_the_steps] * 5, counts["places"]
    assert counts["in all"] == before_the_steps | {"waits": 1}, counts["places"]


def test_a_whole_run_trains_and_adapts_there_and_predicts_as_on_the_cpu(found):
    assert found["whole run"]["uploads"] > 0
    assert found["whole run"]["probabilities apart"] < 1e-4
    assert found["whole run"]["strided writes"] == {}
