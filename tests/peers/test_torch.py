import itertools
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import torchaudio.functional
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import tofro.torch
from tofro.torch import ctc_loss, ctc_loss_from_logits, hmm_log_likelihood


def problem(dtype=torch.float64, frames=12, items=3, classes=5):
    torch.manual_seed(0)
    x = torch.randn(frames, items, classes).to(dtype).requires_grad_()
    return (
        x,
        torch.randint(1, classes, (items, 4)),
        torch.full((items,), frames) - torch.arange(items),
        4 - torch.arange(items) % 4,
    )


def gradient_of(loss, x, upstream=None):
    return torch.autograd.grad(
        loss, x, torch.ones_like(loss) if upstream is None else upstream, retain_graph=True
    )[0]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_agrees_with_float64_pytorch(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    torch.manual_seed(data.draw(st.integers(0, 999)))
    frames, items, classes = (
        data.draw(st.integers(low, high)) for low, high in ((1, 70), (1, 5), (2, 40))
    )
    blank, order = pick(0, classes - 1, classes // 2), pick(*itertools.permutations(range(3)))
    x = (3 * torch.randn(frames, items, 2 * classes)).to(pick(torch.float32, torch.float64))
    x = (
        x.permute(order)
        .contiguous()
        .permute(*map(order.index, range(3)))[..., pick(slice(classes), slice(0, None, 2))]
        .requires_grad_()
    )
    frame_counts, label_counts = (
        torch.randint(1, frames + 1, (items,)),
        torch.randint(0, frames // 2 + 2, (items,)),
    )
    targets = ((blank + torch.randint(1, classes, (items, frames + 1))) % classes).to(
        pick(torch.int32, torch.int64)
    )
    arguments, scores = [targets, frame_counts, label_counts], x
    if items == 1 and pick(False, True):
        arguments, scores = (
            [targets[0, : label_counts[0]], frame_counts[0], label_counts[0]],
            x[:, 0],
        )
    elif pick(False, True):
        arguments = [
            targets[torch.arange(frames + 1) < label_counts[:, None]],
            frame_counts.tolist(),
            tuple(label_counts.tolist()),
        ]
    options = {
        "blank": blank,
        "reduction": pick("none", "mean", "sum"),
        "zero_infinity": pick(False, True),
    }

    want = F.ctc_loss(scores.double().log_softmax(-1), *arguments, **options)
    got = (
        ctc_loss_from_logits(scores, *arguments, **options)
        if pick(False, True)
        else ctc_loss(scores.log_softmax(-1), *arguments, **options)
    )
    tolerance = 1e-5 if x.dtype == torch.float32 else 1e-10
    assert got.dtype == x.dtype
    assert_close(got.double(), want, rtol=tolerance, atol=tolerance)
    upstream = torch.rand_like(want)
    assert_close(
        gradient_of(got, x, upstream.to(x.dtype)),
        gradient_of(want, x, upstream).nan_to_num(),
        rtol=0,
        atol=tolerance,
    )


@pytest.mark.parametrize("function", [ctc_loss, ctc_loss_from_logits])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_gradcheck(function, reduction):
    x, *rest = problem()
    assert torch.autograd.gradcheck(lambda x: function(x, *rest, reduction=reduction), x)


@pytest.mark.parametrize(("reduction", "with_gradient"), [(0, True), (1, True), (2, False)])
def test_opcheck(reduction, with_gradient):
    x, *rest = problem()
    torch.library.opcheck(
        torch.ops.tofro.ctc_loss, (x, *rest, 0, 0, reduction, False, with_gradient)
    )
    torch.library.opcheck(
        torch.ops.tofro.ctc_gradient,
        (torch.ones(3 if reduction == 0 else ()), x.detach(), *rest, 0, 0, reduction),
    )
    torch.library.opcheck(torch.ops.tofro.ctc_posteriors, (x.detach(), *rest, 0, 0, reduction))


def test_backward_twice_with_an_upstream_for_each_item():
    x, *rest = problem(torch.float32)
    loss, upstream = ctc_loss_from_logits(x, *rest, reduction="none"), torch.tensor([0.3, -2, 0])
    first = gradient_of(loss, x, upstream)
    assert torch.equal(first, gradient_of(loss, x, upstream))
    assert_close(first, gradient_of(loss, x) * upstream[:, None])
    posteriors = tofro.torch.ctc_posteriors(x, *rest)
    assert_close(gradient_of(loss, x)[:, 0], (x.softmax(-1) - posteriors)[:, 0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_read_directly(dtype):
    x, *rest = problem(dtype, frames=200, items=40)
    x.data[..., 0].clamp_(min=-1)[0, 0] = torch.finfo(dtype).min
    wide = x.detach().float().requires_grad_()
    with torch.autocast("cpu", dtype=dtype):
        loss, want = (ctc_loss_from_logits(each, *rest) for each in (x, wide))
    assert_close(loss, want)
    assert_close(gradient_of(loss * 1024, x), gradient_of(want * 1024, wide).to(dtype))


def test_compiled_inference_and_deterministic_modes():
    x, targets, frames, labels = problem(torch.float32)
    want = ctc_loss(x.log_softmax(-1), targets, frames, labels)

    def step(x, frames):
        return 2 * torch.nn.CTCLoss()(x.log_softmax(-1), targets, frames, labels)

    with tofro.torch.patch():
        for lengths in (frames, frames.tolist()):
            got = torch.compile(step, fullgraph=True)(x, lengths)
            assert_close(
                (got, torch.autograd.grad(got, x)[0]), (2 * want, 2 * gradient_of(want, x))
            )
    assert F.ctc_loss is not ctc_loss
    with torch.inference_mode():
        assert tofro.torch.CTCLoss()(x.log_softmax(-1), targets, frames, labels) == want
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.equal(
            gradient_of(ctc_loss(x.log_softmax(-1), targets, frames, labels), x),
            gradient_of(want, x),
        )
    finally:
        torch.use_deterministic_algorithms(False)


def test_torch_func_and_meta_tensors():
    x, *rest = problem()
    assert_close(
        torch.func.grad(ctc_loss_from_logits)(x.detach(), *rest),
        gradient_of(ctc_loss_from_logits(x, *rest), x),
    )
    assert ctc_loss(x.to("meta"), *rest, reduction="none").shape == (3,)


def test_a_second_derivative_is_an_error():
    x, *rest = problem()
    for loss in (ctc_loss_from_logits(x, *rest), hmm_log_likelihood(x, torch.zeros(5, 5)).sum()):
        (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
        with pytest.raises(NotImplementedError, match="second derivative"):
            (gradient.square().sum() + x.sum()).backward()


def test_a_device_with_no_kernel_goes_through_the_cpu_with_one_warning():
    import torch._lazy.ts_backend

    torch._lazy.ts_backend.init()
    x, *rest = problem(torch.float32)
    elsewhere, want = x.detach().to("lazy").requires_grad_(), ctc_loss(x, *rest)
    with pytest.warns(UserWarning, match="no lazy kernel") as warnings:
        loss, _ = (ctc_loss(elsewhere, *rest) for _ in range(2))
    loss.backward()
    assert len(warnings) == 1 and loss.device.type == "lazy"
    assert_close((loss.cpu(), elsewhere.grad.cpu()), (want, gradient_of(want, x)))


def large_loss(arguments):
    return ctc_loss_from_logits(*arguments).item()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_workers():
    x, *rest = problem(torch.float32, frames=300, items=8)
    arguments = [x.detach(), *rest]
    want = large_loss(arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(large_loss, [arguments]).get(60) == want


@pytest.mark.parametrize("imports", ["torch, tofro.torch", "tofro, torch, tofro.torch"])
def test_set_num_threads_is_followed_in_either_order_of_imports(imports):
    script = f"""import os, {imports}
x = torch.empty(300, 8, 5); x.numpy()[:] = 0
for threads in (1, 3):
    torch.set_num_threads(threads)
    before = len(os.listdir("/proc/self/task"))
    tofro.torch.ctc_loss(x, torch.ones(8, 9, dtype=int), [300] * 8, [9] * 8)
    print(len(os.listdir("/proc/self/task")) - before)"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"0", b"2"]


def test_two_patched_ranks_under_torchrun_equal_one_process(tmp_path):
    script = Path(__file__).with_name("two_ranks.py")
    launch = (
        "-m",
        "torch.distributed.run",
        "--nnodes=1",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    )
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [sys.executable, "-m", "tofro.torch", *launch, script, tmp_path / "two"],
        check=True,
        env=environment,
        timeout=300,
    )
    subprocess.run([sys.executable, "-m", "tofro.torch", script, tmp_path / "one"], check=True)
    assert_close(torch.load(tmp_path / "two"), torch.load(tmp_path / "one"))


def test_forced_align_equals_torchaudio():
    x, targets, frames, labels = problem(torch.float32, frames=60)
    log_probs = x.detach().transpose(0, 1).log_softmax(-1)
    paths, scores = tofro.torch.forced_align(log_probs, targets, frames, labels)
    for i, (length, count) in enumerate(zip(frames, labels, strict=True)):
        path, score = torchaudio.functional.forced_align(
            log_probs[i : i + 1, :length].contiguous(), targets[i : i + 1, :count]
        )
        assert_close((paths[i, :length], scores[i, :length]), (path[0], score[0]))
        want = [
            (s.token, s.start, s.end, pytest.approx(s.score, rel=1e-5))
            for s in torchaudio.functional.merge_tokens(path[0], score[0])
        ]
        assert [
            (s.token, s.start, s.end, s.score) for s in tofro.torch.merge_tokens(paths, scores)[i]
        ] == want


def test_the_hmm_likelihood():
    torch.manual_seed(0)
    inputs = [
        (4 * torch.randn(shape, dtype=torch.float64)).requires_grad_()
        for shape in ((2, 4, 3), (3, 3), 3, 3)
    ]
    assert torch.autograd.gradcheck(lambda *each: hmm_log_likelihood(*each, lengths=[4, 2]), inputs)
    scores, transitions, start, end = inputs
    for moves in (transitions, transitions - 1e4 * torch.rand(3, 3)):
        paths = torch.tensor(list(itertools.product(range(3), repeat=4)))
        totals = (
            start[paths[:, 0]]
            + scores[0, torch.arange(4), paths].sum(1)
            + moves[paths[:, :-1], paths[:, 1:]].sum(1)
            + end[paths[:, -1]]
        )
        assert_close(hmm_log_likelihood(scores[0], moves, start, end), totals.logsumexp(0))
    blocked = scores.masked_fill(torch.arange(8).view(2, 4, 1) == 1, -torch.inf)
    total = hmm_log_likelihood(blocked, transitions)
    assert total[0] == -torch.inf
    assert_close(gradient_of(total, scores).sum((1, 2)).tolist(), [0.0, 4.0])
