"""A comparison's scores, averaged, paired and written as tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from casr_studio.analysis.scores import SCORE_TITLES
from casr_studio.analysis.typesetting import as_latex, as_markdown, as_text
from casr_studio.core.words import counted
from casr_studio.formats.parsing.table import write_table
from casr_studio.formats.parsing.text import write_text
from casr_studio.nets.catalogue import find_entry
from casr_studio.workflows.compare.trials import Arm, Outcome, Trial

ARM_TITLES = {
    Arm.BACKBONE: "",
    Arm.LONGER: ", trained longer",
    Arm.CASR: " + CASR",
    Arm.ADAPTED: " + CASR, adapted",
}

_TEXT_COLUMNS = 2
_NAMES = ("dataset", "backbone", "settings", "arm")
_GAINS = {"gain": (Arm.CASR, "Gain"), "gain_adapted": (Arm.ADAPTED, "Gain, adapted")}


@dataclass(frozen=True, eq=False)
class Result:
    """The arms of one split and seed. `variant` words the swept settings."""

    dataset: str
    split: int
    variant: str
    arms: dict[Arm, Trial]

    @property
    def plain(self) -> Trial:
        return self.arms[Arm.BACKBONE]

    @property
    def casr(self) -> Trial:
        return self.arms[Arm.CASR]


@dataclass(frozen=True)
class Report:
    """The table, its header first, the sentences that explain it, and the files written."""

    rows: list[list[str]]
    caption: str
    files: list[Path]

    def text(self) -> str:
        return as_text(self.rows, _TEXT_COLUMNS)


@dataclass(frozen=True, eq=False)
class _Block:
    """One backbone and variant on one dataset. `scores` is rows × seeds × splits × scores."""

    results: list[Result]
    rows: list[str]
    """The arms, then the gains over the backbone."""
    scores: NDArray[np.float64]

    @classmethod
    def of(cls, results: list[Result], outcomes: Mapping[Path, Outcome], output: str) -> _Block:
        results = sorted(results, key=lambda result: (result.casr.recipe.seed, result.split))
        rows: dict[str, NDArray[np.float64]] = {
            arm: np.array([astuple(outcomes[r.arms[arm].folder][output].scores()) for r in results])
            for arm in results[0].arms
        }
        for gain, (arm, _) in _GAINS.items():
            if arm in rows:
                rows[gain] = rows[arm] - rows[Arm.BACKBONE]
        shape = (len(rows), -1, len({result.split for result in results}), len(SCORE_TITLES))
        return cls(results, list(rows), np.stack(list(rows.values())).reshape(shape))

    @property
    def samples(self) -> NDArray[np.float64]:
        """Each seed's mean over the splits or, with one seed, each split's scores."""
        return self.scores.mean(axis=2) if self.scores.shape[1] > 1 else self.scores[:, 0]


def write_report(
    out: Path, results: Sequence[Result], outcomes: Mapping[Path, Outcome], output: str, fixed: str
) -> Report:
    """Tabulate the 'raw' or the 'decoded' `output`. `fixed` words the settings that all share."""
    grouped = defaultdict(list)
    for result in results:
        grouped[result.dataset, result.casr.recipe.backbone, result.variant].append(result)
    blocks = [_Block.of(group, outcomes, output) for group in grouped.values()]
    rows, caption = _table(blocks), _caption(blocks, output, fixed)
    files = [
        out / name for name in ("comparison.csv", "comparison.md", "comparison.tex", "runs.csv")
    ]
    write_table(files[0], _summary_rows(blocks, output))
    write_text(files[1], as_markdown(rows, _TEXT_COLUMNS, caption))
    write_text(files[2], as_latex(rows, _TEXT_COLUMNS, caption))
    write_table(files[3], _run_rows(out, results, outcomes))
    return Report(rows, caption, files)


def _table(blocks: Sequence[_Block]) -> list[list[str]]:
    rows = [["Dataset", "Model", *SCORE_TITLES.values()]]
    last: Result | None = None
    for block in blocks:
        result, samples = block.results[0], block.samples
        title = find_entry(result.casr.recipe.backbone).title
        variant = f" ({result.variant})" if result.variant else ""
        # Variants of the CASR loss share their arm without it, which is shown once.
        own_arm = sum(b.results[0].plain.folder == result.plain.folder for b in blocks) == 1
        for row, of_row in zip(block.rows, samples, strict=True):
            is_plain, is_gain = row in (Arm.BACKBONE, Arm.LONGER), row in _GAINS
            if is_plain and last and last.plain.folder == result.plain.folder:
                continue
            name = _GAINS[row][1] if is_gain else title + ARM_TITLES[Arm(row)]
            if not is_gain and (own_arm or not is_plain):
                name += variant
            cells = []
            for key, values in zip(SCORE_TITLES, of_row.T, strict=True):
                digits = 2 if key.startswith("ced") else 1
                cells.append(f"{values.mean():{'+' if is_gain else ''}z.{digits}f}")
                if is_gain and len(values) > 1:
                    cells[-1] += f" ± {values.std(ddof=1):.{digits}f}"
            new = row == Arm.BACKBONE and (last is None or last.dataset != result.dataset)
            rows.append([result.dataset if new else "", name, *cells])
        last = result
    return rows


def _caption(blocks: Sequence[_Block], output: str, fixed: str) -> str:
    recipe, seeds = blocks[0].results[0].casr.recipe, blocks[0].scores.shape[1]
    datasets = []
    for name, block in {block.results[0].dataset: block for block in blocks}.items():
        splits = sorted({result.split for result in block.results})
        preset = block.results[0].casr.recipe.preset
        text = f"{name}, split{'s' * (len(splits) > 1)} {', '.join(map(str, splits))}"
        datasets.append(f"{text}, preset {preset}" if preset else text)
    spread = ""
    if any(block.samples.shape[1] > 1 for block in blocks):
        spread = f", ± their standard deviation over {'seeds' if seeds > 1 else 'splits'}"
    settings = f" with {fixed}" if fixed else ""
    treatment = "decoded alike" if output == "decoded" else "scored without the decoder"
    adapting = ""
    if Arm.ADAPTED in blocks[0].rows:
        adapting = (
            "Adapting reads the test features, but not their labels. Trained longer, the backbone "
            "gets the further steps that CASR and adapting cost. "
        )
    return (
        f"Test scores in percent ({'; '.join(datasets)}), averaged over splits and "
        f"{counted(seeds, 'seed')}. Recipe: {recipe.name}{settings}. "
        f"All arms are {treatment}. {adapting}"
        f"Gains are paired by seed and split{spread}. Lower is better for CED."
    )


def _summary_rows(blocks: Sequence[_Block], output: str) -> list[list[object]]:
    spreads = [f"{key}_{kind}" for kind in ("sd", "ci95") for key in SCORE_TITLES]
    rows: list[list[object]] = [[*_NAMES, "output", "seeds", "splits", *SCORE_TITLES, *spreads]]
    for block in blocks:
        result = block.results[0]
        for arm, samples in zip(block.rows, block.samples, strict=True):
            spread: list[object] = [""] * len(spreads)
            if (size := len(samples)) > 1:
                deviation = samples.std(axis=0, ddof=1)
                half_width = deviation * stdtrit(size - 1, 0.975) / size**0.5
                spread = np.append(deviation, half_width).round(4).tolist()
            names = [result.dataset, result.casr.recipe.backbone, result.variant, arm, output]
            means = samples.mean(axis=0).round(4).tolist()
            rows.append([*names, *block.scores.shape[1:3], *means, *spread])
    return rows


def _run_rows(
    out: Path, results: Sequence[Result], outcomes: Mapping[Path, Outcome]
) -> list[list[object]]:
    rows: list[list[object]] = [[*_NAMES, "split", "seed", "output", *SCORE_TITLES, "run"]]
    for result in results:
        for arm, trial in result.arms.items():
            names = [result.dataset, trial.recipe.backbone, result.variant, arm, result.split]
            run = trial.folder.relative_to(out).as_posix()
            for output, counts in outcomes[trial.folder].items():
                scores = [round(score, 4) for score in astuple(counts.scores())]
                rows.append([*names, trial.recipe.seed, output, *scores, run])
    return rows
