import numpy as np
import pytest
import torch

from casr_studio.nets.backbone import Output, Size
from casr_studio.nets.backbones.asrf import Asrf


@pytest.fixture
def asrf():
    return Asrf(Size(2, 4, layers=1))


def voted(asrf, timeline, boundaries):
    """Capitals are confident steps, and each digit is a boundary probability in tenths."""
    logits = torch.zeros(len(timeline), 4)
    for step, letter in enumerate(timeline):
        logits[step, ord(letter.lower()) - ord("a")] = 3 if letter.isupper() else 1
    p = torch.tensor([int(digit) / 10 for digit in boundaries])
    _, classes = asrf.decide(torch.cat([logits.softmax(1), p[:, None]], 1))
    return "".join("abcd"[index] for index in classes)


@pytest.mark.parametrize(
    ("timeline", "boundaries", "expected"),
    [
        ("aBaccbc", "0005000", "aaacccc"),
        ("aBaccbc", "0004000", "ccccccc"),
        ("aaabbbb", "0009900", "bbbbbbb"),
        ("aaaaaab", "0000009", "aaaaaaa"),
        ("aaBB", "0000", "bbbb"),
        ("AAbb", "0000", "aaaa"),
    ],
)
def test_each_span_between_boundary_peaks_takes_its_majority(asrf, timeline, boundaries, expected):
    assert voted(asrf, timeline, boundaries) == expected


def test_loss_weights_come_from_the_labelled_training_steps(asrf):
    asrf.learn_statistics([np.array([0, 0, 0, 0, 1, 1]), np.array([-1, -1, 2, 0, 0, 0, 0])])

    assert asrf.class_weights[:3].tolist() == [2 / 8, 2 / 2, 2 / 1]
    # The step after a gap may or may not start a segment, so it counts as neither.
    assert asrf.boundary_weight.item() == pytest.approx(10 / 3)


def test_unlabelled_steps_pull_on_neither_branch(asrf):
    logits, boundaries = torch.zeros(4, 5, 4).requires_grad_(), torch.zeros(4, 5).requires_grad_()
    output = Output(logits, torch.zeros(5, 64), (boundaries, torch.zeros(5, 2)))

    asrf.loss([output], [torch.tensor([0, -1, -1, 1, 2])]).backward()

    assert logits.grad[0].any(1).tolist() == [True, False, False, True, True]
    assert boundaries.grad[0].sign().tolist() == [-1, 0, 0, 0, -1]
