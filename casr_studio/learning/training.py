"""Training a run: from fresh weights, from another run's, or from where it stopped."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from casr_studio.analysis.decoding import learn_priors
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import choose_device
from casr_studio.learning.examples import (
    Example,
    FeatureKind,
    TrainingSet,
    features_digest,
    fingerprint,
)
from casr_studio.learning.fitting import fit_backbone
from casr_studio.learning.inheriting import inherit, inherited_labels
from casr_studio.learning.kept import keep_examples
from casr_studio.learning.memory import despite_passing_shortage
from casr_studio.learning.model import Model
from casr_studio.learning.network import (
    Network,
    cpu_settings,
    finish_run,
    load_network,
    write_tensors,
)
from casr_studio.learning.plans import (
    RefinerPlan,
    control_epochs,
    make_plan,
    refiner_plan,
    steps_asked_for,
)
from casr_studio.learning.pooling import PooledFeatures
from casr_studio.learning.recipes import Recipe, refining_recipe
from casr_studio.learning.refiner import train_refiner
from casr_studio.learning.runs import (
    EXAMPLES,
    REFINER,
    RESUME,
    WEIGHTS,
    Run,
    Seen,
    claim_folder,
    is_whole,
    read_run,
    write_run,
)

MOST_GROWTH = 1.5
"""Retraining starts afresh once the labelled segments have grown by this factor."""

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
    recordings = None
    with cpu_settings():
        if run.log:
            network = load_network(run.model_copy(update={"finished": True})).to(chosen)
        else:
            run, network, recordings = despite_passing_shortage(
                lambda: _fit(run, examples, parent, chosen, first), chosen
            )
        if run.refiner and on_backbone:
            on_backbone(Model(run, network.eval()))
        return _finish(run, network, examples, Part(monitor, _SHARE_OF_BACKBONE, 1), recordings)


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
    start_from = earlier if _is_worth_continuing(parent, training_set) else None
    return train(training_set, recipe, out, monitor, device, start_from, on_backbone=on_backbone)


def _is_worth_continuing(parent: Run, training_set: TrainingSet) -> bool:
    """Tell whether the window, scaling and weights that fewer labels gave still suit."""
    if not (parent.finished and is_whole(parent)):
        return False
    if parent.imported:
        return True
    try:
        examples = _examples(training_set, parent)
    except InputError:
        return False  # The features are of another kind now.
    return (
        parent.recipe.name == "paper" or _segments(examples) <= MOST_GROWTH * parent.fresh_segments
    )


def train_longer(
    training_set: TrainingSet,
    source: Path,
    out: Path,
    monitor: Monitor = SILENT,
    device: str | None = None,
) -> Run:
    """Spend what a refiner and adapting would cost on more training of a backbone, as a control."""
    parent = read_run(source)
    examples = _examples(training_set, parent)
    epochs = control_epochs(parent.plan, _refiner_plan(parent, examples, parent.labels), examples)
    recipe = refining_recipe(parent.recipe, casr=False, epochs=epochs)
    return train(training_set, recipe, out, monitor, device, source)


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
        "recipe": parent.recipe.model_copy(update={"seed": seed, "casr": True}),
        "plan": parent.plan.model_copy(update={} if parent.has_casr_loss else {"casr_weight": 0}),
        "refiner": _refiner_plan(parent, examples, labels),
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
    settings = (recipe.model_dump(), plan.model_dump(), labels, parent and parent.fingerprint)
    run = Run(
        folder=out,
        recipe=recipe,
        plan=plan,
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
        fresh_segments=parent.fresh_segments if parent else _segments(examples),
        fingerprint=fingerprint(repr(settings), examples),
    )
    if recipe.casr and (recipe.name == "default" or (parent and parent.refiner)):
        return run.model_copy(update={"refiner": _refiner_plan(run, examples, labels)})
    return run


def _refiner_plan(run: Run, examples: Sequence[Example], labels: Sequence[str]) -> RefinerPlan:
    most_steps = steps_asked_for(run.recipe, run.plan, examples)
    return refiner_plan(examples, labels, None if run.imported else run.plan, most_steps)


def _segments(examples: Sequence[Example]) -> int:
    return sum(len(example.labels) for example in examples)


def _fit(
    run: Run,
    examples: Sequence[Example],
    parent: Run | None,
    device: torch.device,
    monitor: Monitor,
) -> tuple[Run, Network, Sequence[PooledFeatures]]:
    """Train the backbone and store it, so that a stop during the refiner does not lose it."""
    monitor.report(Progress("Reading features", 0, run.plan.epochs))
    batches = Batches(examples, run.labels, run.plan)
    network = Network(run)
    if parent:
        inherit(network, run, parent)
    else:
        network.learn_scaling(batches)
    network.centre(batches.recordings)
    network.backbone.learn_statistics(batches.counted_classes())

    resume = run.folder / RESUME
    log = fit_backbone(run, network.to(device), batches, run.recipe.seed, monitor, resume)
    write_tensors(run.folder / WEIGHTS, network.state_dict())
    resume.unlink(missing_ok=True)
    run = run.model_copy(update={"log": log})
    write_run(run)
    return run, network, batches.recordings


def _finish(
    run: Run,
    network: Network,
    examples: Sequence[Example],
    monitor: Monitor,
    recordings: Sequence[PooledFeatures] | None = None,
) -> Run:
    """Add the refiner, if any. `recordings` are the examples' as the backbone has read them."""
    if run.refiner:
        shared = network if run.refiner.layout == network.layout else None
        refiner, batches = train_refiner(
            run.refiner,
            examples,
            run.labels,
            run.recipe.seed,
            network.mean.device,
            monitor,
            resume=run.folder / RESUME,
            scaling=shared,
            recordings=recordings if shared else None,
        )
        refiner.save(run.folder / REFINER)
        keep_examples(run.folder / EXAMPLES, examples, batches, refiner.network)
    return finish_run(run, network)
