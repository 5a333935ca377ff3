"""Giving a backbone to the training loop."""

from functools import partial
from pathlib import Path

from casr_studio.core.progress import Monitor
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import step_style
from casr_studio.learning.loop import Log, Objective, fit
from casr_studio.learning.network import Network
from casr_studio.learning.runs import Run
from casr_studio.nets.backbone import MaskedBackbone
from casr_studio.nets.batch import fixed_length


def fit_backbone(
    run: Run,
    network: Network,
    batches: Batches,
    seed: int,
    monitor: Monitor,
    resume: Path | None = None,
) -> Log:
    """Train a network that is scaled and on its device, with Eq. 6 where its run has that."""
    backbone = network.backbone
    objective = Objective(
        network,
        partial(network.losses, casr=run.has_casr_loss),
        network.standardised,
        {"loss": 1.0, "CASR loss": run.plan.casr_weight} if run.has_casr_loss else {"loss": 1.0},
        backbone.padded_length if isinstance(backbone, MaskedBackbone) else fixed_length,
    )
    masks = isinstance(backbone, MaskedBackbone)
    style = step_style(network.mean.device, masks=masks, exact=run.recipe.name == "paper")
    return fit(objective, batches, style, seed, monitor, resume=resume)
