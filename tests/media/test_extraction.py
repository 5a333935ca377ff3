import cv2
import numpy as np
import pytest

from casr_studio.core.errors import Cancelled, InputError
from casr_studio.core.files import cache_folder
from casr_studio.features import motion
from casr_studio.features.extraction import Extractor, extract
from casr_studio.workflows.project_features import extract_again, extract_missing
from tests.videos import write_barcoded

SIZE = (192, 144)
WALL = cv2.resize(np.random.default_rng(0).integers(60, 200, (24, 60, 3), np.uint8), (480, 192))


def scene(camera_x=0, disc_x=None, size=(20, 20)):
    picture = WALL[: SIZE[1], camera_x : camera_x + SIZE[0]].copy()
    if disc_x is not None:
        cv2.ellipse(picture, (disc_x, 72), size, 0, 0, 360, (250, 250, 250), -1)
    return picture


def described(before, after, version=2):
    """Return the whole picture's flow (right, down, left, up), and all features."""
    a, b = (
        cv2.resize(p, motion.PICTURE_SIZE, interpolation=cv2.INTER_AREA) for p in (before, after)
    )
    (row,) = motion.describe([a], [b], np.float32([0.1]), version)
    bands = row[: 4 * (12 if version == 2 else 48)]
    return (bands**2).reshape(-1, 4).mean(0), row


@pytest.mark.parametrize("version", [1, 2])
def test_flow_follows_the_subject_and_not_the_camera(version):
    fixed, _ = described(scene(0, 80), scene(0, 86), version)
    panned, _ = described(scene(0), scene(4), version)
    both, _ = described(scene(0, 80), scene(4, 82), version)
    assert fixed.argmax() == both.argmax() == 0
    assert panned.max() < fixed.max() / 4
    assert both[0] == pytest.approx(fixed[0], rel=0.5)


def test_one_movement_in_two_places_is_more_alike_than_on_fixed_grids():
    def unlikeness(version):
        here, there, back = (
            described(scene(0, start), scene(0, stop), version)[1][:-motion_tail]
            for start, stop in ((60, 66), (120, 126), (66, 60))
        )
        return np.linalg.norm(here - there) / np.linalg.norm(here - back)

    motion_tail = 138  # The features that both versions end with.
    assert unlikeness(2) < 0.8 * unlikeness(1)


def test_a_project_with_the_first_versions_features_gets_more_of_them(project, tmp_path):
    project.add(write_barcoded(tmp_path / "old.mp4", 30))
    extract_again(project.folder, Extractor(motion_version=1), download=False)
    project.add(write_barcoded(tmp_path / "new.mp4", 30))
    extract_missing(project.folder)
    kinds = {(own.media.features.origin, own.media.features.width) for own in project}
    assert kinds == {("flow-1", 350)}


def test_still_postures_differ_without_any_flow():
    standing, lying = scene(0, 96, (12, 50)), scene(0, 96, (50, 12))
    (flow, a), (_, b) = described(standing, standing), described(lying, lying)
    assert not flow.any()
    assert np.abs(a - b).max() > 0.2


def swinging(path, fps, seconds, **options):
    def draw(number, size):
        return scene(0, round(96 + 60 * np.sin(2 * number / fps)))

    return write_barcoded(path, round(fps * seconds), fps, size=SIZE, draw=draw, **options)


def test_frame_rates_agree(tmp_path):
    slow, fast = (extract(swinging(tmp_path / f"{n}.mp4", n, 3), Extractor()) for n in (15, 50))
    assert slow.features.shape == fast.features.shape
    assert (len(slow.features), slow.steps_per_second) == (30, 10)
    rightwards = [result.features[:, 208] ** 2 for result in (slow, fast)]
    assert np.corrcoef(*rightwards)[0, 1] > 0.9
    assert rightwards[0].mean() == pytest.approx(rightwards[1].mean(), rel=0.15)


@pytest.mark.parametrize(("frames", "fps", "steps"), [(1, 30, 1), (2, 30, 1), (3, 1, 30)])
def test_short_blank_and_slow_videos_give_finite_features(tmp_path, frames, fps, steps):
    path = write_barcoded(tmp_path / "a.mp4", frames, fps, draw=lambda *_: scene()[:96] * 0)
    features, _ = extract(path, Extractor())
    assert len(features) == steps
    assert np.isfinite(features).all()


def test_keyframes_and_parts_do_not_change_the_features(tmp_path):
    features = [
        extract(swinging(tmp_path / f"{gop}.avi", 10, 13, gop=gop, codec="ffv1"), Extractor())[0]
        for gop in (7, 500)
    ]
    np.testing.assert_allclose(*features, atol=1e-3)


def test_a_cancelled_extraction_resumes_and_a_finished_one_is_cached(tmp_path):
    path, embedded = swinging(tmp_path / "a.mp4", 2, 70, gop=5), []

    def embed(pictures):
        embedded.append(len(pictures))
        return pictures[:, 112, ::16, 0].astype(np.float32)

    def interrupted(pictures):
        if list(cache_folder().glob("extractions/*.npy")):
            raise Cancelled
        return embed(pictures)

    (tmp_path / "model").mkdir()
    extractor = Extractor(False, str(tmp_path / "model"))
    with pytest.raises(Cancelled):
        extract(path, extractor, embed=interrupted)
    resumed, _ = extract(path, extractor, embed=embed)
    cached, _ = extract(path, extractor, embed=embed)
    in_three_runs = sum(embedded)

    (tmp_path / "model" / "new weights").touch()
    fresh, _ = extract(path, extractor, embed=embed)
    assert sum(embedded) == 2 * in_three_runs
    assert np.array_equal(resumed, fresh)
    assert np.array_equal(cached, fresh)


@pytest.mark.parametrize(
    "extractor",
    [Extractor(), Extractor(True, "a/b", 1), Extractor(True, "a/b"), Extractor(False, "a/b")],
)
def test_an_origin_gives_back_its_extractor(extractor):
    assert Extractor.from_origin(extractor.origin) == extractor


@pytest.mark.parametrize("origin", ["", "flow-99", "flow-99+model-1:a/b", "model-1:"])
def test_other_origins_are_refused(origin):
    with pytest.raises(InputError, match="cannot be taken from a video"):
        Extractor.from_origin(origin)
