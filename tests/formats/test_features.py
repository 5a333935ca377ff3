import json
import multiprocessing
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.timebase import Grid, Timebase
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.streams.features import (
    FeatureSource,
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
    assert source.load()[3:5].shape == (2, 2048)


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


LARGE = np.random.default_rng(0).random((30_000, 200), np.float32)


@pytest.mark.parametrize("stored", [LARGE, LARGE.T, LARGE.T.copy(), LARGE[None].astype(">f4")])
def test_a_large_file_gives_any_rows_without_being_held(tmp_path, stored):
    np.save(path := tmp_path / "a.npy", stored)
    tracemalloc.start()
    rows = open_features(path, width_hint=200).load()
    assert rows[5:9].dtype == np.float32
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < LARGE.nbytes * 0.6
    scattered = np.random.default_rng(0).integers(0, len(LARGE), 50)
    for index in (*np.s_[9:300, 300:900, 29_000:40_000, 7:7, ::997, -1], np.s_[2:8, 3], scattered):
        np.testing.assert_array_equal(rows[index], LARGE[index])
    np.testing.assert_array_equal(rows, LARGE)


@pytest.mark.parametrize("left", [LARGE[:10], LARGE + 1], ids=["cut short", "rewritten"])
def test_a_large_file_that_changes_while_open_gives_an_error(tmp_path, left):
    np.save(path := tmp_path / "a.npy", LARGE)
    rows = open_features(path, width_hint=200).load()
    np.save(path, left)
    with pytest.raises(InputError, match="has changed"):
        rows[20_000:20_010]


@pytest.mark.parametrize("array", [ARRAY, LARGE], ids=["small", "large"])
def test_other_content_is_noticed_but_a_copy_will_do(tmp_path, array):
    np.save(path := tmp_path / "a.npy", array)
    source = open_features(path, width_hint=array.shape[1])
    shutil.move(shutil.copy(path, tmp_path / "copy"), path)
    assert len(source.load()) == len(array)
    changed = array.copy()
    changed[len(array) // 2, 3] += 1
    np.save(path, changed)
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


def test_torch_files(tmp_path, monkeypatch):
    import torch

    tensor, path = torch.from_numpy(ARRAY), tmp_path / "a.pt"
    contents = [
        (tensor.T, tensor),
        (tensor[10:60:2, None], tensor[10:60:2]),
        (tensor.bfloat16(), tensor.bfloat16().float()),
        ({"features": torch.nn.Parameter(tensor), "fps": 15}, tensor),
        (tensor.repeat(500, 1), tensor.repeat(500, 1)),
    ]
    for number, (content, _) in enumerate(contents):
        torch.save(content, tmp_path / f"{number}.pt")
    for number, (_, expected) in enumerate(contents):
        assert kind_of(tmp_path / f"{number}.pt") is Kind.FEATURES
        found = open_features(tmp_path / f"{number}.pt", width_hint=24).load()
        np.testing.assert_array_equal(found, expected.numpy())
        # One child process has unpacked the whole folder.
        monkeypatch.setattr(sys, "executable", "no-such-program")
    torch.save(torch.nn.Sequential(torch.nn.Linear(2, 2)).state_dict(), path)
    assert kind_of(path) is Kind.CHECKPOINT


def test_a_matlab_file_opens_in_a_daemonic_process(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"x": ARRAY.T})
    with multiprocessing.get_context("spawn").Pool(1) as helper:
        assert helper.apply(open_features, [path]).steps == 100


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for the bundle is a script")
def test_the_bundle_unpacks_arrays_with_its_own_program(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    (bundle := tmp_path / "casr-studio").write_text(
        f'#!/bin/sh\nPYTHONPATH="{root}" exec "{sys.executable}" "{root}/packaging/entry.py" "$@"'
    )
    bundle.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(bundle))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    scipy.io.savemat(path := tmp_path / "a.mat", {"x": ARRAY.T})
    np.testing.assert_array_equal(open_features(path).load(), ARRAY)


def test_a_torch_file_never_runs_code(tmp_path):
    import torch

    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save(Toucher(), path := tmp_path / "a.pt")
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


VIDEO = Timebase.uniform(100, 25)


@pytest.mark.parametrize(
    ("text", "column", "grid"),
    [
        ("frame,x,y\n2,5,0\n3,6,0\n5,8,0\n6,9,0\n", [5, 5, 5, 6, 7, 8, 9], Grid(7)),
        ("frame,x,y\n1,5,0\n2,6,0\n3,7,0\n", [5, 6, 7], Grid(3)),
        ("frame,x,y\n10,5,0\n15,6,0\n20,7,0\n", [5, 5, 5, 6, 7], Grid(5, 5)),
        ("time,x,y\n2,5,0\n2.1,6,0\n2.2,7,0\n", [5, 6, 7], Grid(3, 1, 10, 2)),
        ("time,x,y\n,5,0\n0.1,6,0\n0.2,7,0\n0.3,8,0\n", [5, 6, 7, 8], Grid(4, 1, 10, 0)),
        ("time,x,y\n1714557600.0,5,0\n1714557600.5,6,0\n", [5, 6], Grid(2, 1, 2, 0)),
        ("x,y\n5,0\n6,0\n", [5, 6], None),
    ],
)
def test_rows_lie_where_their_file_says(saved, text, column, grid):
    source = open_features(saved(text, "log.csv"))
    assert (source.load()[:, 0].tolist(), source.grid(VIDEO)) == (column, grid)


def test_as_many_rows_as_labels_pair_off_in_order(saved):
    source = open_features(saved("frame,x,y\n7,5,0\n8,6,0\n10,7,0\n", "log.csv"), steps_hint=3)
    assert source.load()[:, 0].tolist() == [5, 6, 7]


def test_a_log_that_changes_its_pace_keeps_its_times(saved):
    times = np.concatenate([np.arange(0, 10, 0.1), np.arange(10, 25, 0.15)])
    source = open_features(saved("time,x,y\n" + "".join(f"{t:.2f},{t:.2f},0\n" for t in times)))
    expected = np.arange(source.steps) / source.steps_per_second
    np.testing.assert_allclose(source.load()[:, 0], expected, atol=0.01)


def test_a_table_that_the_first_release_stored_keeps_its_rows(saved):
    path = saved(
        "track,frame_idx,a.x,a.y,b.x,b.y\nm,7,1,0,0,0\nf,7,2,0,0,0\nm,8,3,0,0,0\nf,8,4,0,0,0\n"
    )
    assert FeatureSource(path, 4, 4, False).load()[:, 0].tolist() == [1, 2, 3, 4]
    assert open_features(path).load()[7:, ::4].tolist() == [[2, 1], [4, 3]]
