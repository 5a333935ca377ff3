import pytest

from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions


@pytest.fixture
def saved(tmp_path):
    """Save text as it is spelled, and return its path."""

    def save(text, name="labels.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def placed(saved):
    """Save text, and place its only sheet."""

    def place(text, timebase=None, name="labels.csv", **options):
        (sheet,) = read_labels(saved(text, name), ReadOptions(**options)).sheets
        return sheet.place(timebase)

    return place


@pytest.fixture
def spans(placed):
    """Save text, and return the start, stop and label of each segment of every track."""

    def read(*arguments, **options):
        tracks = placed(*arguments, **options).tracks
        return [segment[:3] for track in tracks for segment in track.segmentation]

    return read
