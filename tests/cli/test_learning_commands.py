"""`casr train`, `refine`, `import-checkpoint` and `simulate`."""

import json

import pytest
import torch
from typer.testing import CliRunner

from casr_studio.cli.main import app
from casr_studio.learning.runs import read_run
from casr_studio.nets.backbone import Size
from casr_studio.nets.checkpoints import authors_layout
from casr_studio.nets.registry import build
from tests.learning.toys import write_toy_dataset


@pytest.fixture
def dataset(tmp_path):
    return write_toy_dataset(tmp_path / "toy")


def succeed(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_train_then_simulate(dataset, tmp_path):
    run, plot = tmp_path / "run", tmp_path / "curve.png"
    said = succeed("train", dataset, "--no-casr", "--epochs", 40, "--seed", 3, "--out", run)
    report = json.loads(succeed("simulate", run, dataset, "--json", "--plot", plot))

    assert "MS-TCN++ without CASR, 40 epochs on 2 recordings" in said
    assert (read_run(run).recipe.seed, read_run(run).trained_on) == (3, ("r0", "r1"))
    assert report["corrections_per_video"] < report["from_scratch_per_video"] == 5
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "from scratch" in succeed("simulate", run, dataset)


def test_import_then_refine(dataset, tmp_path):
    layout = authors_layout(build("asrf", Size(8, 3)))
    torch.save({name: torch.zeros(shape) for name, shape in layout.items()}, tmp_path / "m.prm")
    imported, mapping = tmp_path / "imported", dataset / "mapping.txt"

    said = succeed("import-checkpoint", tmp_path / "m.prm", "--mapping", mapping, "--out", imported)
    succeed("refine", imported, dataset, "--epochs", 1, "--out", tmp_path / "refined")

    assert "ASRF, 3 labels, 8 features" in said
    recipe = read_run(tmp_path / "refined").recipe
    assert (recipe.name, recipe.backbone, recipe.casr) == ("paper", "asrf", True)


def test_a_mistake_is_one_line(casr, dataset, tmp_path):
    result = casr("train", dataset, "--backbone", "asfr", "--out", tmp_path / "run")

    assert result.returncode == 1
    assert result.stderr.startswith("error: Unknown backbone 'asfr'. Did you mean 'asrf'?")
    assert result.stderr.count("\n") == 1
