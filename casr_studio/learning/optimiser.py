"""Adam, and the schedule of its rate that a plan asks for."""

import warnings

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

from casr_studio.learning.devices import StepStyle
from casr_studio.learning.plans import Plan

WARM_UP_SHARE = 0.15

_STORED_NAMES = {"exp_avg": "momentum", "exp_avg_sq": "square", "step": "count"}


class Optimiser:
    """The schedules are not stored: a resumed run tells them of the earlier steps and epochs."""

    def __init__(self, module: nn.Module, plan: Plan, steps: int, style: StepStyle) -> None:
        self.weights = list(module.parameters())
        # A graph would repeat a float, so there the rate is a tensor that the schedules fill.
        rate = plan.learning_rate
        self.adam = torch.optim.Adam(
            self.weights,
            torch.tensor(rate, device=style.device) if style.graphs else rate,
            weight_decay=plan.weight_decay,
            fused=style.graphs or style.device.type in ("cpu", "cuda"),
            capturable=style.graphs,
        )
        self._allocate()
        self._cycle: OneCycleLR | None = None
        self._plateau: ReduceLROnPlateau | None = None
        if plan.one_cycle:
            self._cycle = OneCycleLR(
                self.adam, rate, steps + 1, pct_start=WARM_UP_SHARE, cycle_momentum=False
            )
        elif plan.plateau_patience is not None:
            self._plateau = ReduceLROnPlateau(self.adam, factor=0.5, patience=plan.plateau_patience)
        # Without gradients a step changes nothing. It lets a schedule run ahead on resuming, and
        # draws the one warning that a capturable Adam gives for a step outside a graph.
        self.adam.zero_grad()
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self.adam.step()

    @property
    def watches_loss(self) -> bool:
        """Whether an epoch's loss must be known before the next step."""
        return self._plateau is not None

    def end_step(self) -> None:
        if self._cycle:
            self._cycle.step()

    def end_epoch(self, loss: float) -> None:
        if self._plateau:
            self._plateau.step(loss)

    def tensors(self) -> dict[str, Tensor]:
        """Return Adam's own state, to store or to copy into."""
        return {
            f"{stored}.{index}": self.adam.state[weight][name]
            for index, weight in enumerate(self.weights)
            for name, stored in _STORED_NAMES.items()
        }

    def _allocate(self) -> None:
        """Make Adam's state now, so that no step runs out of memory halfway through making it."""
        state = self.adam.state_dict()
        for index, weight in enumerate(self.weights):
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            state["state"][index] = {"step": torch.zeros(()), **moments}
        self.adam.load_state_dict(state)
