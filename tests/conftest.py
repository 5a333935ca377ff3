import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from casr_studio import Project
from tests.timelines import timeline

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_user_folders(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CASR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("CASR_DATA_DIR", str(tmp_path_factory.mktemp("data")))


@pytest.fixture(scope="session")
def shared():
    """The folder of public datasets and tools beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public datasets are not beside this checkout")
    return folder


@pytest.fixture
def casr():
    """Run the real `casr` command, and return the finished process."""

    def run(*arguments):
        command = [sys.executable, "-m", "casr_studio.cli", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    return run


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "study.casr") as project:
        yield project


@pytest.fixture
def recording_with(project, tmp_path):
    """Make a recording, 'clip', whose corrections are drawn as a string."""

    def make(text):
        np.save(tmp_path / "clip.npy", np.ones((3, len(text)), np.float32))
        recording = project.add(tmp_path / "clip.npy")
        for start, stop, label, _ in timeline(text):
            recording.paint(start, stop, label)
        return recording

    return make


@pytest.fixture(params=["own", "public"])
def case_folder(request):
    """Where `tests.misreads.write_case` takes its files from."""
    return (
        request.getfixturevalue("shared") / "data" / "cases" if request.param == "public" else None
    )
