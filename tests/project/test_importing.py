from itertools import permutations

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.core.errors import AmbiguousError, Cancelled, InputError
from casr_studio.core.tracks import Role
from casr_studio.project import track_list
from casr_studio.workflows.importing.answers import WAIT
from casr_studio.workflows.importing.apply import add_files, apply
from casr_studio.workflows.importing.look import look
from casr_studio.workflows.importing.merging import merge_project
from casr_studio.workflows.importing.plan import plan
from tests.scenes import script_labels, write_dataset, write_features, write_lines
from tests.timelines import drawn
from tests.videos import write_barcoded


@pytest.mark.parametrize("transposed", [True, False])
def test_files_pair_up_in_any_order_with_features_either_way_round(tmp_path, transposed):
    labels = script_labels(0, 60)
    files = [
        write_barcoded(tmp_path / "Salad.mp4", 120),
        write_features(tmp_path / "salad.npy", labels, width=50, transposed=transposed),
        write_lines(tmp_path / "salad_labels.txt", labels),
    ]
    for number, order in enumerate(permutations(files)):
        with Project.create(tmp_path / f"{number}.casr") as project:
            for path in order:
                recording = project.add(path)
            features = recording.media.features
            assert (len(project), features.steps, features.width) == (1, 60, 50), order
            assert recording.labels() == list(np.repeat(labels, 2)), order


def test_edits_made_on_features_survive_a_video_at_another_rate(project, tmp_path):
    recording = project.add(write_features(tmp_path / "clip.npy", script_labels(0, 30)))
    recording.paint(5, 10, "a")
    project.add(write_barcoded(tmp_path / "clip.mp4", 90))
    recording.paint(31, 32, "b")
    assert [segment[:3] for segment in recording.segmentation()] == [(15, 30, "a"), (31, 32, "b")]
    recording.undo()
    assert [segment[:3] for segment in recording.segmentation()] == [(15, 30, "a")]


def test_a_dataset_brings_its_labels_in_order_and_its_split(project, tmp_path):
    outcome = add_files(project, [write_dataset(tmp_path / "data")])
    assert (outcome.problems, outcome.questions) == ([], [])
    assert project.labels.names == ["cut", "mix", "pour"]
    assert {own.name: own.test for own in project} == {"one": False, "two": False, "three": True}
    assert project["two"].labels() == script_labels(1)


def test_a_bundle_dropped_first_still_holds_its_recordings_out(project, tmp_path):
    add_files(project, [write_lines(tmp_path / "test.split1.bundle", ["b.txt"])])
    add_files(project, [write_lines(tmp_path / f"{name}.txt", "xxyy") for name in "ab"])
    assert [own.test for own in project] == [False, True]


def test_adding_a_file_twice_adds_nothing_and_a_changed_one_can_be_undone(project, tmp_path):
    project.add(write_lines(tmp_path / "clip.txt", "aabb"))
    recording = project.add(tmp_path / "clip.txt")
    assert (list(recording.tracks()), recording.undo()) == (["Truth"], None)
    project.add(write_lines(tmp_path / "clip.txt", "abbb"))
    assert recording.labels() == list("abbb")
    recording.undo()
    assert recording.labels() == list("aabb")


def test_a_second_truth_and_a_prediction_become_further_tracks(project, tmp_path):
    for folder, text in (("ann", "aabb"), ("bo", "abbb"), ("predictions", "bbbb")):
        recording = project.add(write_lines(tmp_path / folder / "clip.txt", text))
    roles = {name: track.role for name, track in recording.tracks().items()}
    assert roles == {"Truth": Role.TRUTH, "bo": Role.TRUTH, "predictions": Role.PREDICTION}
    assert recording.labels() == list("aabb")


def test_videos_of_one_name_in_two_folders_stay_apart(project, tmp_path):
    for folder in ("p1", "p2"):
        (tmp_path / "all" / folder).mkdir(parents=True)
        write_barcoded(tmp_path / "all" / folder / "cam.mp4", 5)
    add_files(project, [tmp_path / "all"])
    add_files(project, [tmp_path / "all"])
    assert project.names == ["cam", "p2_cam"]


