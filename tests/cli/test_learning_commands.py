"""`casr train`, `predict`, `refine`, `import-checkpoint` and `simulate`."""

import json
import tomllib

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from casr_studio import Project
from casr_studio.cli.main import app
from casr_studio.core.errors import InputError, OverwriteError
from casr_studio.core.progress import SILENT
from casr_studio.learning.runs import WEIGHTS, read_run
from casr_studio.nets.backbone import Size
from casr_studio.nets.checkpoints import authors_layout
from casr_studio.nets.registry import build
from casr_studio.workflows.dataset_figures import dataset_figure_data
from tests.learning.toys import stretched, write_toy_dataset
from tests.predictions import believing


@pytest.fixture
def dataset(tmp_path):
    return write_toy_dataset(tmp_path / "toy")


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def succeed(*arguments):
    return invoke(*arguments).stdout


def accuracy(file, dataset):
    truth = (dataset / "groundTruth" / file.name).read_text().split()
    return np.mean(np.array(file.read_text().split()) == truth)


def test_train_then_simulate(dataset, tmp_path):
    run, plot = tmp_path / "run", tmp_path / "curve.png"
    said = succeed("train", dataset, "--no-casr", "--epochs", 40, "--seed", 3, "--out", run)
    report = json.loads(succeed("simulate", run, dataset, "--json", "--plot", plot))

    assert "MS-TCN++ without CASR, 40 epochs on 2 recordings" in said
    assert (read_run(run).recipe.seed, read_run(run).trained_on) == (3, ("r0", "r1"))
    assert report["corrections_per_video"] < report["from_scratch_per_video"] == 5
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "from scratch" in succeed("simulate", run, dataset)


def test_predicting_with_casr_without_it_and_adapted_after_the_dataset_has_moved(dataset, tmp_path):
    run = tmp_path / "run"
    for file in (dataset / "features" / "r2.npy", dataset / "groundTruth" / "r2.txt"):
        file.rename(tmp_path / file.name)
        file.write_bytes(b"\0 Training must not read a test recording.")
    assert "Computing on" in invoke("train", dataset, "--epochs", 10, "--out", run).stderr
    (tmp_path / "r2.txt").replace(dataset / "groundTruth" / "r2.txt")
    dataset = dataset.rename(tmp_path / "moved")
    before = {path: path.read_bytes() for path in run.iterdir()}

    found = []
    for option in ("--no-casr", "--casr", "--adapt"):
        out = tmp_path / option
        invoke("predict", run, tmp_path / "r2.npy", option, "--probabilities", "--out", out)
        found.append(np.load(out / "r2.npy"))
        assert found[-1].shape == (3, 80)
        assert (out / "mapping.txt").read_text() == "0 a\n1 b\n2 c\n"

    assert len({probabilities.tobytes() for probabilities in found}) == 3
    assert accuracy(tmp_path / "--adapt" / "r2.txt", dataset) > 0.9
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    seen = invoke("predict", run, dataset / "features" / "r0.npy", "--out", tmp_path / "seen")
    assert "trained on 'r0'" in seen.stderr
    with pytest.raises(InputError, match="is an input"):
        invoke("predict", run, tmp_path / "r2.npy", "--probabilities", "--out", tmp_path)


@pytest.fixture
def imported(dataset, tmp_path):
    layout = authors_layout(build("asrf", Size(8, 3)))
    torch.save({name: torch.zeros(shape) for name, shape in layout.items()}, tmp_path / "m.prm")
    run, mapping = tmp_path / "imported", dataset / "mapping.txt"
    said = succeed("import-checkpoint", tmp_path / "m.prm", "--mapping", mapping, "--out", run)
    assert "ASRF, 3 labels, 8 features" in said
    return run


def test_a_checkpoint_gets_a_refiner_and_keeps_its_weights(imported, dataset, tmp_path):
    refined, out = tmp_path / "refined", tmp_path / "out"

    succeed("refine", imported, dataset, "--out", refined)
    said = invoke("predict", refined, dataset, "--split", 1, "--adapt", "--out", out).stderr

    assert (refined / WEIGHTS).read_bytes() == (imported / WEIGHTS).read_bytes()
    assert accuracy(out / "r2.txt", dataset) > 0.7  # The checkpoint itself knows nothing.
    assert "checkpoint's output was decoded" in said
    assert "decoded" not in invoke("predict", imported, dataset, "--raw", "--out", out).stderr


def test_a_checkpoint_is_fine_tuned_with_equation_6_when_given_epochs(imported, dataset, tmp_path):
    succeed("refine", imported, dataset, "--epochs", 1, "--out", tmp_path / "refined")

    run = read_run(tmp_path / "refined")
    assert (run.recipe.name, run.recipe.backbone, run.has_casr_loss) == ("paper", "asrf", True)
    with pytest.raises(InputError, match="no backbone without CASR"):
        invoke("predict", run.folder, dataset, "--no-casr", "--out", tmp_path / "out")


def test_adding_a_run_to_a_project_fills_its_track(imported, dataset, tmp_path):
    invoke("add", tmp_path / "p", dataset, imported)
    with Project.open(tmp_path / "p") as project:
        assert all("Backbone" in recording.tracks() for recording in project)


def test_predicting_spares_someones_mapping_beside_class_ids(imported, dataset, tmp_path):
    (tmp_path / "r2.mapping.txt").write_text("Someone's own")
    with pytest.raises(OverwriteError, match=r"r2\.mapping\.txt"):
        invoke("predict", imported, dataset, "--split", 1, "--format", "ids", "--out", tmp_path)


def test_figures_take_a_checkpoint_to_have_seen_the_training_split(imported, dataset):
    recordings = dataset_figure_data(dataset, [imported]).recordings(SILENT)
    assert {own.name: bool(own.seen) for own in recordings} == {"r0": 1, "r1": 1, "r2": 0}


def test_another_models_probabilities_are_refined(dataset, tmp_path):
    theirs, out = tmp_path / "theirs", tmp_path / "out"
    theirs.mkdir()
    truth = stretched("bacbc")
    wrong = believing(truth[:12] + "c" * 14 + truth[26:], 0.45).probabilities
    # Logits, at half the rate and with the classes in another order.
    np.save(theirs / "r2.npy", np.log(wrong[::2, ::-1].T))
    (theirs / "mapping.txt").write_text("0 c\n1 b\n2 a\n")
    (dataset / "splits").rename(tmp_path / "gone")

    invoke("refine", theirs, dataset, "--out", out)

    assert accuracy(out / "r2.txt", dataset) > 0.95
    for name in ("r0", "r1"):
        np.save(theirs / f"{name}.npy", wrong.T)
    with pytest.raises(InputError, match="none is left to learn from"):
        invoke("refine", theirs, dataset, "--out", out)


def test_the_version_is_the_packages(request):
    project = tomllib.loads((request.config.rootpath / "pyproject.toml").read_text())["project"]
    assert succeed("--version") == f"casr {project['version']}\n"


def test_a_mistake_is_one_line(casr, dataset, tmp_path):
    result = casr("train", dataset, "--backbone", "asfr", "--out", tmp_path / "run")

    assert result.returncode == 1
    assert result.stderr.startswith("error: Unknown backbone 'asfr'. Did you mean 'asrf'?")
    assert result.stderr.count("\n") == 1
