from pathlib import Path

import numpy as np
import pytest

from casr_studio.core.errors import InputError
from casr_studio.formats.datasets.mstcn import (
    DatasetItem,
    Split,
    read_dataset,
    write_dataset,
)
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.labels import read_labels
from casr_studio.formats.mapping import read_bundle, read_mapping
from casr_studio.formats.names import file_names, similar_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.pairing import Recordings, recording_name
from casr_studio.formats.streams.features import open_features
from tests.timelines import timeline


@pytest.mark.parametrize(
    "text",
    [
        "0 take\n1 pour milk\n",
        "\ufeff1\tpour milk \r\n\r\n0\ttake",
        "label_id,label_name\n0,take\n1,pour milk\n",
        'Classes\n\n"0";"take";\n"1";"pour milk";\n',
        "id,name,colour\n0,take,red\n1,pour milk,blue\n",
        '"0 take"\n"1 pour milk"\n',
        "take 0\n# more to come\npour milk 1\n",
    ],
)
def test_ways_of_saving_a_mapping_agree(saved, text):
    assert read_mapping(saved(text, "mapping.txt")) == ("take", "pour milk")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 a\n0 b\n", "line 2: the id 0 is used twice"),
        ("0 a\n1 a\n", "line 2: the name 'a' is used twice"),
        ("0 a\n2 b\n", "no class 1"),
        ("0 a\nb\n", "line 2"),
        ("0,a,red\n1,b,blue\n", "line 1: .* more columns"),
        ("0;a\n1;b;checked\n", "line 2: .* more columns"),
        ("0 a,red\n1 b,blue\n", "line 1: .* more columns"),
        ("0 a\n1 b\tblue\n", "line 2: .* more columns"),
        ("", "names no classes"),
    ],
)
def test_a_bad_mapping_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_mapping(saved(text, "mapping.txt"))


@pytest.mark.parametrize("text", ["0 a,b\n1 c\n", '0,"a,b"\n1,c\n', 'id,name,x\n0,"a,b",1\n1,c,2'])
def test_a_mapped_name_may_hold_a_separator(saved, text):
    assert read_mapping(saved(text, "mapping.txt")) == ("a,b", "c")


def test_a_bundle_as_windows_saves_it(saved):
    path = saved(
        'Fold one\r\na.b.txt ,checked\r\n\r\n"#2.TXT"\r\ngroundTruth\\c.txt',
        "test.split1.bundle",
        "utf-16",
    )
    assert read_bundle(path) == ("a.b", "#2", "c")


def item(folder, name, labels, test=False, width=3):
    np.save(path := folder / f"{len(list(folder.iterdir()))}.npy", np.ones((labels.length, width)))
    return DatasetItem(name, open_features(path, width_hint=width), labels, test)


def test_an_export_is_read_whole_as_the_authors_read_it(tmp_path):
    spaced = {"a": "cut tomato", "b": "cut_tomato"}
    items = [
        item(tmp_path, "Vidéo 手术 #1 50%.a", timeline("aa..b").renamed(spaced)),
        item(tmp_path, "a.b", timeline("cc|cc")),
        item(tmp_path, "A_b", timeline("cccccc"), test=True),
        item(tmp_path, "blank", timeline("....")),
    ]
    notes = " ".join(write_dataset(out := tmp_path / "out", items, ["c", "unused"]))

    def lines(path):
        return path.read_text("utf-8").split("\n")[:-1]

    classes = {line.split()[1]: int(line.split()[0]) for line in lines(out / "mapping.txt")}
    found = []
    for name in lines(out / "splits/train.split1.bundle") + lines(
        out / "splits/test.split1.bundle"
    ):
        found.append([classes[word] for word in lines(out / "groundTruth" / name)])
        assert np.load(out / "features" / f"{name.split('.')[0]}.npy").shape == (3, len(found[-1]))
    assert found == [[2, 2, 4, 4, 3], [0] * 4, [0] * 6]
    for words in (
        "'a_b_2'",
        "'cut_tomato_2'",
        "2 unlabelled frames",
        "1 cut",
        "blank has no labels",
    ):
        assert words in notes

    dataset = read_dataset(out)
    assert dataset.labels == ("c", "unused", "cut_tomato_2", "cut_tomato")
    assert dataset.splits == {1: Split(("Vidéo_手术_#1_50%_a", "a_b_2"), ("A_b",))}
    truth = read_labels(
        dataset.entries["Vidéo_手术_#1_50%_a"].truth, ReadOptions(mapping=dataset.labels)
    )
    assert truth.sheets[0].place(None).tracks[0].segmentation.labelled_frames == 3
    assert kind_of(out) is Kind.DATASET


