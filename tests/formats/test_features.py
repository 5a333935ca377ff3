import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.streams.features import (
    common_width,
    open_features,
    sidecar_of,
    write_features,
)

ARRAY = np.random.default_rng(0).normal(size=(100, 24)).astype(np.float32)


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8", "<i2"])
@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize(
    "hints", [{"steps_hint": 100}, {"steps_hint": 108}, {"steps_hint": 201}, {"width_hint": 24}]
)
def test_either_way_round_and_any_type(tmp_path, dtype, flipped, hints):
    np.save(path := tmp_path / "a.npy", (ARRAY.T if flipped else ARRAY).astype(dtype))
    loaded = open_features(path, **hints).load()
    assert loaded.dtype.kind == "f"
    np.testing.assert_array_equal(loaded, ARRAY.astype(dtype))


def test_with_no_hint_a_file_is_width_by_time_though_wider_than_long(tmp_path):
    np.save(path := tmp_path / "a.npy", np.zeros((2048, 1100), np.float32))
    source = open_features(path)
    assert (source.steps, source.width) == (1100, 2048)
    assert isinstance(source.load(), np.memmap)


def test_siblings_show_the_width(tmp_path):
    for steps in (30, 50):
        np.save(tmp_path / f"{steps}.npy", ARRAY[:steps])
    assert common_width(tmp_path.glob("*.npy")) == 24
    assert common_width([tmp_path / "30.npy"]) is None


def test_written_features_keep_their_origin_rate_and_orientation(tmp_path):
    write_features(path := tmp_path / "a.npy", ARRAY, origin="flow", steps_per_second=10)
    source = open_features(path, steps_hint=24)
    assert (source.steps, source.origin, source.steps_per_second) == (100, "flow", 10)
    assert np.load(path).shape == (24, 100)
    sidecar_of(path).write_text(
        json.dumps(json.loads(sidecar_of(path).read_text()) | {"version": 2})
    )
    with pytest.raises(InputError, match="newer"):
        open_features(path)


def test_a_file_replaced_since_it_was_opened_is_refused(tmp_path):
    write_features(path := tmp_path / "a.npy", ARRAY, origin="flow")
    source = open_features(path)
    np.save(path, ARRAY[:50].T)
    assert open_features(path).origin == ""
    with pytest.raises(InputError, match="has changed"):
        source.load()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_value_that_is_not_finite_is_located(tmp_path, value):
    array = ARRAY.astype(float)
    array[70, 3] = value
    np.save(path := tmp_path / "a.npy", array.T)
    with pytest.raises(InputError, match=r"a\.npy .* step 70, feature 3"):
        open_features(path)


@pytest.mark.parametrize(
    "array", [np.zeros((2, 3, 4)), np.zeros((0, 4)), np.array([["a"]]), np.array([{}])]
)
def test_other_arrays_are_refused(tmp_path, array):
    np.save(path := tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy"):
        open_features(path)


def test_npz_and_mat_files_with_several_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", features=ARRAY, labels=np.zeros(100), logits=ARRAY[:, :3])
    scipy.io.savemat(
        tmp_path / "a.mat", {"A": ARRAY, "B": ARRAY * 2, "about": "text"}, do_compression=True
    )
    np.testing.assert_array_equal(open_features(tmp_path / "a.npz", width_hint=24).load(), ARRAY)
    with pytest.raises(AmbiguousError) as caught:
        open_features(tmp_path / "a.mat")
    assert caught.value.choices == {"A": "100 × 24", "B": "100 × 24"}
    chosen = open_features(tmp_path / "a.mat", width_hint=24, key="B")
    np.testing.assert_array_equal(chosen.load(), ARRAY * 2)


def test_torch_files(tmp_path):
    import torch

    tensor, path = torch.from_numpy(ARRAY), tmp_path / "a.pt"
    for content, expected in [
        (tensor.T, tensor),
        (tensor[10:60:2, None], tensor[10:60:2]),
        (tensor.bfloat16(), tensor.bfloat16().float()),
        ({"features": torch.nn.Parameter(tensor), "fps": 15}, tensor),
    ]:
        torch.save(content, path)
        assert kind_of(path) is Kind.FEATURES
        np.testing.assert_array_equal(open_features(path, width_hint=24).load(), expected.numpy())
    torch.save(torch.nn.Sequential(torch.nn.Linear(2, 2)).state_dict(), path)
    assert kind_of(path) is Kind.CHECKPOINT


def test_a_torch_file_never_runs_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with zipfile.ZipFile(path := tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(Toucher()))
    with pytest.raises(InputError, match="could run code"):
        open_features(path)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("time,x,y\n0,1.5,7\n0.5,2.5,8\n1,3.5,2\n1.5,4.5,1\n", 2),
        (
            "Logger 4\n\nTime (ms);x;y;label\r\n"
            "0;1,5;7;1\r\n20;2,5;8;1\r\n40;3,5;2;0\r\n60;4,5;1;0\r\n",
            50,
        ),
        (
            "x\ty\ttimestamp\n"
            + "".join(
                f"{x}\t{y}\t2024-05-01 10:00:0{i}\n"
                for i, (x, y) in enumerate([(1.5, 7), (2.5, 8), (3.5, 2), (4.5, 1)])
            ),
            1,
        ),
        (
            "time,x,y\ns,g,g\n1714557600100,2.5,8\n1714557600000,1.5,7\n1714557600200,3.5,2\n1714557600300,4.5,1\n",
            10,
        ),
        (",0,1\n0,1.5,7\n1,2.5,8\n2,3.5,2\n3,4.5,1\n", None),
        ("scorer,n,n\nbodyparts,nose,nose\ncoords,x,y\n0,1.5,7\n1,,8\n2,NaN,2\n3,4.5,1\n", None),
    ],
)
def test_tables_give_only_their_features(saved, text, rate):
    path = saved(text, "log.csv")
    source = open_features(path)
    assert source.load().tolist() == [[1.5, 7], [2.5, 8], [3.5, 2], [4.5, 1]]
    assert (kind_of(path), source.steps_per_second) == (Kind.FEATURES, rate)
    assert "columns that are not features" in source.notes[0]


def test_gaps_in_a_table_are_filled_and_reported(saved):
    path = saved("time,x,y\n0,0,\n0.1,,\n0.2,2,\n0.5,5,\n0.6,6,\n", "log.csv")
    source = open_features(path)
    assert source.load().tolist() == [[x, 0] for x in range(7)]
    for words in ("6 missing values", "1 empty column", "2 rows missing in time"):
        assert words in " ".join(source.notes)
    assert open_features(path, steps_hint=5).load()[:, 0].tolist() == [0, 1, 2, 5, 6]


def test_a_measure_named_like_a_clock_stays_a_feature(saved):
    assert open_features(saved("T,position\n20,1\n20,1\n21,4\n20,2\n20,2\n", "log.csv")).width == 2


def test_text_among_numbers_is_located(saved):
    with pytest.raises(InputError, match="line 3: 'oops' under 'y'"):
        open_features(saved("x,y\n1,2\n3,oops\n5,6\n7,8\n", "log.csv"))


def test_named_columns_give_the_same_features_in_any_order(tmp_path):
    (tmp_path / "a.csv").write_text("acc2,acc10,gyro\n1.5,2.5,3.5\n4.5,5.5,6.5\n")
    (tmp_path / "b.csv").write_text("Gyro,acc10,acc2\n3.5,2.5,1.5\n6.5,5.5,4.5\n")
    for name in ("a.csv", "b.csv"):
        assert open_features(tmp_path / name).load().tolist() == [[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]]