def test_notes_among_videos_do_not_become_a_recording(project, tmp_path):
    write_lines(tmp_path / "all" / "notes.txt", ["hello"])
    write_barcoded(tmp_path / "all" / "clip.mp4", 5)
    write_lines(tmp_path / "all" / "tally.txt", ["yes", "yes"])
    outcome = add_files(project, [tmp_path / "all"])
    project.add(write_barcoded(tmp_path / "later.mp4", 5))
    assert "notes.txt" in str(outcome.questions[0].error)
    assert "tally.txt" in str(outcome.problems[0])
    assert (project.names, project.labels.names) == (["clip", "later"], [])


def test_dropped_notes_are_asked_about(project, tmp_path):
    path = write_lines(tmp_path / "notes.txt", ["Call Anna", "Order more bedding"])
    (question,) = add_files(project, [path]).questions
    add_files(project, [question.request.answered("kind", "ignore")])
    assert (project.names, project.count_steps()) == ([], 0)
    assert project.add(path, kind="labels").labels() == ["Call Anna", "Order more bedding"]


def test_a_misspelled_option_is_refused(project, tmp_path):
    with pytest.raises(InputError, match=r"no option 'fsp'.*mean 'fps'"):
        project.add(write_lines(tmp_path / "clip.txt", "aabb"), fsp=30)
    assert project.names == []


def test_a_bundle_whose_name_says_nothing_changes_no_split(project, tmp_path):
    project.add(write_lines(tmp_path / "a.txt", "xxyy"))
    with pytest.raises(InputError, match="'train' or 'test'"):
        project.add(write_lines(tmp_path / "latest.bundle", ["a.txt"]))
    assert not project["a"].test


def test_planning_changes_nothing_and_applying_is_one_transaction_and_one_step(project, tmp_path):
    with Project.open(project.folder) as other:
        versions = {other.outside_version}

        class Watcher:
            def report(self, progress):
                versions.add(other.outside_version)

        planned = plan(project, look([write_dataset(tmp_path / "data")]), monitor=Watcher())
        assert not project.has_written
        apply(project, planned, Watcher())
        assert (len(versions), len(other), other.count_steps()) == (1, 3, 1)
    project.undo()
    assert (project.names, project.labels.names) == ([], [])


def test_cancelling_an_import_leaves_nothing(project, tmp_path):
    class Impatient:
        def report(self, progress):
            if progress.done > 3:
                raise Cancelled

    with pytest.raises(Cancelled):
        apply(project, plan(project, look([write_dataset(tmp_path / "data")])), Impatient())
    assert project.names == []


def test_files_of_one_class_each_make_one_truth_however_they_arrive(project, tmp_path):
    project.add(write_barcoded(tmp_path / "video_1.mp4", 6, fps=10))
    project.add(write_lines(tmp_path / "gt" / "a_test.txt", ["video_1 0.0 0.2"]))
    recording = project.add(write_lines(tmp_path / "gt" / "b_test.txt", ["video_1 0.3 0.5"]))
    assert (list(recording.tracks()), drawn(recording.segmentation())) == (["Truth"], "aa.bb.")


def test_a_log_as_long_as_its_video_still_starts_at_its_own_time(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 10, fps=10))
    rows = [f"{(3 + row) / 10},{row},0.5" for row in range(10)]
    project.add(write_lines(tmp_path / "clip.csv", ["time,x,y", *rows]))
    media = recording.media
    step = media.timebase.steps_at(5, media.grid(media.features.steps))
    assert media.features.load()[step, 0] == 2


def test_an_offset_moves_labels_or_features_against_the_video(project, tmp_path):
    video = write_barcoded(tmp_path / "clip.mp4", 10, fps=10)
    features = write_features(tmp_path / "clip.npy", script_labels(0, 10), width=3)
    labels = write_lines(tmp_path / "clip.txt", "aaaaabbbbb")
    add_files(project, [video, features, labels], answers={"offset": "0.2"})
    recording = project["clip"]
    assert (drawn(recording.segmentation()), recording.media.grids) == ("..aaaaabbb", ())
    media = project.add(features, offset=0.3).media
    assert media.timebase.steps_at(5, media.grid(media.features.steps)) == 2


