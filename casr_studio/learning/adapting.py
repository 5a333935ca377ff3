"""Adapting a model to recordings whose labels it never sees."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.tracks import Exposure
from casr_studio.learning.examples import Example, features_digest, fingerprint
from casr_studio.learning.model import Model
from casr_studio.learning.network import finish_run
from casr_studio.learning.refiner import train_refiner
from casr_studio.learning.runs import Run, Seen, claim_folder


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
    if parent.refiner is None:
        raise InputError(
            f"{parent.folder} has no refiner, which adapting needs. Add one with casr refine."
        )
    recordings = [replace(one, features=parent.input_from(one.features)) for one in recordings]
    seen = [
        Seen(
            name=one.name,
            digest=features_digest(one.features),
            exposure=Exposure.TRAINED if len(one.labels) else Exposure.ADAPTED,
        )
        for one in recordings
    ]
    changes = {
        "folder": Path(out),
        "recordings": tuple(dict.fromkeys([*parent.recordings, *seen])),
        "finished": False,
        "fingerprint": fingerprint(parent.fingerprint, recordings),
    }
    run = claim_folder(parent.model_copy(update=changes), overwrite)
    if run.finished:
        return run
    read = [
        replace(one, labels=model.predict(one.features).around(one.labels)) for one in recordings
    ]
    train_refiner(parent.refiner, read, run.labels, monitor).save(run)
    return finish_run(run, model.network)
