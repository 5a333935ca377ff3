import json
import math
from dataclasses import asdict, astuple
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from tests.timelines import timeline, timelines


def actions(labels, background):
    found, start = [], 0
    for label, run in groupby(labels):
        stop = start + len(list(run))
        if label is not None and label not in background:
            found.append((start, stop, label))
        start = stop
    return found


def slow_f1(predicted, true, least):
    claimed = set()
    for start, stop, label in predicted:
        overlaps = [
            (min(stop, end) - max(start, begin))
            / (max(stop, end) - min(start, begin))
            * (label == name)
            for begin, end, name in true
        ]
        if overlaps and max(overlaps) >= least:
            claimed.add(overlaps.index(max(overlaps)))
    if not claimed:
        return 0 if predicted or true else 100
    precision, recall = len(claimed) / len(predicted), len(claimed) / len(true)
    return 200 * precision * recall / (precision + recall)


def slow_edit(predicted, true):
    row = list(range(len(true) + 1))
    for i, (*_, label) in enumerate(predicted, 1):
        above, row = row, [i]
        for j, (*_, name) in enumerate(true, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (label != name)))
    return 100 * (1 - row[-1] / max(len(predicted), len(true), 1))


def slow_ced(first, second):
    first, second = np.array(first, object), np.array(second, object)
    return 100 * np.mean((first[:, None] != first) != (second[:, None] != second))


def numbered(labels):
    return [number for number, (_, run) in enumerate(groupby(labels)) for _ in run]


@settings(max_examples=300)
@given(timelines(40), timelines(40).filter(len))
def test_scores_equal_the_dense_definitions(prediction, truth):
    pairs = zip(prediction.to_labels(), truth.to_labels(), strict=True)
    said, true = zip(*(pair for pair in pairs if pair[1] is not None), strict=True)
    segments = actions(said, {"c"}), actions(true, {"c"})

    assert astuple(count(prediction, truth, {"c"}).scores()) == pytest.approx(
        (
            *(slow_f1(*segments, least) for least in (0.1, 0.25, 0.5)),
            slow_edit(*segments),
            100 * np.mean([a == b for a, b in zip(said, true, strict=True)]),
            slow_ced(numbered(said), numbered(true)),
            slow_ced(said, true),
        )
    )


@pytest.mark.parametrize(
    ("prediction", "truth", "matches", "edit"),
    [
        ("aaaabb", "aabbbb", 2, 100),
        ("aaabaaabbb", "aaaaaabbbb", 2, 50),
        ("aa|aabb", "a|aaabb", 2, 100),
    ],
)
def test_worked_examples(prediction, truth, matches, edit):
    counts = count(timeline(prediction), timeline(truth))

    assert (counts.matches_50, counts.scores().edit) == (matches, edit)


def test_accuracy_pools_frames_while_edit_averages_recordings():
    pairs = [("aaaaaa", "aaaaaa"), ("bb", "aa"), ("ab", "..")]

    scores = Counts.total(count(timeline(a), timeline(b)) for a, b in pairs).scores()

    assert (scores.accuracy, scores.edit) == (75, 50)


def test_nothing_to_score_is_not_a_number():
    assert math.isnan(count(timeline("ab"), timeline("..")).scores().accuracy)
    assert math.isnan(Counts.total([]).scores().edit)


def test_unequal_lengths_are_refused():
    with pytest.raises(InputError, match="3 and 2 frames"):
        count(timeline("aaa"), timeline("aa"))


@pytest.mark.parametrize("split", ["split_1", "split_2", "split_3", "split_4"])
def test_scores_equal_those_of_the_authors_script(shared, split):
    folder = shared / "data" / "gtea_mstcn"
    counts = []
    for result in (folder / "results" / split).iterdir():
        said = result.read_text().splitlines()[1].split()
        true = (folder / "groundTruth" / f"{result.name}.txt").read_text().split()
        counts.append(count(Segmentation.from_labels(said), Segmentation.from_labels(true)))

    expected = json.loads((folder / "expected_scores.json").read_text())[split]
    assert asdict(Counts.total(counts).scores()) == pytest.approx(expected, abs=0.001)
