"""Short trainings on public data, which guard the accuracy of the defaults."""

from casr_studio.analysis.scores import Counts, count
from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from casr_studio.workflows.datasets import load_dataset


def scores(folder, labelled, out):
    """Return the backbone's scores and CASR's, trained on some of a dataset's recordings."""
    dataset = load_dataset(folder)
    data = TrainingSet(dataset.train[labelled], dataset.labels)
    model = Model.load(train(data, make_recipe(), out, device="cpu").folder, "cpu")
    counts = [
        [count(own.segmentation, example.labels) for own in model.predict_both(example.features)]
        for example in dataset.test
    ]
    return [Counts.total(of_arm).scores() for of_arm in zip(*counts, strict=True)]


def test_two_accelerometer_recordings_are_enough(shared, tmp_path):
    backbone, casr = scores(shared / "data" / "hapt", slice(3, 42, 21), tmp_path / "run")
    assert min(backbone.f1_50, casr.f1_50) > 75


def test_two_takes_of_3d_poses_teach_ten_actions(shared, tmp_path):
    backbone, casr = scores(shared / "data" / "utkinect", slice(1, 16, 8), tmp_path / "run")
    assert backbone.f1_50 > 45
    assert casr.f1_50 > 52
