import json
import random
import runpy
import shutil
import socket
from contextlib import suppress

import cv2
import numpy as np
import pytest

from casr_studio.core.errors import InputError
from casr_studio.core.files import cache_folder
from casr_studio.media.video.reader import open_video
from tests.videos import draw_barcode, read_barcode, write_barcoded


def shuffled(count):
    return random.Random(0).sample(range(count), count)


def assert_exact(video, count):
    assert len(video) == count
    assert [read_barcode(video[index]) for index in shuffled(count)] == shuffled(count)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("Vidéo 手术 #1 50%.a.mp4", "libx264"),
        ("a%03d.mkv", "libx264"),
        ("a.avi", "libx264"),
        ("a.ts", "libx264"),
        ("a.h264", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.mpg", "mpeg2video"),
        ("a.webm", "libvpx"),
    ],
)
def test_frames_are_exact_in_any_order_with_a_new_and_a_cached_index(tmp_path, name, codec):
    path = write_barcoded(tmp_path / name, 50, gop=12, codec=codec)
    for _ in range(2):
        with open_video(path) as video:
            assert_exact(video, 50)
            assert video.timebase.fps == pytest.approx(30)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg command")
def test_no_wrong_frame_in_any_awkward_video(shared, tmp_path):
    tool = runpy.run_path(str(shared / "tools" / "make_videos.py"), run_name=__name__)
    tool["make_videos"](tmp_path)
    for name, expected in json.loads((tmp_path / "expected.json").read_text()).items():
        if not expected["barcodes"]:
            with pytest.raises(InputError, match=name):
                open_video(tmp_path / name)
            continue
        with open_video(tmp_path / name) as video:
            assert (video.width, video.height) == (expected["width"], expected["height"]), name
            assert "truncated" in name or len(video) == len(expected["barcodes"]), name
            for index in shuffled(expected["min_frames"]):
                assert tool["read_barcode"](video[index]) == expected["barcodes"][index], name
            assert video[-1].shape == (video.height, video.width, 3), name
            if "times" in expected:
                assert video.timebase.times[:-1] == pytest.approx(expected["times"], abs=1e-3)


@pytest.mark.parametrize("x264", [":intra-refresh=1", ":open-gop=1", ":interlaced=1"])
def test_frames_are_exact_where_keyframes_do_not_stand_alone(tmp_path, x264):
    with open_video(write_barcoded(tmp_path / "a.mp4", 90, gop=20, x264=x264)) as video:
        assert_exact(video, 90)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi", "a.mkv"])
def test_a_mutated_file_is_read_or_refused_clearly(tmp_path, name):
    original, chance = write_barcoded(tmp_path / name, 20, gop=5).read_bytes(), random.Random(0)
    for attempt in range(30):
        data, place = bytearray(original), chance.randrange(len(original))
        data[place : place + 60] = chance.randbytes(60)
        (path := tmp_path / f"{attempt}{name}").write_bytes(data)
        with suppress(InputError), open_video(path) as video:
            assert (np.diff(video.timebase.times) > 0).all()
            assert video[len(video) // 2].shape == (video.height, video.width, 3)


def test_times_are_the_files_own(tmp_path):
    ticks = [0, 1, 2, 7, 8, 20, 21, 22]
    with open_video(write_barcoded(tmp_path / "a.mp4", 8, 10, ticks=ticks)) as video:
        assert video.timebase.times[:-1] == pytest.approx(np.array(ticks) / 10)


def test_a_stream_whose_clock_restarts_keeps_its_order(tmp_path):
    def later(number, size):
        return draw_barcode(number + 30, size)

    parts = [
        write_barcoded(tmp_path / "a.ts", 30, gop=10),
        write_barcoded(tmp_path / "b.ts", 30, gop=10, draw=later),
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    with open_video(tmp_path / "joined.ts") as video:
        assert_exact(video, 60)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_pictures_are_upright(tmp_path, rotation, mirrored):
    path = write_barcoded(tmp_path / "a.mp4", 4, rotation=rotation, mirrored=mirrored)
    with open_video(path) as video:
        assert video[3].shape == (96, 192, 3)
        assert read_barcode(video[3]) == 3


def test_wide_pixels_are_stretched(tmp_path):
    with open_video(write_barcoded(tmp_path / "a.mp4", 2, pixel_aspect=2)) as video:
        assert video[1].shape == (96, 384, 3)


def test_skipping_frames_does_not_disturb_later_reading(tmp_path):
    with open_video(write_barcoded(tmp_path / "a.mp4", 60)) as video:
        sampled = [0, 4, 4, 11, 35]
        assert [read_barcode(video.pixels(frame)) for frame in video.frames(sampled)] == sampled
        assert [read_barcode(video[index]) for index in range(36, 60)] == list(range(36, 60))
        with pytest.raises(IndexError):
            video[60]


def write_images(folder, numbers):
    for index, number in enumerate(numbers):
        image = cv2.imencode(".png", draw_barcode(index)[..., ::-1])[1]
        image.tofile(folder / f"é_{number}.PNG")


def test_numbered_images_open_in_numeric_order(tmp_path):
    write_images(tmp_path, range(1, 13))
    (tmp_path / "._é_1.PNG").write_bytes(b"left by macOS")
    with open_video(tmp_path) as video:
        assert_exact(video, 12)
        assert video.timebase.times is None


def test_a_damaged_frame_is_an_error_but_does_not_stop_a_pass(tmp_path):
    write_images(tmp_path, range(3))
    (tmp_path / "é_1.PNG").write_bytes(b"")
    with open_video(tmp_path) as video:
        with pytest.raises(InputError, match="frame 1 is damaged"):
            video[1]
        assert [read_barcode(video.pixels(frame)) for frame in video.frames(range(3))] == [0, 0, 2]


@pytest.mark.parametrize("content", [None, b"", b"not a video\n" * 99, bytes(range(256)) * 99])
def test_unreadable_files_are_named(tmp_path, content):
    if content is not None:
        (tmp_path / "salad.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"salad\.mp4"):
        open_video(tmp_path / "salad.mp4")


def test_playlists_reach_neither_files_nor_hosts(tmp_path):
    write_barcoded(tmp_path / "other.ts", 5)
    with socket.create_server(("127.0.0.1", 0)) as server:
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        lists = {
            "a.mp4": "ffconcat version 1.0\nfile other.ts\n",
            "b.m3u8": playlist.format("other.ts"),
            "c.m3u8": playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"),
        }
        for name, text in lists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match=name):
                open_video(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_changed_video_or_a_damaged_index_is_indexed_again(tmp_path):
    open_video(write_barcoded(tmp_path / "a.mp4", 5)).close()
    with open_video(write_barcoded(tmp_path / "a.mp4", 9)) as video:
        assert len(video) == 9
    for file in (cache_folder() / "indexes").iterdir():
        file.write_bytes(file.read_bytes()[:200])
    with open_video(tmp_path / "a.mp4") as video:
        assert_exact(video, 9)
