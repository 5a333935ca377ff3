from dataclasses import replace

import pytest

from casr_studio.core.errors import InputError
from casr_studio.learning.plans import make_plan, piece_spans
from casr_studio.learning.recipes import Recipe, make_recipe
from tests.learning.toys import toy, toy_set
from tests.timelines import timeline


def test_every_recipe_field_is_described():
    assert all(field.description for field in Recipe.model_fields.values())


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"backbone": "mstcn3"}, "Did you mean 'mstcn"),
        ({"name": "best"}, "name cannot be 'best'"),
        ({"preset": "gtea"}, "belongs to the paper's recipe"),
        ({"epochs": "abc"}, r"cannot be 'abc'\. It must be a valid integer\.$"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"casr_weight": float("nan")}, "casr_weight cannot be nan"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
    ],
)
def test_a_wrong_choice_is_named(choices, message):
    with pytest.raises(InputError, match=message):
        make_recipe(**choices)


def test_the_papers_recipe_is_the_authors_with_equation_6(tmp_path):
    recipe = make_recipe("paper", "mstcn2", "50salads")
    plan = make_plan(recipe, toy_set(tmp_path).examples)

    assert (recipe.seed, plan.epochs, plan.learning_rate) == (1538574472, 100, 5e-4)
    assert (plan.layout.pooling, plan.layout.window, plan.casr_weight) == ("first", 2, 1)
    assert not any([plan.mixing, plan.montage, plan.channel_dropout, plan.layout.standardise])


def test_the_window_follows_the_segments_but_spares_short_actions(tmp_path):
    def window(truth):
        return make_plan(Recipe(), [toy(tmp_path, "r", truth)]).layout.window

    long = ("a" * 160 + "b" * 160) * 2
    assert window(long) == 20
    assert window(long + "c" * 10) == 4
    assert window(long + "c") == 2
    assert window("abab") == 1


def test_blending_needs_plenty_of_labels_in_a_regular_order_on_easy_features(tmp_path):
    def mixing(order, noise):
        truth = "".join(3 * letter for letter in order)
        return make_plan(Recipe(), [toy(tmp_path, "r", truth, noise=noise)]).mixing

    assert mixing("abc" * 150, noise=0.3) == 1
    assert mixing("abc" * 150, noise=5) == 0
    assert mixing("abc" * 5, noise=0.3) == 0


def test_only_pieces_with_labels_are_trained_on(tmp_path):
    example = replace(toy(tmp_path, "r", "a" * 12), labels=timeline("..a...bb...."))
    assert piece_spans(example, 3) == [(0, 3), (6, 9)]


def test_a_backbone_may_be_given_by_its_title_in_any_case():
    assert make_recipe("Paper", "MS-TCN++", "GTEA") == make_recipe("paper", "mstcn2", "gtea")
    assert make_recipe(backbone="ms-tcn").backbone == "mstcn"
