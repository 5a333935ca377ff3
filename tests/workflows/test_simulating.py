import pytest

from casr_studio.core.errors import InputError
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from casr_studio.workflows.simulate import correct, mean_curve, simulate
from tests.learning.toys import stretched, toy, toy_set
from tests.timelines import timeline


def test_the_segment_with_the_most_wrong_frames_is_painted_first():
    truth = timeline("aaaaa" + "bb" + "ccc" + "....")
    assert correct(truth, timeline("aaaac" + "aa" + "aaa" + "bbbb").overlaid) == (40, 70, 90, 100)


def test_a_finished_recording_stays_in_the_mean_curve():
    assert mean_curve([(96.0,), (50.0, 70.0, 100.0)]) == [73, 83, 98]


def test_background_is_free_from_scratch_and_training_recordings_are_left_out(tmp_path):
    data = toy_set(tmp_path)
    model = Model.load(train(data, make_recipe(epochs=1), tmp_path / "run").folder)
    unseen = toy(tmp_path, "unseen", stretched("abaca"))

    result = simulate(model, [*data.examples, unseen], background={"a"})

    assert (result.names, result.left_out) == (("unseen",), ("r0", "r1"))
    assert result.from_scratch_per_video == 2
    with pytest.raises(InputError, match="no labelled test recording"):
        simulate(model, data.examples)
