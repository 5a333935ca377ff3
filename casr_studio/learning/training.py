"""Training a run: from fresh weights, from another run's, or from where it stopped."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

from casr_studio.analysis.decoding import learn_priors
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import choose_device, step_style
from casr_studio.learning.examples import (
    Example,
    FeatureKind,
    TrainingSet,
    features_digest,
    fingerprint,
)
from casr_studio.learning.inheriting import inherit, inherited_labels
from casr_studio.learning.loop import Log, Objective, fit
from casr_studio.learning.memory import despite_passing_shortage
from casr_studio.learning.model import Model
from casr_studio.learning.network import (
    Network,
    cpu_settings,
    finish_run,
    load_network,
    write_tensors,
)
from casr_studio.learning.plans import make_plan, refiner_plan
from casr_studio.learning.recipes import Recipe, refining_recipe
from casr_studio.learning.refiner import train_refiner
from casr_studio.learning.runs import (
    RESUME,
    WEIGHTS,
    Run,
    Seen,
    claim_folder,
    is_whole,
    read_run,
    write_run,
)
from casr_studio.nets.backbone import MaskedBackbone
from casr_studio.nets.batch import fixed_length

_SHARE_OF_BACKBONE = 0.75


def train(
    training_set: TrainingSet,
    recipe: Recipe,
    out: Path,
    monitor: Monitor = SILENT,
    device: str | None = None,
    start_from: Path | None = None,
    overwrite: bool = False,
    on_backbone: Callable[[Model], None] | None = None,
) -> Run:
    """Train a backbone, then its refiner, into the folder `out`, and return the finished run.

    With the same inputs, an unfinished `out` is resumed and a finished one is returned as it is.
    `start_from` fine-tunes that run: its recipe's name and preset, and its way of reading
    features, carry over. `on_backbone` gets the backbone alone, before a refiner is trained.
    """
    chosen = choose_device(device)
    parent = None if start_from is None else _parent(start_from, out)
    examples = _examples(training_set, parent)
    if parent:
        if recipe.backbone != parent.recipe.backbone:
            raise InputError(
                f"{parent.folder} holds the backbone {parent.recipe.backbone}, so it cannot be "
                f"fine-tuned as {recipe.backbone}. Keep its backbone, or train a new run."
            )
        recipe = recipe.model_copy(update=parent.recipe.model_dump(include={"name", "preset"}))
    run = claim_folder(_describe(training_set, examples, recipe, Path(out), parent), overwrite)
    if run.finished:
        return run
    first = Part(monitor, 0, _SHARE_OF_BACKBONE) if run.refiner else monitor
    with cpu_settings():
        if run.log:
            network = load_network(run.model_copy(update={"finished": True})).to(chosen)
        else:
            run, network = despite_passing_shortage(
                lambda: _fit(run, examples, parent, chosen, first), run.folder, chosen
            )
        if run.refiner and on_backbone:
            on_backbone(Model(run, network.eval()))
        return _finish(run, network, examples, Part(monitor, _SHARE_OF_BACKBONE, 1))


def retrain(
    training_set: TrainingSet,
    earlier: Path,
    out: Path,
    monitor: Monitor = SILENT,
    device: str | None = None,
    on_backbone: Callable[[Model], None] | None = None,
) -> Run:
    """Train on today's labels by an earlier run's recipe, starting from it where that helps."""
    parent = read_run(earlier)
    recipe = refining_recipe(parent.recipe)
    start_from = earlier if is_whole(parent) else None
    return train(training_set, recipe, out, monitor, device, start_from, on_backbone=on_backbone)


def add_refiner(
    training_set: TrainingSet,
    source: Path,
    out: Path,
    monitor: Monitor = SILENT,
    device: str | None = None,
    overwrite: bool = False,
    seed: int | None = None,
) -> Run:
    """Make a run of `source`'s backbone as it is, with a refiner and priors from these labels."""
    chosen, parent = choose_device(device), _parent(source, out)
    examples = _examples(training_set, parent)
    labels = tuple(inherited_labels(parent, training_set, keep_all=True))
    if new := [name for one in examples for name in one.labels.names if name not in labels]:
        raise InputError(
            f"{source} does not know the label {new[0] or BACKGROUND!r}, and a refiner cannot add "
            "one. Fine-tune it instead, or give the labels the names that it knows."
        )
    seed = parent.recipe.seed if seed is None else seed
    changes = {
        "folder": Path(out),
        "recipe": parent.recipe.model_copy(update={"seed": seed}),
        "refiner": refiner_plan(examples),
        "labels": labels,
        "label_ids": {n: i for n, i in (training_set.label_ids or {}).items() if n in labels},
        "tier": training_set.tier,
        "recordings": _seen(parent, examples),
        "priors": learn_priors([example.labels for example in examples], labels),
        "finished": False,
        "fingerprint": fingerprint(repr((parent.fingerprint, labels, seed)), examples),
    }
    network = load_network(parent).to(chosen)
    run = claim_folder(parent.model_copy(update=changes), overwrite)
    with cpu_settings():
        return run if run.finished else _finish(run, network, examples, monitor)


