"""Heatmap redraws, in CPU milliseconds: python -m benchmarks.heatmaps

The alternative pools the visible unit vectors afresh at each redraw. A dense matrix is no
contender: at 100,000 frames it takes 40 GB.
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PySide6.QtWidgets import QApplication

from benchmarks.scores import NAMES, cpu_ms, random_pair
from casr_studio.analysis.adjacency import adjacency, adjacency_difference
from casr_studio.analysis.similarity import Similarity, block_edges
from casr_studio.analysis.typesetting import as_markdown
from casr_studio.formats.streams.features import open_features
from casr_studio.gui.heatmaps.panel import HeatmapPanel

STEPS, WIDTH, PIXELS = 100_000, 2048, 500


def pooled_afresh(features, edges):
    rows = features[edges[0] : edges[-1]].T
    unit = rows / np.sqrt(np.einsum("ij,ij->j", rows, rows))
    means = np.add.reduceat(unit, edges[:-1] - edges[0], axis=1) / np.diff(edges).astype(np.float32)
    return means.T @ means


def similarity_rows(path):
    """Time features as datasets store them: width × time, float32, read from disk."""
    stored = np.lib.format.open_memmap(path, "w+", np.float32, (WIDTH, STEPS))
    np.random.default_rng(0).random(out=stored, dtype=np.float32)
    stored.flush()
    features, whole = open_features(path).load(), block_edges(0, STEPS, PIXELS)
    first = cpu_ms(lambda: Similarity(features).between(whole, whole))
    yield "Similarity, first picture", first, cpu_ms(partial(pooled_afresh, stored.T, whole))
    similarity = Similarity(features)
    similarity.between(whole, whole)
    for span in (STEPS, 20_000, 6_000, 500):
        edges = block_edges(0, span, PIXELS)
        ours = cpu_ms(partial(similarity.between, edges, edges))
        yield f"Similarity, {span:,} frames", ours, cpu_ms(partial(pooled_afresh, stored.T, edges))


def track_rows():
    pair, edges = random_pair(600_000, 5_000), block_edges(0, 600_000, PIXELS)
    yield "Adjacency, 600,000 frames", cpu_ms(partial(adjacency, pair[0], edges, edges)), None
    yield (
        "Difference, 600,000 frames",
        cpu_ms(partial(adjacency_difference, *pair, edges, edges)),
        None,
    )

    application = QApplication(["benchmark", "-platform", "offscreen"])
    panel = HeatmapPanel()
    panel.resize(330, 300)
    panel.show()
    panel.set_recording(600_000, {})
    panel.show_view("difference")
    edit = partial(
        panel.set_tracks, dict(zip("ab", pair, strict=True)), dict.fromkeys(NAMES, "#56b4e9")
    )

    def redraw():
        edit()
        while not panel.idle:
            time.sleep(0.001)
            application.processEvents()
        panel.repaint()

    yield "Panel, from an edit to the repaint", cpu_ms(redraw), None
    yield "Panel, the edit's own call", cpu_ms(edit, 0.02), None
    panel.shutdown()


def main():
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        measured = [*similarity_rows(Path(folder) / "features.npy"), *track_rows()]
    rows = [
        [name, f"{ours:,.2f}", f"{other:,.0f}" if other else ""] for name, ours, other in measured
    ]
    print(as_markdown([["Redraw", "Ours", "Pooled afresh"], *rows]))


if __name__ == "__main__":
    main()
