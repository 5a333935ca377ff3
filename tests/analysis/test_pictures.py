import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casr_studio.analysis.adjacency import adjacency, adjacency_difference
from casr_studio.analysis.scores import count
from casr_studio.analysis.similarity import Similarity, segment_similarity
from casr_studio.core.errors import Cancelled
from tests.timelines import timeline, timelines

edges = st.sets(st.integers(0, 30), min_size=2).map(lambda frames: np.array(sorted(frames)))


def dense_adjacency(segmentation):
    labels = np.array(segmentation.to_labels(), object)
    numbers = np.append(0, np.cumsum(labels[1:] != labels[:-1]))
    return numbers[:, None] != numbers


def block_means(matrix, rows, columns):
    return np.array(
        [
            [part.mean() for part in np.hsplit(band, columns)[1:-1]]
            for band in np.vsplit(matrix, rows)[1:-1]
        ]
    )


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@given(timelines(30), timelines(30), edges, edges)
def test_adjacency_blocks_are_means_of_the_dense_matrices(first, second, rows, columns):
    dense = dense_adjacency(first)

    assert adjacency(first, rows, columns) == pytest.approx(block_means(dense, rows, columns))
    assert abs(adjacency_difference(first, second, rows, columns)) == pytest.approx(
        block_means(dense != dense_adjacency(second), rows, columns)
    )


def test_the_difference_is_signed_and_averages_to_the_ced():
    first, second, frames = timeline("aaab"), timeline("aabb"), np.arange(5)

    picture = adjacency_difference(first, second, frames, frames)

    assert (picture[0, 2], picture[2, 3]) == (1, -1)
    assert 100 * abs(picture).mean() == count(first, second).scores().ced


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_similarity_blocks_are_means_of_the_dense_matrix(order, dtype):
    features = np.random.default_rng(0).normal(size=(700, 5)).astype(dtype, order=order)
    rows, columns = np.array([0, 1, 300, 700]), np.array([250, 260, 699])
    dense = unit(features.astype(float)) @ unit(features.astype(float)).T

    picture = Similarity(features).between(rows, columns)

    assert picture == pytest.approx(block_means(dense, rows, columns), abs=1e-5)


def test_a_block_narrower_than_a_step_shows_that_step():
    features = np.array([[1.0, 0], [0, 2], [0, 0]])
    steps = np.array([0, 0, 1, 2, 3, 3])

    assert np.diag(Similarity(features).between(steps, steps)).tolist() == [1, 1, 1, 0, 0]


def test_a_cancelled_summary_continues_where_it_stopped():
    class Impatient:
        def __init__(self):
            self.seen = []

        def report(self, progress):
            self.seen.append(progress.done)
            if len(self.seen) == 3:
                raise Cancelled

    features = np.random.default_rng(0).normal(1, size=(20_000, 4))
    similarity, monitor, steps = Similarity(features), Impatient(), np.array([0, 9_000, 20_000])
    with pytest.raises(Cancelled):
        similarity.between(steps, steps, monitor)

    picture = similarity.between(steps, steps, monitor)

    means = np.array([part.mean(axis=0) for part in np.vsplit(unit(features), [9_000])])
    assert picture == pytest.approx(means @ means.T, abs=1e-4)
    assert monitor.seen[3] == monitor.seen[2] > 0


def test_segments_are_compared_by_their_mean_direction():
    features = np.array([[1.0, 0], [0, 5], [9, 9], [3, 0]])

    picture = segment_similarity(features, np.array([0, 3]), np.array([2, 4]))

    assert picture == pytest.approx(np.array([[1, 0.5**0.5], [0.5**0.5, 1]]))
