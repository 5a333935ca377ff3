from contextlib import closing

import numpy as np
import pytest

from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segment, Segmentation
from casr_studio.media.lettering import draw_chip
from casr_studio.media.rendering import write_clips, write_labelled_video
from casr_studio.media.sound import read_sound
from casr_studio.media.video.reader import open_video
from tests.timelines import timeline
from tests.videos import read_barcode, write_barcoded


def sound_of(path, seconds=0):
    with closing(read_sound(path, seconds, 8000)) as chunks:
        return np.concatenate(list(chunks))[:, 0]


def tone_starts(sound):
    return (np.abs(sound) > 4000).argmax() / 8000


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_sound_starts_where_it_is_asked_to(tmp_path, name):
    with open_video(write_barcoded(tmp_path / name, 60, sound=True)) as video:
        start = video.start_seconds
    for seconds in (-0.5, 0, 0.75):
        sound = sound_of(tmp_path / name, start + seconds)
        assert tone_starts(sound) == pytest.approx(1 - seconds, abs=0.01)


def test_mpeg_ps_keeps_its_sound_after_a_seek(tmp_path):
    path = write_barcoded(tmp_path / "a.mpg", 120, codec="mpeg2video", sound=True)
    with open_video(path) as video:
        start = video.start_seconds
    assert tone_starts(sound_of(path, start + 0.8)) == pytest.approx(0.2, abs=0.03)
    for seconds in (1.5, 2, 3):
        assert len(sound_of(path, start + seconds)) / 8000 == pytest.approx(4 - seconds, abs=0.06)


def test_clips_hold_exactly_their_frames_and_sound(tmp_path):
    path = write_barcoded(tmp_path / "Vidéo 手术 #1 50%.a.mp4", 60, sound=True, rotation=90)
    segments = [Segment(3, 4, "../a"), Segment(4, 21, "手术"), Segment(21, 45, "手术")]
    clips = write_clips(path, Segmentation.from_segments(60, segments), tmp_path / "clips")
    assert sorted((tmp_path / "clips").iterdir()) == clips
    for clip, segment in zip(clips, segments, strict=True):
        with open_video(clip) as video:
            assert list(map(read_barcode, video)) == list(range(segment.start, segment.stop))
    sound = sound_of(clips[2])
    assert (tone_starts(sound), len(sound) / 8000) == pytest.approx((0.3, 0.8), abs=0.03)


def test_a_labelled_video_keeps_times_and_changes_label_on_the_frame(tmp_path):
    ticks, out = [0, 1, 2, 7, 8, 20], tmp_path / "out.mp4"
    path = write_barcoded(tmp_path / "a.mp4", 6, ticks=ticks, size=(448, 252))
    write_labelled_video(path, timeline("aab..a"), {"a": "#20c040", "b": "#2040e0"}, out)
    with open_video(out) as video:
        assert video.timebase.times[:-1] == pytest.approx(np.array(ticks) / 30)
        assert list(map(read_barcode, video)) == list(range(6))
        swatches = np.array([picture[14, 7] for picture in video], int)
    assert np.abs(swatches[[0, 1, 5]] - (0x20, 0xC0, 0x40)).max() < 25
    assert np.abs(swatches[2] - (0x20, 0x40, 0xE0)).max() < 25
    assert np.ptp(swatches[3:5], axis=1).max() < 25


def test_the_video_itself_and_labels_of_another_length_are_refused(tmp_path):
    path = write_barcoded(tmp_path / "a.mp4", 3)
    before = path.read_bytes()
    with pytest.raises(InputError, match="the video itself"):
        write_labelled_video(path, timeline("aab"), {}, path)
    with pytest.raises(InputError, match="3 frames, and its labels cover 4"):
        write_clips(path, timeline("aabb"), tmp_path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_labels_of_any_script_are_told_apart():
    labels = ["手术", "切菜", "قطع", "काटना", "🍅", "🥒", r"$\frac{$", "<b>x</b>", "\U000f0000"]
    assert len({draw_chip(label, (0, 0, 0), 24).tobytes() for label in labels}) == len(labels)
