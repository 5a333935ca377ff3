from dataclasses import replace

import pytest

from casr_studio.analysis.doubt import REFINED_SOFTENING, alternatives, doubt, temperature
from tests.predictions import believing
from tests.timelines import timeline


def test_doubt_is_highest_where_the_model_does_not_back_the_suggestion():
    found = doubt(believing("aaaaa", 0.8), timeline("aabz."))
    assert found == pytest.approx([0.2, 0.2, 0.9, 1, 1])


def test_alternatives_come_likeliest_first():
    labels, shares = zip(*alternatives(believing("aabccc", 0.7), 2, 6), strict=True)

    assert labels == ("c", "b", "a")
    assert sum(shares) == pytest.approx(1)


def test_a_temperature_softens_the_doubt_and_leaves_the_answer():
    plain = believing("aaabb", 0.9)
    soft = replace(plain, temperature=2)

    assert soft.segmentation == plain.segmentation
    assert doubt(soft, timeline("aaazb")) == pytest.approx([0.25, 0.25, 0.25, 1, 0.25])
    assert temperature(10, 8, REFINED_SOFTENING) > temperature(500, 8, REFINED_SOFTENING) > 1