def test_a_trackers_other_copies_of_its_poses_are_left_out(project, tmp_path):
    write_barcoded(tmp_path / "m1.mp4", 3)
    header = ["scorer,D,D", "bodyparts,nose,nose", "coords,x,y"]
    for ending in ("", "_filtered"):
        path = tmp_path / f"m1DLC_resnet50_aJan1shuffle1_10{ending}.csv"
        write_lines(path, [*header, "0,1.5,2", "1,3,4", "2,5,6"])
    outcome = add_files(project, tmp_path.glob("m1*"))
    assert (outcome.problems, project["m1"].media.features.path) == ([], path)


def test_timed_labels_wait_for_their_videos(project, tmp_path):
    rows = ["video,start_seconds,stop_seconds,label", "a,0,0.1,x", "b,0.1,0.2,y"]
    (problem,) = add_files(project, [write_lines(tmp_path / "all.csv", rows)]).problems
    assert "all.csv labels a, b" in str(problem)
    assert drawn(project.add(write_barcoded(tmp_path / "a.mp4", 8)).segmentation()) == "xxx....."
    assert drawn(project.add(write_barcoded(tmp_path / "b.mp4", 8)).segmentation()) == "...yyy.."


def test_times_are_not_laid_on_feature_rows_by_guesswork(project, tmp_path):
    recording = project.add(write_features(tmp_path / "clip.npy", script_labels(0, 12)))
    table = write_lines(tmp_path / "clip.csv", ["start_seconds,stop_seconds,label", "0.2,0.4,x"])
    (question,) = add_files(project, [table]).questions
    add_files(project, [question.request.answered(question.error.option, WAIT)])
    assert not recording.tracks()
    project.add(write_barcoded(tmp_path / "clip.mp4", 24))
    assert list(recording.segmentation()) == [(6, 12, "x", "")]


def test_labels_with_another_name_are_offered_to_the_open_recording(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 4))
    (question,) = add_files(project, [write_lines(tmp_path / "x.txt", "aabb")], "clip").questions
    add_files(project, [question.request.answered("recording", "clip")])
    assert (project.names, recording.labels()) == (["clip"], list("aabb"))


def test_lengths_that_do_not_fit_are_asked_about(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 100))
    path = write_features(tmp_path / "clip.npy", script_labels(0, 70), width=9)
    with pytest.raises(AmbiguousError, match=r"clip\.npy has 70 rows.*100 frames"):
        project.add(path)
    assert recording.media.features is None
    assert project.add(path, align="stretch").media.grid(70).frames_per_step == 100 / 70


def test_bad_files_are_named_and_change_nothing(project, tmp_path):
    project.add(write_dataset(tmp_path / "data"))
    before = project.summaries(), project.labels.names, project["one"].tracks()
    (tmp_path / "new.mp4").write_bytes(b"not a video")
    np.save(tmp_path / "one.npy", np.full((12, 120), np.nan))
    write_lines(tmp_path / "one.txt", ["cut"] * 119 + ["pourr"])
    (tmp_path / "notes.docx").write_bytes(b"?")
    causes = {"new.mp4": "video", "one.npy": "NaN", "one.txt": "'pour'", "notes.docx": "suffix"}
    for name, cause in (causes | {"gone.mp4": "not exist"}).items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            project.add(tmp_path / name)
    assert (project.summaries(), project.labels.names, project["one"].tracks()) == before


def test_an_outside_models_probabilities_become_a_suggestion(project, tmp_path):
    write_lines(tmp_path / "mapping.txt", ["0 a", "1 b"])
    np.save(tmp_path / "clip_probs.npy", np.repeat([[0.9, 0.1], [0.2, 0.8]], 10, axis=0))
    recording = project.add(tmp_path / "clip_probs.npy")
    assert drawn(recording.corrections().shown) == "a" * 10 + "b" * 10
    assert project.predictions.arrays(recording.tracks()["Outside model"])


