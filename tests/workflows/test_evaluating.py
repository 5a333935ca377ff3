import json
from dataclasses import fields

import numpy as np
import pytest

from casr_studio.analysis.scores import Counts
from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.formats.options import ReadOptions
from casr_studio.workflows.evaluate import Reading, evaluate
from tests.videos import write_barcoded


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if "\n" in content else "\n".join(content) + "\n")
        return path

    return write


def scores(evaluation):
    return Counts.total(evaluation.counts.values()).scores()


def test_folders_pair_by_name_whatever_the_formats(tmp_path, write):
    write("data/groundTruth/v.1.txt", "aabb")
    write("data/groundTruth/v.2.txt", "aaaa")
    write("data/groundTruth/other.txt", "bb")
    write("said/v.1", "### Frame level recognition: ###\na a a b")
    write("said/V.2_pred.csv", "start_frame,stop_frame,label\n0,3,a\n")
    write("said/.DS_Store", "x")

    evaluation = evaluate(tmp_path / "said", tmp_path / "data")

    assert set(evaluation.counts) == {"v.1", "v.2"}
    assert scores(evaluation).accuracy == 75
    assert evaluation.notes == ["Scored 2 of 3 truths; the rest have no prediction."]


def test_one_frame_too_many_is_scored_on_the_truths_length(write):
    evaluation = evaluate(write("said.txt", "aabba"), write("true.txt", "aabb"))

    assert scores(evaluation).edit == 100
    assert "5 frames and its truth 4" in evaluation.notes[0]


@pytest.mark.parametrize(
    ("said", "align", "accuracy"),
    [("ab", "stretch", 100), ("aab", "start", 75), ("aabbaa", "start", 100)],
)
def test_other_lengths_are_refused_until_aligned(write, said, align, accuracy):
    files = write("said.txt", said), write("true.txt", "aabb")

    with pytest.raises(AmbiguousError, match=rf"said\.txt has {len(said)} frames and its truth 4"):
        evaluate(*files)
    assert scores(evaluate(*files, reading=Reading(align=align))).accuracy == accuracy


def test_a_prediction_that_stops_before_its_table_is_refused(write):
    truth = write("v.csv", "start_seconds,stop_seconds,label\n0,1,a\n1,2,b\n")
    reading = Reading(ReadOptions(fps=3))

    with pytest.raises(AmbiguousError, match="3 frames and its truth 6"):
        evaluate(write("v.txt", "aaa"), truth, reading=reading)
    assert scores(evaluate(write("v.txt", "aaabb"), truth, reading=reading)).accuracy == 100


def test_a_damaged_result_file_is_not_skipped(tmp_path, write):
    for name in ("true/v.txt", "true/w.txt", "said/v.txt"):
        write(name, "ab")
    write("said/w", "\n")

    with pytest.raises(InputError, match="w is empty"):
        evaluate(tmp_path / "said", tmp_path / "true")


def test_every_question_has_an_option_that_answers_it(casr):
    text = casr("evaluate", "--help").stdout

    names = {field.name for kind in (ReadOptions, Reading) for field in fields(kind)} - {"options"}
    assert [name for name in names if f"--{name.replace('_', '-')} " not in text] == []


def test_a_prediction_without_a_truth_is_an_error(tmp_path, write):
    write("true/salad.txt", "ab")
    write("said/salat.txt", "ab")

    with pytest.raises(InputError, match=r"salat\.txt has no truth.*Did you mean 'salad'"):
        evaluate(tmp_path / "said", tmp_path / "true")


def test_two_predictions_of_one_recording_are_an_error(tmp_path, write):
    for name in ("true/v.txt", "said/v_pred.txt", "said/v_refined_pred.txt"):
        write(name, "ab")

    with pytest.raises(InputError, match="both predict 'v'"):
        evaluate(tmp_path / "said", tmp_path / "true")


def test_a_folder_of_split_folders_points_to_one(tmp_path, write):
    write("results/split_1/v.txt", "ab")

    with pytest.raises(InputError, match=r"no label files.*split_1"):
        evaluate(tmp_path / "results", write("v.txt", "ab"))


def test_one_table_can_hold_the_truth_of_many_recordings(tmp_path, write):
    truth = write("all.csv", "video,start_frame,stop_frame,label\nv,0,2,a\nw,0,2,b\n")
    write("said/v.txt", "aab")
    write("said/w.txt", "ab")

    evaluation = evaluate(tmp_path / "said", truth)

    assert scores(evaluation).accuracy == 60
    assert evaluation.notes == []


def test_an_action_in_a_blank_stretch_is_a_false_alarm(write):
    truth = write("true.csv", "start_frame,stop_frame,label\n0,2,a\n")

    found = scores(evaluate(write("said.txt", "a\na\nbackground\na\n"), truth))

    assert (found.accuracy, found.edit) == (75, 50)


def test_a_gap_in_predicted_intervals_is_blank(write):
    said = write("said.csv", "start_frame,stop_frame,label\n1,2,a\n")

    assert scores(evaluate(said, write("v.txt", "background\na\nbackground\n"))).accuracy == 100


def test_a_models_rows_are_scored_but_are_no_truth(write):
    header = "start_frame,stop_frame,start_seconds,stop_seconds,label,source\n"
    mixed = write("mixed.csv", f"{header}0,2,,,a,person\n2,4,,,b,model\n")
    other = write("v.txt", "aabc")

    assert scores(evaluate(mixed, other)).accuracy == 75
    assert Counts.total(evaluate(other, mixed).counts.values()).frames == 2
    with pytest.raises(InputError, match="only a model's suggestions"):
        evaluate(other, write("guess.csv", f"{header}0,4,,,b,model\n"))


