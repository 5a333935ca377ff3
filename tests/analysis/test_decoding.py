import json
from dataclasses import replace
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casr_studio.analysis import decoding
from casr_studio.analysis.decoding import Priors, learn_priors
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from tests.predictions import believing, predicted
from tests.timelines import drawn, timeline, timelines

USUAL = learn_priors([timeline("a" * 10 + "b" * 10 + "c" * 10)] * 5, "abc")


def decode(prediction, priors, locked=None):
    prediction = replace(prediction, priors=priors)
    return prediction.segmentation if locked is None else prediction.around(locked)


def test_priors_count_nothing_across_a_gap_and_survive_json():
    priors = learn_priors([timeline("aa|aabbbb..cccc")], "abcd")

    assert np.argwhere(priors.transitions).tolist() == [[0, 1]]
    assert np.exp(priors.log_means) == pytest.approx([4, 4, 4, 4])
    assert Priors.from_json(priors.to_json()) == priors
    with pytest.raises(InputError, match="newer"):
        Priors.from_json(json.dumps(json.loads(priors.to_json()) | {"version": 99}))


def test_flicker_goes_and_boundaries_stay():
    prediction = believing("aaaacaaaa" + "bbbbbbabbbbb" + "ccccccccc", 0.7)
    assert drawn(decode(prediction, USUAL)) == "a" * 9 + "b" * 12 + "c" * 9


@pytest.mark.parametrize(
    "shown",
    [
        pytest.param("c" * 10 + "b" * 10 + "a" * 10, id="an unseen order"),
        pytest.param("a" * 10 + "b" * 5000 + "c" * 10, id="a very long action"),
        pytest.param("a", id="one step"),
    ],
)
def test_clear_evidence_wins_over_the_priors(shown):
    assert drawn(decode(believing(shown, 0.95), USUAL)) == shown


def test_a_short_action_among_long_ones_is_neither_lost_nor_invented():
    truth = "a" * 300 + "cc" + "b" * 401 + "a" * 250 + "b" * 333 + "ccc" + "a" * 200
    priors = learn_priors([timeline(truth * 3)], "abc")
    assert drawn(decode(believing(truth * 20, 0.9), priors)) == truth * 20


def test_a_long_pause_invites_no_false_alarm():
    taught = Segmentation.from_labels([*["background"] * 10, *"a" * 10] * 6)
    chances = np.tile([0.9, 0.1], (40, 1))
    chances[17:23] = 0.55, 0.45
    prediction = replace(predicted(chances), labels=("background", "a"))
    assert len(decode(prediction, learn_priors([taught], prediction.labels))) == 1
    assert len(decode(prediction, learn_priors([taught], prediction.labels, blank_spread=0))) == 3


def test_the_usual_order_settles_a_tie():
    probabilities = believing("a" * 10 + "c" * 10, 0.9).probabilities
    probabilities[10:] = [0.02, 0.48, 0.50]
    assert drawn(decode(predicted(probabilities), USUAL)) == "a" * 10 + "b" * 10


def test_a_locked_span_moves_the_boundary_beside_it():
    prediction = believing("a" * 14 + "b" * 6, 0.5)
    assert (
        drawn(decode(prediction, USUAL, timeline("a" * 10 + "." * 10)))[:20] == "a" * 10 + "b" * 10
    )


@given(timelines(40, "abc"), timelines(40, "abz..."), st.sampled_from([USUAL, None]))
def test_every_step_gets_a_label_and_locked_ones_keep_theirs(shown, locked, priors):
    decoded = decode(believing(drawn(shown), 0.99), priors, locked)

    assert decoded.labelled_frames == 40
    assert decoded.restricted(locked) == locked
    assert "z" not in decoded.overlaid(Segmentation.from_segments(40), locked).names


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_best_of_all_labellings(seed):
    probabilities = np.random.default_rng(seed).dirichlet([0.5, 0.5], 14).astype(np.float32)
    priors = learn_priors([timeline("aabbbab")], "ab")
    means, spreads = np.array(priors.log_means), np.array(priors.log_spreads)
    counts = np.array(priors.transitions) + decoding.UNSEEN_ORDER_COUNT / 2
    evidence = decoding._step_scores(probabilities, means.astype(np.float32), priors.median_steps)

    def score(classes):
        labels, lengths = np.array([(c, len(list(run))) for c, run in groupby(classes)]).T
        surprise = ((np.log(lengths) - means[labels]) / spreads[labels]) ** 2 / 2
        surprise = np.minimum(surprise, decoding.MOST_SURPRISE)
        order = np.log(counts[labels[:-1], labels[1:]] / counts.sum(1)[labels[:-1]])
        return evidence[range(14), classes].sum() + (0.5 - surprise).sum() + order.sum()

    best = max(product((0, 1), repeat=14), key=score)
    assert tuple(decode(predicted(probabilities), priors).to_classes("ab")) == best


def test_locks_of_another_length_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        decode(believing("aaa", 0.9), USUAL, timeline("a."))


def test_very_short_labels_do_not_fill_a_doubtful_long_action():
    priors = learn_priors([timeline(("a" * 5000 + "bc") * 2 + "a" * 5000)] * 3, "abc")
    probabilities = np.tile([0.9, 0.05, 0.05], (5000, 1))
    assert decode(predicted(probabilities), priors).names == ["a"]


def test_a_clear_action_of_twice_its_usual_length_is_not_split():
    priors = learn_priors([timeline(("a" * 100 + "b" * 10) * 200)], "abc")
    assert decode(believing("a" * 200, 0.999), priors).names == ["a"]


@pytest.mark.parametrize("locked", ["...aaaa.....", "aaaaa.aaaaaa", "......a....."])
def test_locking_part_of_a_clear_action_invents_no_boundary(locked):
    priors = learn_priors([timeline(("a" * 12 + "bbb") * 20)], "abc")
    assert drawn(decode(believing("a" * 12, 0.95), priors, timeline(locked))) == "a" * 12


def test_a_remembered_sequence_settles_what_pairs_of_labels_cannot():
    priors = learn_priors([timeline("".join(10 * letter for letter in "abac"))] * 2, "abc")
    probabilities = believing("".join(10 * letter for letter in "abab"), 0.9).probabilities
    probabilities[30:] = [0.02, 0.50, 0.48]

    assert drawn(decode(predicted(probabilities), priors))[-10:] == "c" * 10
    assert drawn(decode(predicted(probabilities), replace(priors, sequences=())))[-1] == "b"


def test_the_bonus_for_a_cut_places_a_doubtful_boundary():
    probabilities = believing("a" * 10 + "b" * 10, 0.9).probabilities
    probabilities[6:14] = [0.49, 0.49, 0.02]
    for cut in (7, 13):
        bonus = np.where(np.arange(20) == cut, 2, -2).astype(np.float32)
        found = decode(replace(predicted(probabilities), cut_bonus=bonus), USUAL)
        assert drawn(found) == "a" * cut + "b" * (20 - cut)
