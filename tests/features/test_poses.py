from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from casr_studio.core.errors import InputError
from casr_studio.core.poses import Poses
from casr_studio.features import model_inputs
from casr_studio.features.model_inputs import PoseView, model_input, open_input
from casr_studio.features.poses import pose_features
from casr_studio.formats.streams.features import open_features
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from tests.learning.toys import accuracy
from tests.timelines import timeline

PARTS = ("nose", "back", "tail")
SCRIPT = ("r" * 30 + "w" * 30) * 3


def animals(count=2, dimensions=2, seed=0, script=SCRIPT):
    """Animals that rest and walk by the script, each along a gently winding path."""
    random, frames = np.random.default_rng(seed), len(script)
    angles = random.normal(0, 0.05, (frames, count)).cumsum(0) + random.uniform(0, 6, count)
    heading = np.stack([np.cos(angles), np.sin(angles), 0.1 * np.cos(3 * angles)], -1)
    walking = np.array([letter == "w" for letter in script])[:, None, None]
    centres = (3 * walking * heading).cumsum(0) + 300 * np.arange(count)[:, None]
    points = centres[:, :, None] + heading[:, :, None] * np.array([20, 0, -25])[:, None]
    points += random.normal(0, 0.3, points.shape)
    names = tuple(f"rat{i}" for i in range(count))
    return Poses(points[..., :dimensions].astype(np.float32), None, names, PARTS)


def write_poses(path, poses, order=(0, 1, 2)):
    cells = list(product(poses.individuals, [poses.parts[i] for i in order], "xy"))
    titles = ("individuals", "bodyparts", "coords")
    lines = [",".join(["scorer", *["DLC"] * len(cells)])]
    lines += [",".join([t, *row]) for t, row in zip(titles, zip(*cells, strict=True), strict=True)]
    for frame, points in enumerate(poses.points[:, :, order]):
        lines.append(",".join(map(str, [frame, *points.ravel()])))
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize(("count", "dimensions"), [(1, 2), (2, 2), (3, 3), (1, 3)])
def test_without_place_moving_turning_and_scaling_change_nothing(count, dimensions):
    poses = animals(count, dimensions)
    turn = Rotation.from_rotvec([0, 0, 1] if dimensions == 2 else [1, 2, 3]).as_matrix()
    moved = replace(poses, points=poses.points @ turn[:dimensions, :dimensions] * 0.01 + 7)

    before, after = (pose_features(each, place=False) for each in (poses, moved))

    np.testing.assert_allclose(after, before, atol=0.02)
    assert not np.allclose(pose_features(moved), pose_features(poses), atol=0.1)


def test_swapped_identities_change_nothing_unless_the_scene_is_seen_from_one():
    poses = animals()
    swapped = poses.points.copy()
    swapped[50:90] = swapped[50:90, ::-1]
    exchanged = replace(poses, points=poses.points[:, ::-1])

    for other in (replace(poses, points=swapped), exchanged):
        np.testing.assert_allclose(pose_features(other), pose_features(poses), atol=0.01)
    np.testing.assert_allclose(pose_features(exchanged, 1), pose_features(poses, 0), atol=0.01)
    assert not np.allclose(pose_features(poses, 1), pose_features(poses, 0), atol=0.1)


def test_a_lost_or_unlikely_point_moves_with_its_body():
    poses = animals(1)
    wild, likelihoods = poses.points.copy(), np.ones(poses.points.shape[:3], np.float32)
    wild[20:70, 0, 0], wild[100:140, 0, 2], likelihoods[100:140, 0, 2] = np.nan, 9000, 0.01

    found = pose_features(replace(poses, points=wild, likelihoods=likelihoods))

    distances = slice(3)
    np.testing.assert_allclose(found[:, distances], pose_features(poses)[:, distances], atol=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_any_poses_give_finite_features(seed):
    random = np.random.default_rng(seed)
    shape = (random.choice([1, 2, 40]), *random.integers(1, [6, 30]), random.integers(2, 4))
    points = random.normal(size=shape).astype(np.float32) * np.float32(seed % 3 * 1e4)
    points[random.random(shape[:3]) < random.choice([0, 0.5, 0.95, 1])] = np.nan

    found = pose_features(Poses(points, None, (), ()))

    assert len(found) == len(points)
    assert np.isfinite(found).all()


def test_a_file_is_parsed_once_and_the_order_of_its_parts_does_not_matter(tmp_path, monkeypatch):
    plain = open_input(write_poses(tmp_path / "a.csv", animals()))
    shuffled = model_input(open_features(write_poses(tmp_path / "b.csv", animals(), (2, 0, 1))))
    monkeypatch.setattr(model_inputs, "read_poses", None)

    np.testing.assert_array_equal(np.asarray(shuffled.load()), np.asarray(plain.load()))
    assert open_input(tmp_path / "a.csv") == plain


def test_a_model_learns_from_pose_files_as_they_are_and_refuses_other_bodies(tmp_path):
    def features(name, poses):
        return open_features(write_poses(tmp_path / f"{name}.csv", poses))

    truth = timeline(SCRIPT)
    data = TrainingSet((Example("one", features("one", animals()), truth),), ("r", "w"))
    model = Model.load(train(data, make_recipe(epochs=30), tmp_path / "run").folder)

    elsewhere = animals(seed=5, script=SCRIPT[::-1])
    elsewhere = replace(elsewhere, points=elsewhere.points * 4 + 5000)
    found = model.predict(features("two", elsewhere)).segmentation
    assert accuracy(found, timeline(SCRIPT[::-1])) > 0.9
    with pytest.raises(InputError, match="only one has 'back'"):
        model.predict(features("other", replace(elsewhere, parts=("nose", "spine", "tail"))))
    with pytest.raises(InputError, match="several individuals"):
        model.predict(features("alone", animals(1)))
    with pytest.raises(InputError, match="no individual 'rat7'"):
        open_input(tmp_path / "one.csv", PoseView("rat7"))