def test_an_export_refuses_mixed_widths_and_its_own_input(tmp_path):
    first = item(tmp_path, "a", timeline("aaaa"))
    with pytest.raises(InputError, match="differ in width"):
        write_dataset(tmp_path / "out", [first, item(tmp_path, "b", timeline("aaaa"), width=2)], [])
    write_dataset(tmp_path / "out", [first], [])
    again = DatasetItem("a", open_features(tmp_path / "out/features/a.npy"), timeline("bbbb"))
    with pytest.raises(InputError, match="holds the features being exported"):
        write_dataset(tmp_path / "out", [again], [])


@pytest.mark.parametrize(
    ("test", "message"), [("salad2.txt", "mean 'salad'"), ("salad.txt", "both")]
)
def test_a_split_that_is_wrong_is_refused(tmp_path, saved, test, message):
    saved("a\n", "groundTruth/salad.txt")
    saved("salad.txt\n", "splits/train.split1.bundle")
    saved(test, "splits/test.split1.bundle")
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)


def test_a_real_dataset(shared):
    dataset = read_dataset(shared / "data/gtea/fold1")
    assert (len(dataset.labels), *map(len, dataset.splits[1])) == (11, 21, 7)
    assert all(entry.features and entry.truth for entry in dataset.entries.values())


@pytest.mark.parametrize(
    "file",
    [
        "s.1.mp4",
        "s.1.NPY",
        "s.1_labels.csv",
        "s.1_refined_pred.npy",
        "s.1.avi.labels",
        "s.1",
        "s.1DLC_resnet50_aJan1shuffle1_100.csv",
    ],
)
def test_files_pair_up_by_name(file):
    assert recording_name(Path(file)) == "s.1"


def test_kinds_are_told_by_content(tmp_path, saved):
    arrays = {
        Kind.LABELS: [0, 1],
        Kind.PROBABILITIES: np.full((2, 5), 0.5),
        Kind.FEATURES: np.ones((2, 5)),
    }
    for kind, array in arrays.items():
        np.save(tmp_path / "a.npy", array)
        assert kind_of(tmp_path / "a.npy") is kind
    assert kind_of(saved("0 a\n1 b\n", "classes.txt")) is Kind.MAPPING
    assert kind_of(saved("0 a\n1 a\n2 b\n", "a.txt")) is Kind.LABELS
    assert kind_of(saved("a.txt\nb.txt\n", "train.txt")) is Kind.BUNDLE
    assert kind_of(saved("### Frame level recognition: ###\na", "S1")) is Kind.LABELS
    assert kind_of(saved("", "a.pdf")) is Kind.UNKNOWN
    assert kind_of(tmp_path) is Kind.FOLDER
    assert {kind_of(saved("", f"frames/{n}.png").parent) for n in range(3)} == {
        Kind.FOLDER,
        Kind.VIDEO,
    }


def test_file_names_are_safe_and_distinct():
    names = file_names(["../x", "a:b", "a_b", "A_B", "con", "x. ", "é" * 200])
    assert list(names.values()) == ["_x", "a_b_3", "a_b", "A_B_2", "_con", "x", "é" * 90]


def test_near_twins():
    labels = ["Cut tomato", "pour", "cut_tomato", "cut  tomato", "cut"]
    assert similar_labels(labels) == [("Cut tomato", "cut_tomato", "cut  tomato")]
    recordings = Recordings()
    for name in ("v_Ab", "c"):
        recordings.add(name)
    assert [recordings.of_file(Path(name)) for name in ("ab", "C", "d")] == ["v_Ab", "c", None]