def test_probabilities_are_scored_by_their_likeliest_class(tmp_path, write):
    write("data/groundTruth/v.txt", "aabb")
    write("data/mapping.txt", "0 a\n1 b\n")
    chances = np.array([[0.9, 0.6, 0.6, 0.1], [0.1, 0.4, 0.4, 0.9]])
    (said := tmp_path / "far" / "away" / "said").mkdir(parents=True)
    np.save(said / "v.npy", chances)
    assert scores(evaluate(said, tmp_path / "data")).accuracy == 75

    np.save(said / "v.npy", np.log(chances) + 3)
    with pytest.raises(AmbiguousError) as question:
        evaluate(said, tmp_path / "data")
    told = Reading(ReadOptions().answered(question.value.option, *question.value.choices))
    assert scores(evaluate(said, tmp_path / "data", reading=told)).accuracy == 75


def test_a_table_of_probabilities_names_its_own_classes(write):
    said = write("v.csv", "b,a\n0.25,0.75\n0.4,0.6\n0.8,0.2\n0.5,0.5\n0.7,0.3\n")
    assert scores(evaluate(said, write("true.txt", "aabab"))).accuracy == 100


def test_a_folder_with_a_file_for_each_class_is_one_truth(tmp_path, write):
    write("true/a_test.txt", "video_1 0.0 0.2\nvideo_2 0.1 0.3\n")
    write("true/b_test.txt", "video_1 0.2 0.4\n")
    said, reading = write("video_1.txt", "aabb"), Reading(ReadOptions(fps=10))
    assert scores(evaluate(said, tmp_path / "true", reading=reading)).accuracy == 100


def test_the_video_gives_times_their_frames_and_tables_their_end(tmp_path, write):
    video = write_barcoded(tmp_path / "v.mp4", 10, fps=10)
    header = "start (s),end (s),label\n"
    files = write("said.csv", f"{header}0,0.3,a\n"), write("v.csv", f"{header}0,0.2,a\n")
    assert scores(evaluate(*files, reading=Reading(video=[video]))).accuracy == 90


def test_several_tracks_need_a_choice(write):
    table = write("v.csv", "start_frame,stop_frame,label,track\n0,4,a,Ann\n0,2,a,Bo\n")

    with pytest.raises(AmbiguousError) as question:
        evaluate(table, table)
    chosen = Reading(prediction_track="Bo", truth_track="Ann")

    assert list(question.value.choices) == ["Ann", "Bo"]
    assert scores(evaluate(table, table, reading=chosen)).accuracy == 50


def test_labels_match_across_case_and_spaces(write):
    said, true = write("said.txt", "Cut_tomato\nmix\n"), write("true.txt", "cut tomato\nmix\n")

    evaluation = evaluate(said, true)

    assert scores(evaluation).accuracy == 100
    assert evaluation.notes == ["The predicted 'Cut_tomato' counts as 'cut tomato'."]


@pytest.mark.parametrize("name", ["v.npy", "v.txt"])
def test_class_ids_take_the_names_of_the_truths_mapping(tmp_path, write, name):
    said, truth = write(f"far/away/from/it/{name}", "001"), write("data/groundTruth/v.txt", "aab")
    if name == "v.npy":
        np.save(said, [0, 0, 1])
    with pytest.raises(InputError, match=r"class ids.*--mapping"):
        evaluate(said, truth)
    given = Reading(ReadOptions(mapping=("a", "b")))
    assert scores(evaluate(said, truth, reading=given)).accuracy == 100

    write("data/mapping.txt", "0 a\n1 b\n")

    assert scores(evaluate(said, truth)).accuracy == 100


def test_the_command_writes_only_json_and_heeds_the_background(casr, write):
    files = write("said.txt", "sasbs"), write("true.txt", "aabb")

    plain, chosen = (
        casr("evaluate", *files, "--json", *more) for more in [(), ("--background", "s")]
    )

    assert (json.loads(plain.stdout)["edit"], json.loads(chosen.stdout)["edit"]) == (50, 100)
    assert "truth's length" in plain.stderr


def test_the_command_prints_a_table_without_loading_heavy_libraries(casr, write, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")

    done = casr("evaluate", write("v.txt", "aab"), write("true.txt", "abb"), "--each")

    assert [line.split()[-3] for line in done.stdout.splitlines()[1:]] == ["66.67", "66.67"]
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"torch", "scipy", "matplotlib", "av", "PySide6"}


def test_the_command_reproduces_the_authors_scores(casr, shared):
    folder = shared / "data" / "gtea_mstcn"

    done = casr("evaluate", folder / "results" / "split_2", folder / "groundTruth", "--json")

    expected = json.loads((folder / "expected_scores.json").read_text())["split_2"]
    assert json.loads(done.stdout) == pytest.approx(expected, abs=0.01)


def test_the_command_takes_the_answer_that_it_asks_for(casr, tmp_path):
    (prediction := tmp_path / "said.txt").write_text("Labels of video 3\n" + "a\n" * 20)
    (truth := tmp_path / "true.txt").write_text("a\n" * 20)

    assert "--first-line title" in casr("evaluate", prediction, truth).stderr
    done = casr("evaluate", prediction, truth, "--first-line", "title", "--json")
    assert json.loads(done.stdout)["accuracy"] == 100
