import json

import cv2
import numpy as np
import pytest

from casr_studio.core.errors import InputError
from casr_studio.features.extraction import Extractor
from casr_studio.formats.streams.features import open_features
from casr_studio.workflows.extract import extract_all, extract_features
from tests.videos import draw_barcode, write_barcoded
from tests.workflows.clusters import cluster

ODD_NAME = "Vidéo 手术 #1 50%.a"


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos").mkdir()
    write_barcoded(tmp_path / "videos" / f"{ODD_NAME}.mp4", 45)
    write_barcoded(tmp_path / "videos" / "b.MKV", 30, 15)
    return tmp_path / "videos"


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("model")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 56}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(folder)
    settings = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


def test_the_command_writes_features_that_know_their_origin_and_rate(casr, videos, tmp_path):
    result = casr("extract", videos, "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    for name, steps in ((ODD_NAME, 15), ("b", 20)):
        source = open_features(tmp_path / "out" / f"{name}.npy")
        assert (source.steps, source.steps_per_second) == (steps, 10)
        assert source.origin == Extractor().origin


def test_a_cluster_gives_the_features_of_a_local_run(casr, videos, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    local = extract_all([videos], tmp_path / "local", Extractor())
    monkeypatch.setenv("CASR_CACHE_DIR", str(tmp_path / "other cache"))
    with cluster(tmp_path) as (address, *_):
        result = casr("extract", videos, "--out", tmp_path / "remote", "--scheduler", address)
    assert result.returncode == 0, result.stderr
    for source in local:
        assert (tmp_path / "remote" / source.path.name).read_bytes() == source.path.read_bytes()


def test_features_in_the_cache_are_left_alone_unless_damaged(videos):
    source = extract_features(videos / "b.MKV", None, Extractor())
    content, inode = source.path.read_bytes(), source.path.stat().st_ino
    assert extract_features(videos / "b.MKV", None, Extractor()).path.stat().st_ino == inode
    source.path.write_bytes(content[:99])
    assert extract_features(videos / "b.MKV", None, Extractor()).path.read_bytes() == content


def test_numbered_images_give_a_step_each(tmp_path):
    for number in range(7):
        cv2.imencode(".jpg", draw_barcode(number))[1].tofile(tmp_path / f"{number}.jpg")
    source = extract_features(tmp_path, None, Extractor())
    assert (source.steps, source.steps_per_second) == (7, None)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("videos/z.mp4", "cannot be read"),
        ("videos/b.mp4", "same name"),
        ("b.npy", "another program"),
    ],
)
def test_bad_input_stops_the_run_before_anything_is_written(videos, tmp_path, file, cause):
    content = (videos / "b.MKV").read_bytes() if cause == "same name" else b"text"
    (tmp_path / file).write_bytes(content)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=cause):
        extract_all([videos], tmp_path, Extractor())
    assert sorted(tmp_path.rglob("*")) == before


def test_an_image_model_works_alone_and_combined(videos, tiny_model):
    motion, alone, both = (
        extract_features(videos / "b.MKV", None, extractor)
        for extractor in (
            Extractor(),
            Extractor(False, str(tiny_model)),
            Extractor(True, str(tiny_model)),
        )
    )
    assert (alone.steps, alone.width) == (motion.steps, 8)
    assert np.ptp(alone.load(), axis=0).min() > 0
    assert np.array_equal(both.load(), np.hstack([motion.load(), alone.load()]))
    assert len({motion.origin, alone.origin, both.origin}) == 3


@pytest.mark.parametrize(
    "damaged", ["config.json", "model.safetensors", "preprocessor_config.json"]
)
def test_a_damaged_model_folder_is_named(videos, tiny_model, tmp_path, damaged):
    for file in tiny_model.iterdir():
        (tmp_path / file.name).write_bytes(b"{}" if file.name == damaged else file.read_bytes())
    with pytest.raises(InputError, match="holds no usable image model"):
        extract_features(videos / "b.MKV", None, Extractor(False, str(tmp_path)))


def test_nothing_is_downloaded_unasked(casr, videos, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = casr("extract", videos, "--out", tmp_path / "out", "--features", "both")
    assert result.returncode == 1
    assert "--download" in result.stderr
    assert not (tmp_path / "out").exists()
