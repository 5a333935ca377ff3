import numpy as np
import pytest

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.streams.probabilities import read_probabilities
from tests.timelines import drawn


@pytest.mark.parametrize(
    "text",
    [
        "a\na\n<unlabelled>\nb\n",
        "\ufeffa \r\n a\r\n<unlabelled>\r\nb\r\n\r\n \r\n",
        "a\ra\r<unlabelled>\rb",
        '"a"\n"a"\n"<unlabelled>"\n"b"\n',
        "a\na\nNA\nb\n",
        "a,\na,\n<unlabelled>,\nb,\n",
        "Label\na\na\n<unlabelled>\nb\n",
        "Kitchen study\n\na\na\n<unlabelled>\nb\n",
        "sep=;\n# Source: Ann\n# Rate: 15\n\na\na\n<unlabelled>\nb\n",
        "### Frame level recognition: ###\na a <unlabelled> b",
    ],
)
def test_ways_of_saving_a_label_per_frame_agree(placed, text):
    assert drawn(placed(text, name="salad.txt").tracks[0].segmentation) == "aa.b"


def test_labels_that_look_like_rows_are_still_labels(spans):
    assert spans("1 2 go\n" * 3 + "3 4 go\n" * 2) == [(0, 3, "1 2 go"), (3, 5, "3 4 go")]


def test_an_empty_line_is_asked_about(placed):
    with pytest.raises(AmbiguousError, match="line 3") as caught:
        placed("a\na\n\nb\n")
    found = {c: placed("a\na\n\nb\n", blank_lines=c).tracks[0] for c in caught.value.choices}
    assert {c: drawn(t.segmentation) for c, t in found.items()} == {
        "skip": "aab",
        "unlabelled": "aa.b",
    }


def test_an_odd_first_line_is_asked_about(placed):
    text = "Labels of video 3\n" + "a\n" * 20
    with pytest.raises(AmbiguousError) as caught:
        placed(text)
    found = [placed(text, first_line=choice).tracks[0] for choice in caught.value.choices]
    assert [track.segmentation.length for track in found] == [20, 21]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "text",
    [
        "a,ok\na,ok\na,ok\nb,ok\nb,ok\nb,ok\n",
        "a\na\na,checked\nb\nb\nb\n",
        'label,note\n"a","ok"\n"a","ok"\n"a","ok"\n"b","ok"\n"b","ok"\n"b","ok"\n',
    ],
)
def test_a_further_column_is_asked_about(placed, text, separator):
    text = text.replace(",", separator)
    with pytest.raises(AmbiguousError, match="several columns") as caught:
        placed(text)
    assert list(caught.value.choices) == ["1", "2", "whole"]
    assert drawn(placed(text, label_column="1").tracks[0].segmentation) == "aaabbb"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,y\nx,y\nz\nz\n", {}),
        ('"x,y"\n"x,y"\n', {}),
        ("x,y\nx,y\n", {"mapping": ("x,y",)}),
        ("x,y\nx,y\n", {"label_column": "whole"}),
    ],
)
def test_a_label_may_hold_a_separator(spans, text, options):
    assert spans(text, **options)[0] == (0, 2, "x,y")


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("резать", "cp1251"),
        ("κόβω", "cp1253"),
        ("カット", "cp932"),
        ("切菜", "gbk"),
        ("mieszać sałatę", "cp1250"),
    ],
)
def test_a_legacy_encoding_is_read_and_named(saved, label, encoding):
    text = f"take\n{label}\n" * 3
    (sheet,) = read_labels(saved(text, encoding=encoding)).sheets
    assert sheet.events[1].label == label
    assert "is not Unicode, and was read as" in sheet.notes[0]
    assert read_labels(saved(text)).sheets[0].events[1].label == label


@pytest.mark.parametrize(
    ("text", "message"),
    [("Label\n", "holds no labels"), ('a\na\n"a\nb"\na\n', "line 3: .* several lines")],
)
def test_what_is_no_frame_is_not_read_as_one(placed, text, message):
    with pytest.raises(InputError, match=message):
        placed(text)


def test_a_label_missing_from_the_mapping_is_named(placed):
    with pytest.raises(InputError, match=r"salad.txt, line 2: .*'cut_tomatoe'.*mean 'cut_tomato'"):
        placed("cut_tomato\ncut_tomatoe\n", name="salad.txt", mapping=("cut_tomato",))


def test_numbers_are_class_ids_of_a_given_mapping(placed):
    assert drawn(placed("1\n1\n-1\n0\n", mapping=("a", "b")).tracks[0].segmentation) == "bb.a"


def test_class_ids_take_the_nearest_mapping(tmp_path, saved):
    saved("0 a\n1 b\n", "mapping.txt")
    np.save(path := tmp_path / "salad_pred.npy", np.array([0.0, 1, 1]))
    found = read_labels(path)
    assert found.sheets[0].role == "prediction"
    assert drawn(found.sheets[0].place(None).tracks[0].segmentation) == "abb"
    with pytest.raises(InputError, match="frame 1: class 1 is not among the 1"):
        read_labels(path, ReadOptions(mapping=("a",)))


@pytest.mark.parametrize("stored", [np.asarray, np.transpose, np.log, lambda p: np.log(p) + 7])
def test_probabilities_and_logits_read_either_way_round(tmp_path, stored):
    probabilities = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])
    np.save(path := tmp_path / "salad.npy", stored(probabilities))
    prediction = read_probabilities(path, ["a", "b"])
    np.testing.assert_allclose(prediction.probabilities, probabilities, rtol=1e-5)
    assert drawn(prediction.raw) == "aab"
    with pytest.raises(InputError, match="there are 5 labels"):
        read_probabilities(path, list("abcde"))


def test_the_user_can_choose_the_encoding(saved):
    path = saved("take\n자르기\n" * 3, encoding="cp949")
    (sheet,) = read_labels(path, ReadOptions().answered("encoding", "cp949")).sheets
    assert (sheet.events[1].label, sheet.notes) == ("자르기", ())
    with pytest.raises(InputError, match="not text in utf-8"):
        read_labels(path, ReadOptions(encoding="utf-8"))


def test_an_accent_late_in_a_long_file_is_still_unicode(saved):
    assert read_labels(saved("take\n" * 100_000 + "é\n")).sheets[0].events[1].label == "é"
