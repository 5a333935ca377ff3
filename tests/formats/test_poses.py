import numpy as np
import pytest

from casr_studio.core.errors import InputError
from casr_studio.formats.streams.features import open_features
from casr_studio.formats.streams.poses import holds_poses, read_poses

TWO_MICE = """scorer,D,D,D,D,D,D,D,D,D
individuals,b,b,b,b,b,b,a,a,a
bodyparts,tail,tail,tail,nose,nose,nose,nose,nose,nose
coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
2,1.5,2,0.5,3,4,0.25,,,1.0
3,5,6,1,7,8,1,9,10,0.75
5,1,1,1,1,1,1,,,
"""


def saved(folder, text, name="m1.csv"):
    (folder / name).write_text(text, newline="")
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        TWO_MICE,
        TWO_MICE.replace("\n", "\r\n"),
        TWO_MICE.replace(",", ";").replace(".", ","),
        "Cage 4\n\n" + TWO_MICE.replace(",,,1.0", ",NA,NA,1.0"),
    ],
)
def test_deeplabcut_rows_lie_at_their_frame_numbers(tmp_path, text):
    path = saved(tmp_path, text)
    poses = read_poses(path)

    assert holds_poses(path)
    assert (poses.individuals, poses.parts) == (("b", "a"), ("tail", "nose"))
    assert poses.points.shape == (6, 2, 2, 2)
    assert poses.points[2, 0].tolist() == [[1.5, 2], [3, 4]]
    assert poses.points[3, 1, 1].tolist() == [9, 10]
    assert np.isnan(poses.points[[0, 1, 4]]).all()
    assert np.isnan(poses.points[:, 1, 0]).all()
    assert poses.likelihoods[2].tolist() == [[0.5, 0.25], [0, 0]]


def test_one_animal_in_three_dimensions_needs_no_likelihoods(tmp_path):
    poses = read_poses(saved(tmp_path, "scorer,D,D,D\nbodyparts,h,h,h\ncoords,x,y,z\n0,1,2,3\n"))

    assert poses.points.tolist() == [[[[1, 2, 3]]]]
    assert poses.likelihoods is None


def test_sleap_animals_stand_side_by_side(tmp_path):
    text = "track,frame_idx,instance.score,h.x,h.y,h.score,t.x,t.y,t.score\n"
    text += "m,1,9,1,2,0.5,3,4,1.2\nf,1,9,5,6,,7,8,1\nf,2,9,9,9,1,,,\n"
    poses = read_poses(saved(tmp_path, text))

    assert (poses.individuals, poses.parts) == (("m", "f"), ("h", "t"))
    assert poses.points[1].ravel().tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert poses.likelihoods[1:].tolist() == [[[0.5, 1], [1, 1]], [[0, 0], [1, 0]]]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("nose_x,nose_y,tail_x,tail_y", True),
        ("acc_x,acc_y,gyro_x,gyro_y", False),
        ("a,b,c,d", False),
    ],
)
def test_sensors_are_not_poses(tmp_path, header, expected):
    assert holds_poses(saved(tmp_path, f"{header}\n1,2,3,4\n5,6,7,8\n")) == expected


def test_a_frame_given_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match="several rows for frame 3"):
        read_poses(saved(tmp_path, TWO_MICE.replace("\n5,", "\n3,")))


def test_features_of_a_pose_table_stay_its_raw_columns(tmp_path):
    features = open_features(saved(tmp_path, TWO_MICE.replace("\n5,", "\n4,"))).load()

    assert features[1].tolist() == [5, 6, 1, 7, 8, 1, 9, 10, 0.75]
