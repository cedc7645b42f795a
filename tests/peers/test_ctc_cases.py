"""The cases that other libraries get wrong, through each interface that they apply to."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import tofro.jax
import tofro.torch

random = np.random.default_rng(0)


# Each takes items x frames x classes, padded targets and both lengths, and gives losses and gradients.
def by_numpy(x, targets, frames, labels, input="logits"):
    return tofro.ctc.loss_and_grad(
        x, targets, input_lengths=frames, target_lengths=labels, input=input
    )


def by_torch(x, targets, frames, labels, input="logits"):
    leaf = torch.tensor(x, requires_grad=True)
    function = tofro.torch.ctc_loss_from_logits if input == "logits" else tofro.torch.ctc_loss
    loss = function(leaf.transpose(0, 1), torch.tensor(targets), frames, labels, reduction="none")
    loss.backward(torch.ones_like(loss))
    return loss.detach().numpy(), leaf.grad.numpy()


def by_jax(x, targets, frames, labels):
    paddings = [
        np.arange(size) >= np.c_[lengths]
        for size, lengths in ((x.shape[1], frames), (targets.shape[1], labels))
    ]
    loss, pull_back = jax.vjp(
        lambda logits: tofro.jax.ctc_loss(logits, paddings[0], targets, paddings[1]), x
    )
    return np.asarray(loss), np.asarray(pull_back(jnp.ones_like(loss))[0])


@pytest.fixture(params=[by_numpy, by_torch, by_jax])
def run(request):
    def call(x, targets, frames=None, labels=None, **options):
        if options and request.param is by_jax:
            pytest.skip("optax's interface takes logits only")
        x, targets = np.asarray(x, np.float32), np.asarray(targets, np.int32)
        return request.param(
            x,
            targets,
            frames or [x.shape[1]] * len(x),
            labels or [targets.shape[1]] * len(x),
            **options,
        )

    return call


def test_log_probabilities_get_their_true_gradient(run):
    loss, gradient = run(np.full((1, 3, 3), -np.log(3)), [[1]], input="log_probs")
    assert_allclose(loss, 1.504077, atol=1e-6)
    assert_allclose(
        -gradient[0], [[1 / 2, 1 / 2, 0], [1 / 3, 2 / 3, 0], [1 / 2, 1 / 2, 0]], atol=1e-6
    )
    assert_allclose(run(np.zeros((1, 3, 3)), [[1]], input="log_probs")[0], -np.log(6), atol=1e-6)


def test_a_sure_answer(run):
    assert 0 <= run([[[0, 17], [0, 17]]], [[1]])[0][0] < 1e-6


def test_items_without_an_answer_leave_the_others_alone(run):
    x = np.zeros((6, 2, 3))
    x[2, 1, 2], x[3, 0, 0] = np.nan, np.inf
    loss, gradient = run(
        x,
        [[1, 1], [1, -100], [1, 2], [1, 2], [0, 0], [0, 0]],
        [2, 2, 2, 2, 2, 0],
        [2, 1, 2, 2, 0, 0],
    )
    assert_allclose(loss, [np.inf, np.log(3), np.nan, np.nan, 2.197225, 0], atol=1e-6)
    assert not gradient[0].any() and np.isfinite(gradient[1]).all() and np.isnan(gradient[2]).all()


@pytest.mark.parametrize("mask", [-np.inf, -1e30, np.finfo(np.float32).min])
def test_masks(run, mask):
    loss, gradient = run([[[np.log(0.6), np.log(0.4), mask]] * 2] * 2, [[1], [2]])
    assert_allclose(loss, [0.446287, np.inf], atol=1e-6)
    assert np.isfinite(gradient).all() and not gradient[1].any()


@pytest.mark.parametrize("label", [0, -1, 3])
def test_a_bad_label_is_named(run, label):
    with pytest.raises((ValueError, RuntimeError), match="item 1, position 0"):
        run(np.zeros((2, 3, 3)), [[1], [label]])


def test_padding_is_never_read(run):
    x = random.normal(size=(1, 9, 4))
    want = run(x[:, :5], [[1, 2]])
    x[:, 5:] = np.nan
    loss, gradient = run(x, [[1, 2, -100]], [5], [2])
    assert loss == want[0] and not gradient[:, 5:].any()
    assert_array_equal(gradient[:, :5], want[1])


def hard_logits(kind, frames, target):
    x = random.normal(size=(1, frames, 32)) * {"times 12": 12, "times 100": 100, "right": 0}.get(
        kind, 1
    )
    x[..., 0] += {"blank 8": 8, "blank 10000": 1e4}.get(kind, 0)
    if kind == "right":
        x[0, np.arange(frames), np.where(np.arange(frames) % 50 == 1, np.repeat(target, 50), 0)] = (
            20
        )
    return (x[:, :1].repeat(frames, 1) if kind == "constant" else x).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "frames", "labels"),
    [*(("plain", 2 * n, n) for n in (256, 640, 1025)), ("plain", 5400, 5000), ("tight", 0, 300)]
    + [
        (kind, 10_000, 200)
        for kind in ("blank 8", "blank 10000", "times 12", "times 100", "right", "constant")
    ],
)
def test_accuracy_on_hard_inputs(run, kind, frames, labels):
    target = random.integers(1, 32, labels)
    frames = frames or labels + int((target[1:] == target[:-1]).sum())
    x = hard_logits(kind, frames, target)
    loss, gradient = run(x, [target])
    # The float64 kernel is checked against extended precision in the C tests.
    want, want_gradient = tofro.ctc.loss_and_grad(x.astype(float), [target])
    assert_allclose(loss, want, rtol=1e-6, atol=1e-8 * frames)
    assert np.abs(gradient - want_gradient).max() < (1e-4 if kind == "constant" else 1e-5)
