import pytest
from hypothesis import given

from casr_studio.core.edits import mask_of
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segment, Segmentation
from tests.timelines import drawn, timeline, timelines


@given(timelines(30))
def test_labels_and_classes_round_trip(labels):
    assert Segmentation.from_labels(labels.to_labels()) == labels
    assert Segmentation.from_classes(labels.to_classes("abc"), list("abc")) == labels
    assert [labels.label_at(frame) for frame in range(30)] == labels.to_labels()


@given(timelines(30), timelines(30), timelines(30, "a."))
def test_overlaying_takes_the_top_exactly_where_the_mask_is(base, top, where):
    frames = zip(base.to_labels(), top.to_labels(), where.to_labels(), strict=True)
    expected = [above if marked else below for below, above, marked in frames]
    assert base.overlaid(top, mask_of(where)).to_labels() == expected


@pytest.mark.parametrize("spans", [[(0, 3), (2, 5)], [(2, 2)], [(-1, 2)], [(4, 9)]])
def test_segments_that_overlap_or_do_not_fit_are_refused(spans):
    with pytest.raises(InputError, match="Segment 'a'"):
        Segmentation.from_segments(8, [Segment(*span, "a") for span in spans])


def test_equal_labels_may_touch_until_merged():
    assert len(timeline("aa|aab")) == 3
    assert drawn(timeline("aa|aab").merged()) == "aaaab"


def test_merging_keeps_both_notes():
    noted = Segmentation.from_segments(4, [Segment(0, 2, "a", "left"), Segment(2, 4, "a", "right")])
    assert list(noted.merged()) == [(0, 4, "a", "left; right")]


def test_an_unknown_label_is_named_with_the_nearest_known_one():
    with pytest.raises(InputError, match="Did you mean 'cut_tomato'"):
        Segmentation.from_labels(["cut_tomatoe"]).to_classes(["cut_tomato"])
