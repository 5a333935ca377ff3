"""Everything that a run learns, and its file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.threads import usable_cores
from casr_studio.learning.runs import RESUME, WEIGHTS, Run, write_run
from casr_studio.learning.scaling import Scaled
from casr_studio.nets.backbone import Size
from casr_studio.nets.batch import Batch
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.registry import build


class Network(Scaled):
    """A backbone, its CASR head and the scaling of its input, fresh from the run's seed."""

    def __init__(self, run: Run) -> None:
        layout, recipe = run.plan.layout, run.recipe
        super().__init__(run.feature_width, layout)
        shape = layout.model_dump(include={"layers", "refinements", "padded_length"})
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            self.backbone = build(
                recipe.backbone, Size(run.feature_width, len(run.labels), **shape)
            )
            self.head = CasrHead(
                self.backbone.hidden_width,
                batch_size=run.plan.batch_size,
                sub_batch_size=recipe.sub_batch_size,
                whitening=recipe.whitening,
                normalise_loss=recipe.normalise_loss,
                negative_start=recipe.name == "default",
            )

    def losses(self, batch: Batch, casr: bool) -> list[Tensor]:
        """Return the backbone's loss, and with `casr` Eq. 6 after it."""
        loss, hidden, first_logits = self.backbone.assess(batch)
        return [loss, self.head.batch_loss(batch, hidden, first_logits)] if casr else [loss]


def load_network(run: Run) -> Network:
    if not run.finished:
        raise InputError(
            f"{run.folder} has not finished training. Train again with the same data and "
            "settings to resume it."
        )
    path = run.folder / WEIGHTS
    try:
        network = Network(run)
        network.load_state_dict(read_tensors(path))
    except RuntimeError as error:
        raise InputError(f"{path} does not fit its run. Restore it, or train again.") from error
    return network


def finish_run(run: Run, network: Network) -> Run:
    """Store the weights before the record says that they are there."""
    write_tensors(run.folder / WEIGHTS, network.state_dict())
    finished = run.model_copy(update={"finished": True})
    write_run(finished)
    (run.folder / RESUME).unlink(missing_ok=True)
    return finished


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it, or train again.") from error


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(plain))


@contextmanager
def cpu_settings() -> Iterator[None]:
    """Zero tiny floats and leave a core free: torch crawls on those, and on a shared core."""
    threads, was_flushing = torch.get_num_threads(), not torch.tensor(1e-30).mul(1e-10)
    torch.set_num_threads(min(threads, max(1, usable_cores() - 1)))
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
        torch.set_num_threads(threads)
