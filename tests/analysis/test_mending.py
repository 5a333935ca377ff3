import pytest
from hypothesis import given

from casr_studio.analysis.mending import Mending, mending_by_label
from tests.timelines import timeline, timelines


def total(suggestion, truth):
    return sum(mending_by_label(suggestion, truth, tolerance=1, reach=3).values(), Mending())


@pytest.mark.parametrize(
    ("suggestion", "expected"),
    [
        ("aaaaaaabbbbbbb______", Mending(right=3)),
        ("aaaabbbbbbbbbbbbb___", Mending(right=1, misplaced=2)),
        ("aaaaaaaaaaaaaa______", Mending(right=2, missed=1)),
        ("aaaaaabbbbccbb______", Mending(right=3, false_alarms=1)),
        ("aaaaaacccccccc______", Mending(right=2, missed=1, false_alarms=1)),
    ],
)
def test_each_kind_of_fault_is_counted_once(suggestion, expected):
    assert total(timeline(suggestion), timeline("aaaaaabbbbbbbb______")) == expected


@given(timelines(30, "abc_"), timelines(30, "abc_"))
def test_every_true_segment_is_accounted_for_and_the_truth_costs_nothing(suggestion, truth):
    assert total(suggestion, truth).segments == len(truth)
    assert total(truth, truth).cost == 0
