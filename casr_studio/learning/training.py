"""Training a run: from fresh weights, from another run's, or from where it stopped."""

from collections.abc import Sequence
from pathlib import Path

import torch

from casr_studio.analysis.decoding import learn_priors
from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import choose_device, is_out_of_memory
from casr_studio.learning.examples import (
    Example,
    TrainingSet,
    check_features,
    fingerprint,
    shared_origin,
)
from casr_studio.learning.loop import Loop
from casr_studio.learning.network import Network, cpu_settings, finish_run, load_network
from casr_studio.learning.plans import Plan, make_plan
from casr_studio.learning.pooling import PooledFeatures, keep_what_fits
from casr_studio.learning.recipes import Recipe
from casr_studio.learning.runs import Run, claim_folder, read_run, write_run
from casr_studio.nets.catalogue import find_entry

_SHORTEST_PIECE = 64


def train(
    training_set: TrainingSet,
    recipe: Recipe,
    out: Path,
    monitor: Monitor = SILENT,
    device: str | None = None,
    start_from: Path | None = None,
    overwrite: bool = False,
) -> Run:
    """Train into the folder `out`, and return the finished run.

    With the same inputs, an unfinished `out` is resumed and a finished one is returned as it is.
    `start_from` fine-tunes that run: its recipe's name and preset, and its way of reading
    features, carry over, and new labels join its own.
    """
    out, chosen = Path(out), choose_device(device)
    examples = training_set.usable()
    parent = None if start_from is None else read_run(start_from)
    if parent and parent.folder.resolve() == out.resolve():
        raise InputError(f"{out} is the run to start from. Choose another folder for the new one.")
    inherited = load_network(parent) if parent else None
    run = claim_folder(_describe(examples, training_set.labels, recipe, out, parent), overwrite)
    with cpu_settings():
        while not run.finished:
            try:
                run = _fit(run, examples, inherited, chosen, monitor)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                run = run.model_copy(update={"plan": _smaller(run, examples, chosen)})
                write_run(run)
    return run


def _describe(
    examples: tuple[Example, ...],
    labels: Sequence[str],
    recipe: Recipe,
    out: Path,
    parent: Run | None,
) -> Run:
    names, origin = [example.name for example in examples], shared_origin(examples)
    if parent:
        if recipe.backbone != parent.recipe.backbone:
            raise InputError(
                f"{parent.folder} holds the backbone {parent.recipe.backbone}, so it cannot be "
                f"fine-tuned as {recipe.backbone}. Keep its backbone, or train a new run."
            )
        for example in examples:
            model = f"the model {parent.folder}"
            check_features(example.features, parent.feature_width, parent.feature_origin, model)
        recipe = recipe.model_copy(update=parent.recipe.model_dump(include={"name", "preset"}))
        names, labels = [*parent.trained_on, *names], [*parent.labels, *labels]
        origin = origin or parent.feature_origin
    labels = tuple(dict.fromkeys(labels))
    plan = make_plan(recipe, examples, parent.plan.layout if parent else None)
    settings = (recipe.model_dump(), plan.model_dump(), labels, parent and parent.fingerprint)
    return Run(
        folder=out,
        recipe=recipe,
        plan=plan,
        labels=labels,
        feature_width=examples[0].features.width,
        feature_origin=origin,
        trained_on=tuple(dict.fromkeys(names)),
        priors=learn_priors([example.labels for example in examples], labels),
        fingerprint=fingerprint(repr(settings), examples),
    )


def _fit(
    run: Run,
    examples: Sequence[Example],
    inherited: Network | None,
    device: torch.device,
    monitor: Monitor,
) -> Run:
    monitor.report(Progress("Reading features", 0, run.plan.epochs))
    reels = [PooledFeatures(example.features, run.plan.layout, device) for example in examples]
    keep_what_fits(reels)
    batches = Batches(examples, reels, run.labels, run.plan)
    network = Network(run)
    if inherited:
        network.inherit(inherited)
    elif network.standardises:
        network.set_statistics(*batches.statistics())
    network.backbone.learn_statistics(batches.counted_classes())

    log = Loop(run, network.to(device), batches).finish(monitor)
    return finish_run(run.model_copy(update={"log": log}), network)


def _smaller(run: Run, examples: Sequence[Example], device: torch.device) -> Plan:
    """Halve what a step reads: first the number of pieces, then their length."""
    plan, least = run.plan, find_entry(run.recipe.backbone).least_pieces
    if plan.pieces_per_step > least:
        return plan.model_copy(update={"pieces_per_step": max(least, plan.pieces_per_step // 2)})
    longest = max(example.features.steps for example in examples) / plan.layout.window
    halved = int(min(plan.longest_piece, longest)) // 2
    if halved < _SHORTEST_PIECE:
        raise CasrError(
            f"The device {device} ran out of memory, even on short pieces. Close other programs "
            f"or choose another device, then train into {run.folder} again to resume."
        )
    return plan.model_copy(update={"longest_piece": halved})
