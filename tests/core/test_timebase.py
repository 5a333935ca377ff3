import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casr_studio.core.errors import AmbiguousError
from casr_studio.core.timebase import Grid, Timebase
from tests.timelines import drawn, timeline, timelines


def test_times_rounded_to_milliseconds_find_their_frames():
    timebase = Timebase.uniform(5000, 30000 / 1001)
    frames = np.arange(5001)
    assert (timebase.nearest_frames(timebase.seconds(frames).round(3)) == frames).all()


@pytest.mark.parametrize(
    ("frames", "steps", "stride"),
    [
        (1100, 1100, 1),
        (108, 100, 1),
        (100, 101, 1),
        (2201, 1100, 2),
        (3000, 500, 6),
        (500, 1000, 0.5),
    ],
)
def test_obvious_alignments_are_inferred(frames, steps, stride):
    assert Timebase(frames).align(steps, "x.npy") == Grid(steps, stride)


@pytest.mark.parametrize(("frames", "steps"), [(1000, 700), (1000, 940), (40, 30), (9000, 3)])
def test_other_alignments_are_asked_about(frames, steps):
    with pytest.raises(AmbiguousError, match=r"x\.npy") as asked:
        Timebase(frames).align(steps, "x.npy")
    assert set(asked.value.choices) == {"stretch", "start"}


@given(timelines(20), st.floats(1, 7))
def test_steps_survive_a_trip_to_the_frames(labels, stride):
    timebase = Timebase(round(20 * stride))
    grid = timebase.align(20, "x", "stretch")
    assert timebase.to_steps(timebase.to_frames(labels, grid), grid) == labels


def test_steps_sampled_by_time_follow_a_variable_frame_rate():
    timebase = Timebase(6, np.array([0, 0.25, 0.5, 0.75, 1, 2, 3]))
    assert drawn(timebase.to_frames(timeline("abc"), Grid(3, steps_per_second=1))) == "aaaabc"


def test_frames_past_the_last_step_are_unlabelled():
    assert drawn(Timebase(6).to_frames(timeline("aabb"), Grid(4))) == "aabb.."


@given(st.integers(2, 28))
def test_a_boundary_set_on_a_frame_returns_to_it_from_the_coarser_grid(frame):
    timebase, grid = Timebase(30), Grid(10, 3)
    labels = timeline("a" * frame + "b" * (30 - frame))
    assert timebase.to_frames(timebase.to_steps(labels, grid), grid, labels.boundaries) == labels


def test_rows_finer_than_the_frames_take_the_frame_that_they_lie_in():
    timebase = Timebase.uniform(4, 25)
    for grid in (Grid(8, 0.5), Grid(8, steps_per_second=50)):
        assert drawn(timebase.to_steps(timeline("aabb"), grid)) == "aaaabbbb"


def test_rows_that_start_early_or_late_lie_at_their_own_times():
    timebase, labels = Timebase.uniform(6, 10), timeline("aabbcc")
    assert drawn(timebase.to_steps(labels, Grid(3, 1, 5, 0.2))) == "bc."
    assert drawn(timebase.to_steps(labels, Grid(3, 1, 5, -0.2))) == ".ab"
    assert drawn(timebase.to_frames(timeline("b"), Grid(1, 1, 5, 0.2))) == "..bb.."
