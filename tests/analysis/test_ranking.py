import numpy as np
import pytest

from casr_studio.analysis import ranking
from casr_studio.analysis.looks import LOOK_WIDTH, Projection, looks_of, span_means
from casr_studio.analysis.ranking import NO_MOMENTS, Moments


def moments_of(kinds, seed=0, odds=0.0):
    """Moments far apart in time, whose looks scatter around one centre for each kind."""
    kinds = np.asarray(kinds)
    centres = np.random.default_rng(9).normal(0, 0.08, (10, LOOK_WIDTH))
    looks = centres[kinds] + np.random.default_rng(seed).normal(0, 0.04, (len(kinds), LOOK_WIDTH))
    seconds = 1e6 * seed + 100.0 * np.arange(len(kinds))
    zeros = np.zeros(len(kinds))
    return Moments(looks.astype(np.float16), seconds, zeros + odds, zeros > 0)


def test_span_means_equal_the_plain_ones():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    means = span_means(rows, np.array([-4, 5, 7, 25]), np.array([3, 5, 30, 30]))
    plain = [rows[:3].mean(0), rows[5], rows[7:].mean(0), rows[19]]
    assert means == pytest.approx(np.array(plain), abs=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (500, 4)])
@pytest.mark.parametrize("scale", [0, 1e-6, 1e6])
def test_any_features_give_finite_looks(shape, scale):
    rows = (5 * scale + scale * np.random.default_rng(0).normal(size=shape)).astype(np.float32)
    looks = looks_of(Projection.fit(rows).apply(rows), np.array([0]), np.array([1]))
    assert looks.shape == (1, LOOK_WIDTH)
    assert np.isfinite(looks).all()


def test_without_answers_suggestions_lead_and_the_odds_decide():
    moments = moments_of([0] * 4, odds=np.array([1.0, -3, 2, -1]))
    moments = moments._replace(yes=np.array([True, True, False, False]))
    assert ranking.likeliest_first(moments, NO_MOMENTS, NO_MOMENTS).tolist() == [0, 1, 2, 3]


def test_answers_overrule_a_model_that_is_wrong():
    kinds = np.arange(20) % 2
    moments = moments_of(kinds, odds=np.where(kinds, 2.0, -1))
    answered = moments_of(kinds, seed=1, odds=moments.odds)._replace(yes=kinds == 0)
    assert kinds[ranking.likeliest_first(moments, NO_MOMENTS, NO_MOMENTS)[:10]].all()
    assert not kinds[ranking.likeliest_first(moments, NO_MOMENTS, answered)[:10]].any()


def test_a_rejection_counts_against_the_moments_beside_it():
    twins = moments_of([0]).take(np.array([0, 0]))._replace(seconds=np.array([2.0, 500.0]))
    rejected = moments_of([1])
    assert ranking.likeliest_first(twins, NO_MOMENTS, rejected).tolist() == [1, 0]


def test_a_yes_brings_up_a_kind_that_the_example_does_not_show():
    kinds = np.arange(60) % 6
    moments, example = moments_of(kinds), moments_of([0], seed=1)
    answered = moments_of([3, 3, 1, 2], seed=2)._replace(yes=np.arange(4) < 2)
    assert set(kinds[ranking.most_alike_first(moments, example, NO_MOMENTS)[:10]]) == {0}
    assert set(kinds[ranking.most_alike_first(moments, example, answered)[:20]]) == {0, 3}


def test_the_shortlist_of_a_large_project_starts_as_the_exact_order_does(monkeypatch):
    moments, example = moments_of(np.arange(20_000) % 10), moments_of([4], seed=1)
    answered = moments_of(np.arange(40) % 10, seed=2)._replace(yes=np.arange(40) % 10 == 4)
    quick = ranking.most_alike_first(moments, example, answered)
    monkeypatch.setattr(ranking, "_MOST_SCORED", moments.size)
    assert set(quick[:50]) == set(ranking.most_alike_first(moments, example, answered)[:50])
    assert sorted(quick) == list(range(moments.size))