def test_a_colleagues_project_merges_as_further_tracks(project, recording_with, tmp_path):
    mine = recording_with("aab.")
    with Project.create(tmp_path / "Kim.casr") as theirs:
        theirs.add(tmp_path / "clip.npy").paint(1, 4, "b")
        theirs.add(write_lines(tmp_path / "extra.txt", "cc"))
        assert merge_project(project, theirs) == merge_project(project, theirs) == []
    assert list(mine.tracks()) == ["Corrections", "Kim"]
    assert drawn(mine.tracks()["Kim"].segmentation) == ".bbb"
    assert (mine.labels(), project["extra"].labels()) == ([*"aab", None], list("cc"))


def test_the_home_videos_open_with_their_labels(project, shared):
    outcome = add_files(project, [shared / "data" / "gmdcsa24"])
    assert (len(project), outcome.problems, outcome.questions, outcome.notes) == (6, [], [], [])
    assert all(own.media.video and None not in own.labels() for own in project)


def test_files_of_one_name_pair_within_their_own_folders(project, tmp_path):
    folders = [tmp_path / "all" / p / day for p in ("p1", "p2") for day in ("day1", "day2")]
    for seed, folder in enumerate(folders):
        write_features(folder / "features" / "trial.npy", script_labels(seed, 18), width=5)
        write_lines(folder / "trial.txt", script_labels(seed, 18))
        write_barcoded(folder / "trial.mp4", 18)
    assert add_files(project, [tmp_path / "all"]).problems == []
    for recording in project:
        folder = recording.media.video.parent
        assert recording.media.features.path.is_relative_to(folder)
        assert recording.labels() == script_labels(folders.index(folder), 18)
    assert len(project) == 4


def test_of_several_folds_only_the_first_is_taken(project, tmp_path):
    write_dataset(tmp_path / "all" / "fold1", ["a"], ["b"])
    write_dataset(tmp_path / "all" / "fold2", ["b"], ["a"])
    assert "fold2 was left out" in add_files(project, [tmp_path / "all"]).notes[0]
    assert {own.name: own.test for own in project} == {"a": False, "b": True}


def test_bundles_dropped_together_hold_out_all_that_any_of_them_does(project, tmp_path):
    add_files(project, [write_lines(tmp_path / f"{name}.txt", "xy") for name in "abcd"])
    bundles = {"test.split1": "A", "val.split1": "b", "trainval.split1": "bc", "test.split2": "d"}
    for name, listed in bundles.items():
        write_lines(tmp_path / "splits" / f"{name}.bundle", [f"{own}.txt" for own in listed])
    add_files(project, [tmp_path / "splits"])
    add_files(project, [write_lines(tmp_path / "test.bundle", ["stranger.txt"])])
    assert [own.name for own in project if own.test] == ["a", "b"]


def test_coarser_features_do_not_round_earlier_edits(project, tmp_path):
    recording = project.add(write_lines(tmp_path / "clip.txt", "a" * 300))
    recording.paint(101, 104, "blink")
    project.add(write_features(tmp_path / "clip.npy", script_labels(0, 30), width=7))
    recording.paint(0, 1, "b")
    assert recording.segmentation()[2][:3] == (101, 104, "blink")


def test_a_changed_file_updates_the_truth_and_its_points_in_a_copied_project(project, tmp_path):
    def write(point):
        rows = ["start_frame,stop_frame,label", f"0,{point},a", f"{point},{point},beep"]
        return write_lines(tmp_path / "clip.csv", rows)

    project.add(write_barcoded(tmp_path / "clip.mp4", 10))
    project.add(write(2)).paint(9, 10, "b")
    project.copy_to(tmp_path / "far" / "away.casr")
    with Project.open(tmp_path / "far" / "away.casr") as copy:
        recording = copy.add(write(7))
        assert drawn(recording.segmentation()) == "aaaaaaa..b"
        assert recording.corrections().track.points == ((7, "beep", ""),)


def test_the_truth_that_counts_survives_renaming_and_choosing_it_can_be_undone(project, tmp_path):
    for folder, text in (("ann", "aa"), ("bo", "bb")):
        recording = project.add(write_lines(tmp_path / folder / "clip.txt", text))
    track_list.rename_track(recording, "Truth", "Ann")
    track_list.use_as_truth(recording, "bo")
    assert recording.labels() == list("bb")
    recording.undo()
    assert recording.labels() == list("aa")
