"""The GPU's loss through PyTorch and JAX, against the CPU's float64, which the C tests prove."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import tofro.jax
import tofro.torch
from tofro import _arrays

LOSSES = {"logits": tofro.torch.ctc_loss_from_logits, "log_probs": tofro.torch.ctc_loss}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def run(device):
    """Takes items x frames x classes, as a transposed view, with all else on the device too."""

    def call(x, targets, frames=None, labels=None, input="logits", dtype=torch.float32, **options):
        leaf = torch.tensor(x, dtype=dtype, device=device, requires_grad=True)
        frames = [leaf.shape[1]] * len(x) if frames is None else frames
        labels = [len(targets[0])] * len(x) if labels is None else labels
        rest = [torch.tensor(np.array(each), device=device) for each in (targets, frames, labels)]
        loss = LOSSES[input](leaf.transpose(0, 1), *rest, **{"reduction": "none", **options})
        loss.sum().backward()
        return loss.detach().cpu().numpy(), leaf.grad.double().cpu().numpy()

    return call


def ragged(random, items, frames, labels, classes, blank=0):
    targets = (random.integers(1, classes, (items, labels)) + blank) % classes
    counts = random.integers(0, labels + 1, items)
    frame_counts = random.integers(frames // 2, frames + 1, items)
    frame_counts[-1], counts[-1] = frames, labels
    return (
        2 * random.normal(size=(items, frames, classes)).astype(np.float32),
        targets,
        frame_counts,
        counts,
    )


def on_cpu(x, targets, frames=None, labels=None, **options):
    return tofro.ctc.loss_and_grad(
        np.asarray(x, float), targets, input_lengths=frames, target_lengths=labels, **options
    )


@pytest.mark.parametrize("input", LOSSES)
@pytest.mark.parametrize("concatenated", [False, True])
@pytest.mark.parametrize(
    "shape", [(5, 40, 25, 4), (3, 150, 70, 33), (4, 21, 6, 1100), (2, 9, 20, 50), (3, 900, 700, 20)]
)
def test_ragged_batches(run, random, shape, concatenated, input):
    x, targets, frames, labels = ragged(random, *shape, blank=3)
    want = on_cpu(x, targets, frames, labels, blank=3, input=input)
    for item, (frame_count, label_count) in enumerate(zip(frames, labels, strict=True)):
        x[item, frame_count:], targets[item, label_count:] = np.nan, -100
    targets = targets[targets >= 0].astype(np.int32) if concatenated else targets
    for dtype, tolerance in (torch.float32, 1e-6), (torch.float64, 1e-11):
        loss, gradient = run(x, targets, frames, labels, input, dtype, blank=3)
        assert_allclose(loss, want[0], rtol=tolerance)
        assert_allclose(gradient, want[1], atol=tolerance)


@pytest.mark.parametrize("labels", [31, 32, 255, 256, 511, 512, 513, 1025])
def test_targets_either_side_of_a_warp_and_a_tile(run, random, labels):
    x, targets, *_ = ragged(random, 1, labels * 9 // 8 + 3, labels, 30)
    (loss, gradient), want = run(x, targets), on_cpu(x, targets)
    assert np.isfinite(loss).all()
    assert_allclose(loss, want[0], rtol=1e-6)
    assert_allclose(gradient, want[1], atol=1e-6)


@pytest.mark.parametrize(
    "kind", ["blank 8", "blank 10000", "times 100", "right", "constant", "5,000 labels"]
)
def test_long_hard_inputs(run, random, card, kind):
    x, targets, *_ = ragged(random, 1, 10_000, 5000 if kind == "5,000 labels" else 200, 32)
    x *= {"times 100": 50, "right": 0}.get(kind, 1)
    x[..., 0] += {"blank 8": 8, "blank 10000": 1e4}.get(kind, 0)
    if kind == "right":
        frames = np.arange(10_000)
        x[0, frames, np.where(frames % 50 == 1, targets[0].repeat(50), 0)] = 20
    x = x[:, :1].repeat(10_000, 1) if kind == "constant" else x
    (loss, gradient), want = run(x, targets), on_cpu(x, targets)
    assert_allclose(loss, want[0], rtol=1e-6, atol=1e-4)
    assert_allclose(gradient, want[1], atol=1e-5)


def test_known_answers(run):
    loss, gradient = run(np.full((1, 3, 3), -np.log(3)), [[1]], input="log_probs")
    assert_allclose(loss, 1.504077, atol=1e-6)
    assert_allclose(-6 * gradient[0], [[3, 3, 0], [2, 4, 0], [3, 3, 0]], atol=1e-6)
    assert_allclose(run(np.zeros((1, 3, 3)), [[1]], input="log_probs")[0], -np.log(6), atol=1e-6)
    assert 0 <= run([[[0, 17], [0, 17]]], [[1]])[0][0] < 1e-6


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_masks(run, dtype):
    for mask in -np.inf, torch.finfo(dtype).min:
        loss, gradient = run([[[np.log(0.6), np.log(0.4), mask]] * 2] * 2, [[1], [2]], dtype=dtype)
        assert_allclose(loss, [0.446287, np.inf], atol=2e-3)
        assert np.isfinite(gradient).all() and not gradient[1].any()


def test_items_without_an_answer_leave_the_others_alone(run):
    x = np.zeros((7, 2, 3))
    x[2, 1, 2], x[3, 0, 0] = np.nan, np.inf
    rest = (
        [[1, 1], [1, -100], [1, 2], [1, 2], [0, 0], [0, 0], [1, 0]],
        [2] * 5 + [0, 0],
        [2, 1, 2, 2, 0, 0, 1],
    )
    loss, gradient = run(x, *rest)
    assert_allclose(loss, [np.inf, np.log(3), np.nan, np.nan, 2.197225, 0, np.inf], atol=1e-6)
    assert not gradient[0].any() and np.isfinite(gradient[1]).all() and np.isnan(gradient[2]).all()
    assert_allclose(run(x, *rest, zero_infinity=True)[0], np.where(np.isinf(loss), 0, loss))


@pytest.mark.parametrize(
    ("label", "frames", "labels"),
    [
        (0, 3, 1),
        (-1, 3, 1),
        (3, 3, 1),
        (2**40, 3, 1),
        (1, -1, 1),
        (1, 4, 1),
        (1, 3, -1),
        (1, 3, 2**62),
    ],
)
@pytest.mark.parametrize("concatenated", [False, True])
def test_a_bad_label_or_length_on_the_device_gives_nan(run, label, frames, labels, concatenated):
    targets = [1, label] if concatenated else [[1], [label]]
    loss, gradient = run(np.zeros((2, 3, 3)), targets, [3, frames], [1, labels], zero_infinity=True)
    assert_allclose(loss, [1.504077, np.nan], atol=1e-6)
    assert np.isfinite(gradient[0]).all() and np.isnan(gradient[1]).all()


def test_a_bad_label_on_the_host_is_named(card):
    with pytest.raises(ValueError, match="item 1, position 0"):
        tofro.torch.ctc_loss(
            torch.zeros(3, 2, 3, device=card), torch.tensor([[1], [3]]), [3, 3], [1, 1]
        )


def test_the_same_bits_in_every_run_and_batch(run, random):
    x, targets, frames, labels = ragged(random, 3, 200, 90, 7)
    first, second = run(x, targets, frames, labels), run(x, targets, frames, labels)
    alone = run(x[1:2, : frames[1]], targets[1:2, : labels[1]])
    for index in range(2):
        assert_array_equal(first[index], second[index])
    assert_array_equal(first[0][1:2], alone[0])
    assert_array_equal(first[1][1:2, : frames[1]], alone[1])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(run, random, dtype):
    x, *rest = ragged(random, 3, 60, 11, 40)
    x = torch.tensor(x).to(dtype).double().numpy()
    (loss, gradient), want = run(x, *rest, dtype=dtype), on_cpu(x, *rest)
    assert loss.dtype == np.float32
    assert_allclose(loss, want[0], rtol=1e-6)
    assert_allclose(gradient, want[1], rtol=torch.finfo(dtype).eps, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_reductions_and_backward_twice(device, random, reduction, dtype):
    x, *rest = ragged(random, 4, 30, 6, 5)
    leaf = torch.tensor(x, dtype=dtype, device=device, requires_grad=True)
    peer_leaf = leaf.detach().double().cpu().requires_grad_()
    rest = [torch.tensor(each) for each in rest]
    loss = tofro.torch.ctc_loss_from_logits(leaf.transpose(0, 1), *rest, reduction=reduction)
    peer = torch.nn.functional.ctc_loss(
        peer_leaf.log_softmax(-1).transpose(0, 1), *rest, reduction=reduction
    )
    upstream = torch.tensor(random.normal(size=loss.shape))
    first, second = (
        torch.autograd.grad(loss, leaf, upstream.to(loss), retain_graph=True)[0] for _ in range(2)
    )
    assert torch.equal(first, second)
    assert_allclose(loss.detach().cpu(), peer.detach(), rtol=1e-6)
    assert_allclose(
        first.cpu(),
        torch.autograd.grad(peer, peer_leaf, upstream)[0],
        atol=4e-3 if dtype == torch.float16 else 1e-10,
    )


def test_posteriors_of_probabilities(device, random):
    x, targets, frames, labels = ragged(random, 3, 30, 9, 6)
    got = tofro.torch.ctc_posteriors(
        torch.tensor(x, device=device).exp().transpose(0, 1),
        torch.tensor(targets),
        frames.tolist(),
        labels.tolist(),
        input="probs",
    )
    want = tofro.ctc.posteriors(x, targets, input_lengths=frames, target_lengths=labels)
    assert_allclose(got.transpose(0, 1).cpu(), want, atol=1e-6)


def test_the_gradient_of_probabilities_is_finite_at_zero(device):
    x = torch.tensor([[[0.6, 0.4]], [[1, 0]]], device=device)
    rest = [torch.tensor(each, device=device) for each in ([[1]], [2], [1])]
    loss, gradient = torch.ops.tofro.ctc_loss(x, *rest, 0, _arrays.PROBS, 0, False, True)
    assert_allclose(loss.cpu(), 0.916291, atol=1e-6)
    assert_allclose(gradient[:, 0].cpu(), [[0, -2.5], [-1, -2.5]], atol=1e-6)


def test_compiled_equals_eager(device, random):
    x, *rest = (torch.tensor(each, device=device) for each in ragged(random, 4, 30, 6, 5))

    def step(logits):
        return 3 * tofro.torch.ctc_loss_from_logits(logits.transpose(0, 1), *rest)

    x.requires_grad_()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    assert torch.equal(*(torch.autograd.grad(each(x), x)[0] for each in (step, compiled)))


def test_no_items_no_frames_and_no_labels(run):
    assert run(np.zeros((0, 3, 3)), np.zeros((0, 2), int), [], [])[0].shape == (0,)
    assert_array_equal(run(np.zeros((2, 0, 3)), [[1], [1]], [0, 0], [0, 1])[0], [0, np.inf])
    assert_allclose(run(np.zeros((1, 2, 3)), np.zeros((1, 0), int))[0], 2.197225, atol=1e-6)


def test_a_graph_captures_it_on_another_stream(card, random):
    x, *rest = (torch.tensor(each, device=card) for each in ragged(random, 4, 50, 9, 6))

    def step():
        leaf = x.detach().requires_grad_()
        loss = tofro.torch.ctc_loss_from_logits(leaf.transpose(0, 1), *rest, zero_infinity=True)
        return torch.autograd.grad(loss, leaf)[0]

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    x.mul_(2)
    graph.replay()
    assert torch.equal(captured, step())


def test_jax_with_padding_anywhere_under_jit_and_vmap(device, random):
    x = random.normal(size=(2, 4, 70, 6)).astype(np.float32)
    padded, labels = random.random((4, 70)) < 0.3, random.integers(0, 5, (4, 7))
    counts = np.array([7, 3, 0, 5])

    def losses(logits):
        return tofro.jax.ctc_loss(
            logits, padded, labels, np.arange(7) >= counts[:, None], blank_id=5
        )

    assert "tofro_ctc_cuda" in str(jax.make_jaxpr(losses)(x[0]))
    gradients = jax.jit(jax.vmap(jax.grad(lambda logits: jnp.sum(losses(logits)))))(x)
    for logits, gradient in zip(x, gradients, strict=True):
        want = on_cpu(logits, labels, None, counts, blank=5, mask=~padded)
        assert_allclose(losses(logits), want[0], rtol=1e-6)
        assert_allclose(gradient, want[1], atol=1e-6)
