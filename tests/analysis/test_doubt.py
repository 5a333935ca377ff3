import pytest

from casr_studio.analysis.doubt import alternatives, doubt
from tests.predictions import believing
from tests.timelines import timeline


def test_doubt_is_highest_where_the_model_does_not_back_the_suggestion():
    found = doubt(believing("aaaaa", 0.8), timeline("aabz."))
    assert found == pytest.approx([0.2, 0.2, 0.9, 1, 1])


def test_alternatives_come_likeliest_first():
    labels, shares = zip(*alternatives(believing("aabccc", 0.7), 2, 6), strict=True)

    assert labels == ("c", "b", "a")
    assert sum(shares) == pytest.approx(1)
