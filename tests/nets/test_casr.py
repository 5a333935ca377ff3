import pytest
import torch
from torch import nn

from casr_studio.core.errors import InputError
from casr_studio.nets.backbone import Size
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.nets.registry import build
from casr_studio.nets.whitening import SHRINKAGE, SMALLEST_VARIANCE, whiten


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def generator():
    return torch.Generator().manual_seed(1)


def logits_of(timeline):
    return nn.functional.one_hot(torch.tensor([ord(c) - ord("a") for c in timeline])).float()


def plain_whiten(x):
    covariance = torch.cov(x.T)
    ridge = SHRINKAGE * covariance.diagonal().mean() + SMALLEST_VARIANCE
    lower = torch.linalg.cholesky(covariance + ridge * torch.eye(x.shape[1]))
    return (x - x.mean(0)) @ lower.inverse().T


def plain_loss(head, hidden, logits):
    """Eqs. 1 to 6 with every matrix written out."""
    steps, shuffler = len(hidden), generator()
    batches = max(1, round(steps / head.batch_size))
    each = max(1, round(steps / batches / head.sub_batch_size))
    edges = [i * steps // (batches * each) for i in range(batches * each + 1)]
    total = 0
    for batch in range(batches):
        start, *inner, stop = edges[batch * each : (batch + 1) * each + 1]
        z = head.projection(hidden[start:stop])
        if head.whitening:
            order = torch.randperm(len(z), generator=shuffler)
            parts = z[order].tensor_split([edge - start for edge in inner])
            z = torch.cat([plain_whiten(part) for part in parts])[order.argsort()]
        p = z.sigmoid()
        segment = logits[start:stop].argmax(1).unique_consecutive(return_inverse=True)[1]
        learned = head.pair(p[:, None] * p)[:, :, 0]
        total += ((segment[:, None] != segment).double() - learned).square().sum()
    return total / steps if head.normalise_loss else total


@pytest.mark.parametrize("steps", [2, 9, 40, 131])
@pytest.mark.parametrize(
    ("width", "options"),
    [(8, {}), (8, {"whitening": False}), (8, {"normalise_loss": False}), (80, {})],
)
def test_the_loss_and_its_gradients_equal_the_dense_equations(steps, width, options):
    head = CasrHead(width, batch_size=40, sub_batch_size=13, **options).double()
    hidden = torch.randn(steps, width, dtype=torch.float64, requires_grad=True)
    logits = torch.randn(steps, 3).cumsum(0)
    inputs = [hidden, *head.parameters()]

    loss, expected = head(hidden, logits, generator()), plain_loss(head, hidden, logits)

    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, inputs) for x in (loss, expected)))


def test_single_precision_is_enough_at_the_papers_sizes():
    head, hidden, logits = CasrHead(64), torch.randn(1100, 64), torch.randn(1100, 5).cumsum(0)
    single = head(hidden, logits, generator()).item()
    assert single == pytest.approx(head.double()(hidden, logits, generator()).item(), rel=1e-4)


def test_under_autocast_the_loss_keeps_its_precision():
    head, trunk = CasrHead(80), nn.Linear(5, 80)
    features, logits = torch.randn(700, 5), torch.randn(700, 5).cumsum(0)
    with torch.autocast("cpu", torch.bfloat16):
        hidden = trunk(features)
        loss = head(hidden, logits, generator())
        learned, _ = head.adjacency(hidden, logits, generator())
    loss.backward()

    assert (hidden.dtype, learned.dtype) == (torch.bfloat16, torch.float32)
    assert torch.equal(loss, head(hidden, logits, generator()))
    assert trunk.weight.grad.isfinite().all()


def test_the_kernels_equal_the_definitions(monkeypatch):
    head, logits = CasrHead(8, batch_size=40, sub_batch_size=13).double(), torch.randn(131, 3)
    hidden = torch.randn(131, 8, dtype=torch.float64, requires_grad=True)
    fast = head(hidden, logits, generator())
    monkeypatch.setattr("casr_studio.nets.casr.kernels_suit", lambda hidden: False)
    plain = head(hidden, logits, generator())

    torch.testing.assert_close(fast, plain)
    inputs = [hidden, *head.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in (fast, plain)))


def test_the_figures_matrices_are_those_of_the_loss():
    head, hidden, logits = CasrHead(4, sub_batch_size=3), torch.randn(7, 4), logits_of("aabbbaa")

    learned, target = head.adjacency(hidden, logits, generator())

    assert target[0].tolist() == [0, 0, 1, 1, 1, 1, 1]
    assert target[3].tolist() == [1, 1, 0, 0, 0, 1, 1]
    loss = head(hidden, logits, generator())
    torch.testing.assert_close((learned - target).square().sum() / 7, loss)


def test_whitening_gives_zero_mean_and_unit_covariance():
    mixing = torch.eye(8) + 0.1 * torch.randn(8, 8)
    (z,) = whiten(torch.randn(1, 128, 8) @ mixing + 5, torch.ones(1, 128, 1))
    torch.testing.assert_close(z.mean(0), torch.zeros(8), atol=1e-5, rtol=0)
    torch.testing.assert_close(torch.cov(z.T), torch.eye(8), atol=0.02, rtol=0)


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_casr_loss_alone_gives_the_backbone_a_gradient(name):
    network = build(name, Size(6, 3, layers=3))
    (output,) = network([torch.randn(150, 6)])

    CasrHead(network.hidden_width)(output.hidden, output.first_logits).backward()

    assert next(network.parameters()).grad.abs().max() > 1e-4


@pytest.mark.parametrize("steps", [1, 2, 30, 64, 700])
@pytest.mark.parametrize(
    "features",
    [
        lambda steps: torch.zeros(steps, 64),
        lambda steps: torch.full((steps, 64), 1234.567),
        lambda steps: torch.randn(steps, 1).repeat(1, 64) * 1e4,
        lambda steps: torch.randn(steps, 64),
    ],
    ids=["zero", "constant", "rank one", "random"],
)
def test_the_loss_is_finite_on_flat_features_and_short_recordings(steps, features):
    hidden = features(steps).requires_grad_()
    loss = CasrHead(64)(hidden, torch.randn(steps, 3))
    loss.backward()
    assert loss.isfinite()
    assert hidden.grad.isfinite().all()


def test_its_own_generator_leaves_the_global_one_alone():
    head, hidden, logits = CasrHead(8), torch.randn(300, 8), torch.randn(300, 3)
    before = torch.get_rng_state()
    assert head(hidden, logits, generator()) == head(hidden, logits, generator())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("shapes", [((8, 50), (3, 50)), ((1, 50, 8), (1, 50, 3)), ((0, 8), (0, 3))])
def test_features_in_another_layout_are_refused(shapes):
    with pytest.raises(InputError, match="time as the first axis"):
        CasrHead(8)(*map(torch.zeros, shapes))
