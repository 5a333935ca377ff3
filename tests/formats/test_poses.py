import pickle

import h5py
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

    assert features[3].tolist() == [5, 6, 1, 7, 8, 1, 9, 10, 0.75]


POINTS = np.random.default_rng(0).random((5, 2, 3, 2), np.float32)
HEADINGS = [("D", who, part, axis) for who in "mé" for part in "abc" for axis in "xy"]


def write_pandas_table(file):
    rows = np.zeros(3, [("index", "i8"), ("values_block_0", "f4", 12)])
    rows["index"], rows["values_block_0"] = [2, 3, 4], POINTS[2:].reshape(3, -1)
    file["poses/table"] = rows
    file["poses/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(HEADINGS, 0))
    file["poses"].attrs["pandas_type"] = "frame_table"


def write_pandas_frame(file):
    file["poses/axis1"], file["poses/block0_values"] = [2, 3, 4], POINTS[2:].reshape(3, -1)
    for level, texts in enumerate(zip(*HEADINGS, strict=True)):
        names, codes = np.unique([text.encode() for text in texts], return_inverse=True)
        file[f"poses/block0_items_level{level}"] = names
        file[f"poses/block0_items_label{level}"] = codes
    file["poses"].attrs.update(pandas_type="frame", nblocks=1, block0_items_nlevels=4)


def write_sleap(file):
    file["tracks"] = np.concatenate([POINTS[:2] * np.nan, POINTS[2:]]).transpose(1, 3, 2, 0)
    file["track_names"], file["node_names"] = [b"m", "é".encode()], [b"a", b"b", b"c"]


@pytest.mark.parametrize("write", [write_pandas_table, write_pandas_frame, write_sleap])
def test_hdf5_files(tmp_path, write):
    with h5py.File(path := tmp_path / "m1.h5", "w") as file:
        write(file)
    poses = read_poses(path)

    assert (holds_poses(path), poses.individuals, poses.parts) == (True, ("m", "é"), tuple("abc"))
    assert np.isnan(poses.points[:2]).all()
    np.testing.assert_array_equal(poses.points[2:], POINTS[2:])
    np.testing.assert_array_equal(open_features(path).load()[4], POINTS[4].ravel())


def test_hdf5_headings_are_never_unpickled(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with h5py.File(path := tmp_path / "m1.h5", "w") as file:
        write_pandas_table(file)
        file["poses/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(Toucher(), 0))
    with pytest.raises(InputError, match="not a table of body parts"):
        read_poses(path)
    assert not (tmp_path / "touched").exists()
