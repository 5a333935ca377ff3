import csv
import statistics
from dataclasses import replace

import pytest

from casr_studio.analysis.scores import Counts
from casr_studio.core.errors import Cancelled, InputError
from casr_studio.learning.runs import read_run
from casr_studio.workflows.compare.comparison import Comparison, compare
from casr_studio.workflows.evaluate import evaluate
from tests.workflows.clusters import Calling, cluster
from tests.workflows.tiny_datasets import write_dataset


@pytest.fixture
def quick(tmp_path):
    dataset = write_dataset(tmp_path / "toy", splits=(1, 2))
    return Comparison([dataset], tmp_path / "out", seeds=1, sweep={"epochs": [1]}, device="cpu")


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def weights(out):
    return {path: path.stat().st_mtime_ns for path in out.rglob("model.safetensors")}


def test_gains_are_paired_by_seed_and_match_the_result_files(quick):
    report = compare(replace(quick, seeds=2))

    runs = [row for row in table(quick.out / "runs.csv") if row["output"] == "decoded"]
    accuracy = {(row["arm"], row["seed"], row["split"]): float(row["accuracy"]) for row in runs}
    gains = [
        statistics.mean(accuracy["casr", seed, k] - accuracy["backbone", seed, k] for k in "12")
        for seed in "01"
    ]
    (gain,) = (row for row in table(quick.out / "comparison.csv") if row["arm"] == "gain")
    spread = statistics.stdev(gains)
    assert [float(gain[f"accuracy{kind}"]) for kind in ("", "_sd", "_ci95")] == pytest.approx(
        [statistics.mean(gains), spread, spread * 12.7062 / 2**0.5], abs=0.01
    )
    assert [row[1] for row in report.rows[1:]] == [
        *("MS-TCN++", "MS-TCN++, trained longer", "MS-TCN++ + CASR", "MS-TCN++ + CASR, adapted"),
        *("Gain", "Gain, adapted"),
    ]
    assert "Adapting reads the test features" in report.caption
    assert all(file.stat().st_size for file in report.files)
    scored = evaluate(quick.out / runs[0]["run"] / "results" / "decoded", quick.datasets[0])
    scores = Counts.total(scored.counts.values()).scores()
    assert scores.accuracy == pytest.approx(float(runs[0]["accuracy"]), abs=0.001)


def test_a_comparison_resumes_but_never_reuses_other_settings_or_data(quick):
    def stop_at_the_second_arm(progress):
        if "CASR" in progress.stage:
            raise Cancelled

    quick = replace(quick, splits=[1])
    with pytest.raises(Cancelled):
        compare(quick, Calling(stop_at_the_second_arm))
    first = weights(quick.out)
    compare(quick)
    assert (len(first), len(weights(quick.out))) == (2, 4)
    assert first.items() <= weights(quick.out).items()

    compare(replace(quick, sweep={"epochs": [2]}))
    assert len(weights(quick.out)) == 8

    before = table(quick.out / "runs.csv")
    truth = quick.datasets[0] / "groundTruth" / "v1.txt"
    truth.write_text("cut\n" * len(truth.read_text().split()))
    compare(replace(quick, sweep={"epochs": [2]}))
    assert len(weights(quick.out)) == 8
    assert table(quick.out / "runs.csv") != before

    write_dataset(quick.datasets[0], seed=1)
    compare(quick)
    assert len(weights(quick.out)) == 12


def test_a_sweep_of_casr_settings_shares_one_arm_without_it(quick):
    sweep = {"epochs": ["1"], "whitening": ["true", "false", "no"]}

    report = compare(replace(quick, recipe="Paper", splits=[2], sweep=sweep))

    assert [row[1] for row in report.rows[1:]] == [
        *("MS-TCN++", "MS-TCN++ + CASR (whitening=true)", "Gain"),
        *("MS-TCN++ + CASR (whitening=false)", "Gain"),
    ]
    assert len(weights(quick.out)) == 3
    assert "without the decoder" in report.caption


def test_the_papers_recipe_keeps_its_preset_however_it_is_spelled(quick, tmp_path):
    gtea = write_dataset(tmp_path / "gtea")
    assert "preset gtea" in compare(replace(quick, datasets=[gtea], recipe="Paper")).caption


def test_sweeping_the_loss_under_the_default_recipe_switches_it_on(quick):
    report = compare(replace(quick, splits=[1], sweep={"epochs": [1], "whitening": [False]}))

    (run,) = quick.out.glob("runs/*/*/*/*-casr-*")
    assert "casr_weight=0.1" in report.caption
    assert read_run(run).has_casr_loss


def test_the_command_takes_a_folder_per_fold_and_several_backbones(casr, tmp_path):
    for fold in (1, 2):
        write_dataset(tmp_path / "toy" / f"fold{fold}", splits=(1, 2), seed=fold)
    options = ("--seeds", 1, "--epochs", 1, "--device", "cpu", "--out", tmp_path / "out")

    done = casr("compare", tmp_path / "toy", "--backbone", "mstcn", "mstcn2", *options)

    assert done.returncode == 0, done.stderr
    assert "toy, splits 1, 2" in done.stdout
    assert done.stdout.count("Gain  ") == 2
    assert len(weights(tmp_path / "out")) == 16


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sweep": {"whitenning": [True]}}, "Did you mean 'whitening'"),
        ({"sweep": {"batch_size": [512, "big"]}}, "batch_size cannot be 'big'"),
        ({"sweep": {"seed": [1, 2]}}, "cannot be swept"),
        ({"backbones": ["mstcn2", "asfr"]}, "asfr"),
        ({"splits": [3]}, "no split 3"),
        ({"seeds": 10**9}, "trainings"),
        ({"background": frozenset({"backgrund"})}, "Did you mean 'background'"),
        ({"datasets": []}, "no dataset"),
    ],
)
def test_mistakes_are_refused_before_any_training(quick, change, message):
    with pytest.raises(InputError, match=message):
        compare(replace(quick, **change))

    assert not quick.out.exists()


def test_a_dataset_without_test_recordings_is_refused(quick, tmp_path):
    with pytest.raises(InputError, match="no labelled test recording"):
        compare(replace(quick, datasets=[write_dataset(tmp_path / "all", splits=())]))


def test_a_cluster_that_loses_a_worker_gives_the_local_results(quick, tmp_path):
    pytest.importorskip("distributed")
    quick = replace(quick, seeds=2, sweep={"epochs": [3]})
    out = tmp_path / "shared"

    with cluster(tmp_path) as (address, (doomed, other, _)):

        def kill_a_worker_midway(progress):
            if 0.2 < progress.done < 0.8:
                doomed.kill()

        compare(replace(quick, out=out, scheduler=address), Calling(kill_a_worker_midway))
        assert (doomed.poll() is None, other.poll() is None) == (False, True)

    compare(quick)
    assert table(out / "runs.csv") == table(quick.out / "runs.csv")
