import numpy as np
import pytest

from casr_studio.analysis.grouping import propose_groups
from casr_studio.analysis.scores import count
from casr_studio.core.segmentation import Segmentation

ORDER = [0, 1, 2, 0, 3, 1, 2, 3]


def acted(steps_each, noise=0.3):
    random = np.random.default_rng(0)
    classes = np.repeat(ORDER, steps_each)
    features = random.normal(size=(4, 40))[classes] + random.normal(0, noise, (len(classes), 40))
    return features, Segmentation.from_classes(classes, [f"group {n}" for n in (1, 2, 3, 4)])


@pytest.mark.parametrize("steps_each", [15, 150, 1500])
def test_repeated_actions_share_a_group_at_any_pace(steps_each):
    features, truth = acted(steps_each)

    scores = count(propose_groups(features), truth).scores()

    assert scores.f1_50 == 100
    assert scores.accuracy > 92


def test_the_scale_and_offset_of_a_channel_do_not_matter():
    features, _ = acted(30)

    assert propose_groups(features * np.logspace(-3, 4, 40) + 500) == propose_groups(features)


def test_the_number_of_groups_can_be_chosen():
    assert propose_groups(acted(30)[0], groups=2).names == ["group 1", "group 2"]


@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (5000, 4)])
def test_constant_features_are_one_segment(shape):
    (segment,) = propose_groups(np.full(shape, 0.1, np.float16))

    assert segment[:3] == (0, shape[0], "group 1")
