"""The Python names for models."""

import numpy as np
import pytest
import torch

import casr_studio
from tests.learning.toys import write_toy_dataset
from tests.test_manual import blocks


def test_the_manuals_example_runs_and_leaves_torch_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state, threads = torch.get_rng_state(), torch.get_num_threads()

    (example,) = blocks("docs/python-models.md", "python")
    exec(example, {})

    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_a_folder_files_and_arrays_train_the_same_model(tmp_path):
    folder = write_toy_dataset(tmp_path / "toy")
    files = [(folder / f"features/{n}.npy", folder / f"groundTruth/{n}.txt") for n in ("r0", "r1")]
    arrays = [(np.load(features).T, truth.read_text().split()) for features, truth in files]

    found = [
        casr_studio.train(data, tmp_path / str(number), epochs=2).predict(files[0][0]).probabilities
        for number, data in enumerate((str(folder), files, arrays))
    ]

    np.testing.assert_allclose(found[1], found[0], atol=1e-5)
    np.testing.assert_allclose(found[2], found[0], atol=1e-5)


def test_labels_may_be_class_numbers_or_a_file(tmp_path):
    (tmp_path / "truth.txt").write_text("a\na\nb\nb\n")

    assert casr_studio.evaluate(np.array([0, 0, 1, 7]), [0, 1, 1, -1]).accuracy == 200 / 3
    assert casr_studio.evaluate(list("aaab"), tmp_path / "truth.txt").accuracy == 75
    with pytest.raises(casr_studio.CasrError, match="3 rows, but the truth has 4"):
        casr_studio.evaluate(list("aab"), tmp_path / "truth.txt")


@pytest.mark.parametrize(
    ("features", "labels", "settings", "message"),
    [
        (np.ones((3, 4, 2)), "aab", {}, "needs rows × width"),
        (np.full((3, 2), np.nan), "aab", {}, "NaN"),
        (np.ones((8, 50)), "ab" * 25, {}, "50 labels, which do not fit the 8 rows"),
        (np.ones((3, 2)), "aaa", {}, "Every labelled frame is 'a'"),
        (np.ones((3, 2)), "aab", {"epoch": 1}, "Did you mean 'epochs'"),
    ],
)
def test_mistakes_are_named(tmp_path, features, labels, settings, message):
    with pytest.raises(casr_studio.CasrError, match=message):
        casr_studio.train([(features, list(labels))], tmp_path / "run", **settings)