def _parent(folder: Path, out: Path) -> Run:
    parent = read_run(folder)
    if parent.folder.resolve() == Path(out).resolve():
        raise InputError(f"{out} is the run to start from. Choose another folder for the new one.")
    load_network(parent)  # A damaged one is refused before `out` is touched.
    return parent


def _examples(training_set: TrainingSet, parent: Run | None) -> tuple[Example, ...]:
    return training_set.read_by(parent.input_from if parent else None).usable()


def _seen(parent: Run | None, examples: Sequence[Example]) -> tuple[Seen, ...]:
    seen = [Seen(name=one.name, digest=features_digest(one.features)) for one in examples]
    return tuple(dict.fromkeys([*(parent.recordings if parent else ()), *seen]))


def _describe(
    training_set: TrainingSet,
    examples: Sequence[Example],
    recipe: Recipe,
    out: Path,
    parent: Run | None,
) -> Run:
    labels, kind = training_set.labels, FeatureKind.of(examples)
    if parent:
        labels = (*inherited_labels(parent, training_set), *labels)
    labels = tuple(dict.fromkeys(labels))
    plan = make_plan(recipe, examples, parent.plan.layout if parent else None)
    refined = recipe.casr and (recipe.name == "default" or bool(parent and parent.refiner))
    settings = (recipe.model_dump(), plan.model_dump(), labels, parent and parent.fingerprint)
    return Run(
        folder=out,
        recipe=recipe,
        plan=plan,
        refiner=refiner_plan(examples) if refined else None,
        tier=training_set.tier,
        labels=labels,
        label_ids={n: i for n, i in (training_set.label_ids or {}).items() if n in labels},
        feature_width=kind.width,
        feature_origin=kind.origin or (parent.feature_origin if parent else ""),
        pose_view=kind.pose_view,
        pose_parts=kind.pose_parts,
        recordings=_seen(parent, examples),
        imported=bool(parent and parent.imported),
        priors=learn_priors([example.labels for example in examples], labels),
        fingerprint=fingerprint(repr(settings), examples),
    )


def _fit(
    run: Run,
    examples: Sequence[Example],
    parent: Run | None,
    device: torch.device,
    monitor: Monitor,
) -> tuple[Run, Network]:
    """Train the backbone and store it, so that a stop during the refiner does not lose it."""
    monitor.report(Progress("Reading features", 0, run.plan.epochs))
    batches = Batches(examples, run.labels, run.plan)
    network = Network(run)
    if parent:
        inherit(network, run, parent)
    elif network.standardises:
        network.set_statistics(*batches.statistics())
    network.backbone.learn_statistics(batches.counted_classes())

    run = run.model_copy(update={"log": _fit_network(run, network.to(device), batches, monitor)})
    write_tensors(run.folder / WEIGHTS, network.state_dict())
    (run.folder / RESUME).unlink(missing_ok=True)
    write_run(run)
    return run, network


def _fit_network(run: Run, network: Network, batches: Batches, monitor: Monitor) -> Log:
    recipe, backbone = run.recipe, network.backbone
    masks = isinstance(backbone, MaskedBackbone)
    objective = Objective(
        network,
        partial(network.losses, casr=run.has_casr_loss),
        network.standardised,
        {"loss": 1.0, "CASR loss": run.plan.casr_weight} if run.has_casr_loss else {"loss": 1.0},
        backbone.padded_length if isinstance(backbone, MaskedBackbone) else fixed_length,
    )
    style = step_style(network.mean.device, masks=masks, exact=recipe.name == "paper")
    return fit(objective, batches, style, recipe.seed, monitor, resume=run.folder / RESUME)


def _finish(run: Run, network: Network, examples: Sequence[Example], monitor: Monitor) -> Run:
    if run.refiner:
        train_refiner(run.refiner, examples, run.labels, monitor).save(run)
    return finish_run(run, network)
