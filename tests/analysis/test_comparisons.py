import math

import numpy as np
import pytest
from hypothesis import given

from casr_studio.analysis.agreement import agreement, confusion
from casr_studio.analysis.differences import disagreements, habit_errors
from casr_studio.analysis.statistics import Budget, time_budgets, transition_counts
from casr_studio.core.labels import BLANK
from casr_studio.core.timebase import Timebase
from tests.timelines import timeline, timelines


@given(timelines(30), timelines(30))
def test_disagreements_are_the_maximal_spans_of_differing_frames(first, second):
    spans = disagreements(first, second)

    pairs = enumerate(zip(first.to_labels(), second.to_labels(), strict=True))
    assert [f for span in spans for f in range(*span)] == [f for f, (a, b) in pairs if a != b]
    assert (np.diff(np.ravel(spans)) > 0).all()


@pytest.mark.parametrize(
    ("prediction", "truth", "spans"),
    [
        ("ppccdd", "ppdddd", [(2, 4)]),
        ("ppc_dd", "pp__dd", [(2, 3)]),
        ("ppxxdd", "ppdddd", []),  # Wrong, but not from habit.
        ("pccccc", "pp_ccc", []),  # The right action, early.
        ("ppcccc", "ppdccc", []),
        ("ppccdd", "pp..dd", []),
        ("ccpp", "____", []),
    ],
)
def test_habit_errors_follow_the_usual_order_against_the_truth(prediction, truth, spans):
    usual = transition_counts(map(timeline, ["p_c", "pcd", "px"]), skip={BLANK})

    assert habit_errors(timeline(prediction), timeline(truth), usual) == spans


def test_confusion_counts_frames_with_gaps_last():
    result = confusion([(timeline("aab.a"), timeline("abbb."))], labels=["b", "unused", "a"])

    assert result.labels == ("b", "a")
    assert result.frames.tolist() == [[1, 1, 1], [0, 1, 0], [0, 1, 0]]


def test_kappa_matches_a_worked_example():
    first = timeline("y" * 25 + "n" * 25)
    second = timeline("y" * 20 + "n" * 5 + "y" * 10 + "n" * 15)

    assert agreement([(first, second)]).kappa == pytest.approx(0.4)


def test_agreement_separates_differing_labels_from_differing_coverage():
    result = agreement([(timeline("aa..bb.."), timeline("aaa..b.."))])

    assert (result.kappa, result.scores.f1_50, result.scores.ced) == (1, 100, 0)
    assert (result.shared_frames, result.one_sided_frames) == (3, 2)
    assert result.kappa_with_gaps == pytest.approx(0.6)


def test_tracks_that_share_no_frame_have_no_kappa():
    assert math.isnan(agreement([(timeline("a."), timeline(".a"))]).kappa)


def test_time_budgets_use_real_frame_times():
    uneven = Timebase(4, np.array([0, 1, 2, 4, 8.0]))
    recordings = [(timeline("a|a.b"), uneven), (timeline("bb"), Timebase.uniform(2, 4))]

    assert time_budgets(recordings) == {"a": Budget(2, 2, 2.0), "b": Budget(2, 3, 4.5)}


def test_time_budgets_without_a_frame_rate_have_no_seconds():
    budgets = time_budgets([(timeline("aa"), Timebase(2)), (timeline(".."), Timebase(2))])

    assert budgets["a"].frames == 2
    assert math.isnan(budgets["a"].seconds)


def test_transitions_cross_gaps_but_not_recordings():
    counts = transition_counts([timeline("a|a.b"), timeline("ab")])

    assert counts == {("a", "a"): 1, ("a", "b"): 2}
