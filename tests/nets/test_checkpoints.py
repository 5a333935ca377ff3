import runpy

import numpy as np
import pytest
import torch

from casr_studio.core.errors import InputError
from casr_studio.nets.backbone import Size
from casr_studio.nets.checkpoints import load_authors, recognise
from tests.nets.oracle.networks import PLAIN


@pytest.fixture
def state():
    return dict(PLAIN["mstcn2"](12, 5).state_dict())


@pytest.mark.parametrize("name", PLAIN)
def test_an_imported_network_gives_the_authors_outputs_and_loss(name, shared):
    folder = shared / "data" / "backbone_outputs"
    seeded_state = runpy.run_path(str(shared / "tools" / "make_checkpoint.py"))["state_dict"]
    with np.load(folder / f"{name}.npz") as arrays:
        authors = {key: torch.from_numpy(array) for key, array in arrays.items()}

    found, network = load_authors(seeded_state(folder / f"{name}.json"))
    with torch.no_grad():
        (output,) = network([authors["features"].T])
        loss = network.loss([output], [authors["labels"]])

    assert (found, network.size.features, network.size.classes) == (name, 24, 7)
    last = network.evidence(output) if name == "c2f-tcn" else output.logits[-1]
    assert (last.T - authors["output"]).abs().max() < 1e-4
    if name == "asrf":
        assert (output.extras[0][-1] - authors["boundary"]).abs().max() < 1e-4
    else:
        assert loss.item() == pytest.approx(authors["loss"].item(), abs=1e-4)


def test_a_real_ms_tcn_checkpoint_predicts_as_the_plain_network_does(shared):
    file = shared / "data" / "gtea_mstcn" / "epoch-60.model"
    state = torch.load(file, map_location="cpu", weights_only=True)
    plain = PLAIN["mstcn"](2048, 11).eval()
    plain.load_state_dict(state)
    features = torch.rand(300, 2048, generator=torch.Generator().manual_seed(0))

    name, network = load_authors(state)

    assert (name, network.size) == ("mstcn", Size(2048, 11))
    with torch.no_grad():
        expected = plain(features.T[None])[-1][0].T.softmax(1)
        torch.testing.assert_close(network.evidence(network([features])[0]), expected)


@pytest.mark.parametrize("name", PLAIN)
def test_each_layout_is_recognised_with_its_widths(name):
    found, size = recognise(PLAIN[name](64, 3).state_dict())
    assert (found, size.features, size.classes) == (name, 64, 3)


def test_cetnets_unused_decoders_do_not_make_it_an_asformer():
    state = PLAIN["asformer"](8, 3).state_dict() | PLAIN["cetnet"](8, 3).state_dict()
    assert recognise(state)[0] == "cetnet"


def test_wrapped_parallel_and_half_precision_weights_load(state):
    wrapped = {"epoch": 3, "state_dict": {f"module.{k}": v.half() for k, v in state.items()}}
    name, network = load_authors(wrapped)
    assert name == "mstcn2"
    assert torch.equal(network.first.exit.bias, state["PG.conv_out.bias"].half().float())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Rs.2.conv_out.bias": None}, r"resembles MS-TCN\+\+, but lacks 'Rs.2.conv_out.bias'"),
        ({"Rs.3.conv_out.bias": torch.ones(5)}, "has the extra entry 'Rs.3.conv_out.bias'"),
        ({"PG.conv_fusion.3.bias": torch.ones(32)}, r"'PG.conv_fusion.3.bias' is \(32,\)"),
        ({"PG.conv_out.bias": torch.ones(6)}, r"'PG.conv_out.bias' is \(6,\)"),
        ({"PG.conv_1x1_in.weight": torch.ones(64, 0, 1)}, r"is \(64, 0, 1\)"),
        ({"PG.conv_out.bias": torch.full((5,), torch.nan)}, "NaN or infinite weights"),
    ],
)
def test_an_altered_network_is_refused_with_the_entry_at_fault(state, changes, message):
    altered = {key: value for key, value in (state | changes).items() if value is not None}
    with pytest.raises(InputError, match=f"^salad.model .*{message}"):
        recognise(altered, "salad.model")


@pytest.mark.parametrize("other", [{}, [1], torch.ones(3), {"state": {}, "param_groups": []}])
def test_what_is_no_state_dict_is_refused(other):
    with pytest.raises(InputError, match="holds no network weights"):
        recognise(other)


def test_another_network_is_refused_with_the_known_backbones():
    with pytest.raises(InputError, match=r"checkpoint of none of MS-TCN\+\+, ASRF.*'weight'"):
        recognise(torch.nn.Linear(2, 2).state_dict())
