"""Adapting a model to recordings whose labels it never sees: their segments teach their frames."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from casr_studio.analysis.doubt import ADAPTED_SOFTENING
from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.tracks import Exposure
from casr_studio.learning.batches import Batches
from casr_studio.learning.examples import Example, features_digest, fingerprint
from casr_studio.learning.fitting import fit_backbone
from casr_studio.learning.kept import kept_examples
from casr_studio.learning.memory import despite_passing_shortage
from casr_studio.learning.model import Model
from casr_studio.learning.network import cpu_settings, finish_run
from casr_studio.learning.plans import (
    ADAPTING_ROUNDS,
    Plan,
    RefinerPlan,
    adapting_plan,
    piece_spans,
)
from casr_studio.learning.pooling import PooledFeatures
from casr_studio.learning.refiner import fit_refiner
from casr_studio.learning.runs import EXAMPLES, REFINER, Run, Seen, claim_folder

LABELLED_SHARE = 0.4
"""Of the pieces that are read, so that the model stays tied to what people said."""


def adapt(
    model: Model,
    recordings: Sequence[Example],
    out: Path,
    monitor: Monitor = SILENT,
    overwrite: bool = False,
) -> Run:
    """Make a run in `out` that has also learned from its own reading of these recordings.

    They need no labels. Where one has some, the reading is decoded around them.
    """
    parent = model.run
    check_adaptable(parent)
    if parent.folder.resolve() == Path(out).resolve():
        raise InputError(f"{out} is the run to adapt. Choose another folder for the new one.")
    if not recordings:
        raise InputError("There is no recording to adapt to. Add one that has no labels yet.")
    recordings = [replace(one, features=parent.input_from(one.features)) for one in recordings]
    seen = [
        Seen(
            name=one.name,
            digest=features_digest(one.features),
            exposure=Exposure.TRAINED if len(one.labels) else Exposure.ADAPTED,
            while_adapting=True,
        )
        for one in recordings
    ]
    changes = {
        "folder": Path(out),
        "recordings": tuple(dict.fromkeys([*parent.recordings, *seen])),
        "refiner": _softened(parent.refiner),
        "finished": False,
        "fingerprint": fingerprint(parent.fingerprint, recordings),
    }
    run = claim_folder(parent.model_copy(update=changes), overwrite)
    if run.finished:
        return run
    with cpu_settings():
        adapted = despite_passing_shortage(
            lambda: _adapted(model, recordings, monitor), model.network.mean.device
        )
    assert adapted.refiner is not None
    adapted.refiner.save(run.folder / REFINER)
    with replacing(run.folder / EXAMPLES) as draft:
        draft.write_bytes((parent.folder / EXAMPLES).read_bytes())
    return finish_run(run, adapted.network)


def check_adaptable(run: Run) -> None:
    if run.refiner is None:
        raise InputError(
            f"{run.folder} has no refiner, which adapting needs. Add one with casr refine."
        )


def _softened(plan: RefinerPlan | None) -> RefinerPlan | None:
    return plan and plan.model_copy(update={"temperature": plan.temperature * ADAPTED_SOFTENING})


def _adapted(model: Model, recordings: Sequence[Example], monitor: Monitor) -> Model:
    """Fine-tune copies of the refiner and, where it reads the same steps, of the backbone."""
    run, refiner = model.run, model.refiner
    assert refiner is not None
    plan, seed = refiner.plan, run.recipe.seed + 1
    kept = kept_examples(run.folder / EXAMPLES, run.labels, refiner.network)
    opened = Batches.opened(recordings, plan.layout)
    refiner.network.centre(opened)

    def part(round_number: int, start: float, stop: float) -> Part:
        """Each round is a share of the progress, and the backbone's training is two."""
        start, stop = ((round_number + at) / (ADAPTING_ROUNDS + 2) for at in (start, stop))
        return Part(monitor, start, stop, "Adapting")

    for number in range(ADAPTING_ROUNDS):
        read = []
        for done, (recording, rows) in enumerate(zip(recordings, opened, strict=True)):
            share = 0.3 / len(recordings)
            predicting = part(number, done * share, (done + 1) * share)
            prediction = model.predict(recording.features, predicting)
            # All of it is learned from. Leaving out what is doubtful loses the short actions.
            reading = prediction.around(recording.labels)
            reading = reading.take(np.isin(reading.labels, run.labels))
            read.append((replace(recording, labels=reading), rows))
        batches = _batches(kept, read, run.labels, plan, plan.adapting_steps)
        student = copy.deepcopy(refiner.network)
        taught = fit_refiner(student, batches, seed + number, part(number, 0.3, 1))
        # The forest keeps to people's labels, since a model's own reading loses rare ones.
        refiner = replace(taught, plan=plan, forest=refiner.forest)
        model = replace(model, refiner=refiner)
    if run.plan.layout != plan.layout:
        return model
    network = copy.deepcopy(model.network)
    batches = _batches(kept, read, run.labels, run.plan, plan.adapting_steps)
    fit_backbone(run, network, batches, seed, part(ADAPTING_ROUNDS, 0, 2))
    return replace(model, network=network.eval())


def _batches(
    kept: Sequence[tuple[Example, PooledFeatures]],
    read: Sequence[tuple[Example, PooledFeatures]],
    labels: Sequence[str],
    plan: Plan,
    steps: int,
) -> Batches:
    """Mix the kept examples with those read, listing the fewer of them several times."""

    def pieces(group: Sequence[tuple[Example, PooledFeatures]]) -> int:
        longest = plan.longest_piece * plan.layout.window
        return sum(len(piece_spans(example, longest)) for example, _ in group)

    ratio = LABELLED_SHARE / (1 - LABELLED_SHARE) * pieces(read) / pieces(kept)
    both = [*kept] * max(1, round(ratio)) + [*read] * max(1, round(1 / ratio))
    examples, recordings = zip(*both, strict=True)
    return Batches(examples, labels, adapting_plan(plan, pieces(both), steps), recordings)
