"""Damaged and hostile files get a message, in bounded memory."""

import gzip
import io
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from casr_studio.core.errors import InputError
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Point, Track
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.labels import WRITERS, read_labels, write_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.streams.features import open_features
from tests.timelines import timeline

PIECES = [b"", b"\0", b'"', b"\n", b",", b"-", b"9" * 30, b"1e999", b"null", b"[]", b"\xff", b"<"]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(PIECES)), min_size=1, max_size=3
)


def mutate(path, changes):
    data = path.read_bytes()
    for place, length, piece in changes:
        at = int(place * len(data))
        data = data[:at] + piece + data[at + length :]
    path.write_bytes(data)


@pytest.mark.parametrize("key", WRITERS)
@settings(max_examples=25)
@given(changes=edits, timed=st.booleans())
def test_a_mutated_label_file_is_read_or_refused(tmp_path, key, changes, timed):
    path, timebase = tmp_path / f"a{WRITERS[key].suffix}", Timebase.uniform(9, 25)
    write_labels(path, [Track("t", timeline("aaa..bbcc"), (Point(1, "p"),))], timebase, format=key)
    mutate(path, changes)
    assert kind_of(path) in Kind
    with suppress(InputError):
        for sheet in read_labels(path, ReadOptions(fps=25)).sheets:
            for track in sheet.place(timebase if timed else None).tracks:
                edges = np.stack([track.segmentation.starts, track.segmentation.stops], 1).ravel()
                assert (np.diff([0, *edges, track.segmentation.length]) >= 0).all()


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".csv"])
@settings(max_examples=30)
@given(changes=edits)
def test_a_mutated_feature_file_is_read_or_refused(tmp_path, suffix, changes):
    path, array = tmp_path / f"a{suffix}", np.arange(12).reshape(4, 3) ** 0.5
    writers = {".npy": np.save, ".npz": np.savez, ".csv": np.savetxt}
    writers[suffix](path, array)
    mutate(path, changes)
    with suppress(InputError):
        assert np.isfinite(open_features(path).load()).all()


@pytest.mark.parametrize("place", [0.1, 0.5, 0.62])
def test_a_damaged_matlab_file_cannot_crash_the_program(tmp_path, place):
    scipy.io.savemat(path := tmp_path / "a.mat", {"x": np.ones((4, 3))})
    mutate(path, [(place, 0, b"\xff\xff\xff")])
    with pytest.raises(InputError, match=r"a\.mat"):
        open_features(path)


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


ENTITIES = (
    '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e0 "ha">'
    + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    + "]><ANNOTATION_DOCUMENT>&e12;</ANNOTATION_DOCUMENT>"
).encode()
BOMBS = {
    "entities": (ENTITIES, "XML entities"),
    "workbook entities": (zipped("xl/sharedStrings.xml", ENTITIES), "as a workbook"),
    "XML nesting": (b"<ANNOTATION_DOCUMENT>" + b"<a>" * 500_000, "nested"),
    "JSON nesting": (b"[" * 1_000_000, "nested"),
    "frame number": (b"start_frame,stop_frame,label\n0,99999999999,a\n", "past the limit"),
    "time": (b"start (s),end,label\n0.5,1e12,a\n", "past the limit"),
    "overlaps": (b"start,end,label\n" + b"0.5,9,a\n" * 5000, "more than 1,000 tracks"),
    "rows": (b"start,end,label\n" + b"1,2,a\n" * 2_000_001, "more than 2,000,000 lines"),
    "long line": (b"1," * 1_000_000, "no label format"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_in_little_memory(tmp_path, name):
    data, message = BOMBS[name]
    (path := tmp_path / "bomb").write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_labels(path, ReadOptions(fps=25)).sheets[0].place(None)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (path := tmp_path / "a.boris.gz").write_bytes(gzip.compress(b" " * 2**20) * 4000)
    with pytest.raises(InputError, match="more than 256 MB"):
        read_labels(path)
