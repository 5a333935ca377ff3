"""Small trainings that use the loop directly."""

import torch
from torch import nn

from casr_studio.learning.batches import Batches
from casr_studio.learning.loop import Objective
from casr_studio.learning.plans import Layout, Plan
from casr_studio.learning.refiner import LOSS_WEIGHTS
from casr_studio.nets.backbone import Size
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.refiner import RefinerNet
from casr_studio.nets.registry import build
from tests.learning.toys import LABELS, stretched, toy

MEAN = Layout(pooling="mean", window=2.5, test_windows=(2.5,), standardise=True)


def toy_batches(folder, lengths=(12, 30), **fields):
    """Every kind of variation, over recordings with five segments of about each of `lengths`."""
    examples = [toy(folder, f"r{i}", stretched("abcab", n)) for i, n in enumerate(lengths)]
    settings = {
        "layout": MEAN,
        "epochs": 4,
        "learning_rate": 3e-3,
        "casr_weight": 0.1,
        "batch_size": 32,
        "longest_piece": 640,
        "pieces_per_step": 1,
        "one_cycle": True,
        "channel_dropout": 0.1,
        "mixing": 0.5,
        "montage": 0.2,
    }
    return Batches(examples, LABELS, Plan(**settings | fields))


def toy_objective(name="mstcn2", device="cpu"):
    """A small backbone with the CASR loss."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        backbone = build(name, Size(8, 3, channels=16, layers=3, refinements=1))
        head = CasrHead(backbone.hidden_width, batch_size=64, sub_batch_size=32)

    def losses(batch):
        loss, hidden, first_logits = backbone.assess(batch)
        return loss, head.batch_loss(batch, hidden, first_logits)

    module, weights = nn.ModuleList([backbone, head]).to(device), {"loss": 1, "CASR loss": 0.1}
    return Objective(module, losses, lambda rows: rows / 2, weights, backbone.padded_length)


def refiner_objective(device="cpu"):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        net = RefinerNet(8, 3).to(device)
    return Objective(net, net.losses, lambda rows: rows / 2, LOSS_WEIGHTS)


def learned(objective):
    """Return every weight and running statistic, as one vector."""
    tensors = objective.module.state_dict().values()
    return torch.cat([tensor.cpu().flatten().float() for tensor in tensors])
