import pytest

from casr_studio.core.errors import Cancelled, CasrError, InputError
from casr_studio.core.progress import SILENT
from casr_studio.workflows.cluster import run_all
from tests.workflows.clusters import Calling, cluster, square, wait_for, work_until_stopped


def test_local_jobs_share_one_progress():
    seen = []

    results = run_all(square, [(2,), (3,)], None, Calling(seen.append), names=["two", "three"])

    assert results == [4, 9]
    assert [(p.stage, p.done) for p in seen] == [("two: Squaring", 0.25), ("three: Squaring", 0.75)]


def test_a_cluster_returns_results_and_errors_and_may_be_left_or_lost(tmp_path):
    pytest.importorskip("distributed")

    def cancel_once_started(progress):
        if (tmp_path / "started").exists():
            raise Cancelled

    with cluster(tmp_path, workers=1) as (address, (_, scheduler)):
        assert run_all(square, [(3,), (3,), (1,)], address, SILENT) == [9, 9, 1]
        with pytest.raises(InputError, match="-1 is negative"):
            run_all(square, [(3,), (-1,)], address, SILENT)
        with pytest.raises(Cancelled):
            run_all(work_until_stopped, [(tmp_path,)], address, Calling(cancel_once_started))
        wait_for((tmp_path / "stopped").exists)
        with pytest.raises(CasrError, match="was lost"):
            run_all(work_until_stopped, [(tmp_path,)], address, Calling(lambda _: scheduler.kill()))


def test_a_malformed_address_is_refused():
    pytest.importorskip("distributed")

    with pytest.raises(CasrError, match="No Dask scheduler answers"):
        run_all(square, [(1,)], "pigeon://127.0.0.1", SILENT)
