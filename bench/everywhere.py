"""Features and shapes that nothing was tuned to, each beside its fastest peer, worst first."""

import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
import torchaudio.functional
from common import BUILD, heading, milliseconds, ratio, row, table
from hmmlearn import hmm as hmmlearn

import tofro.torch
from tofro import hmm

Call = Callable[[], object]
Case = tuple[str, Call, Call]  # a name, the peer's call and tofro's
random = np.random.default_rng(0)


def with_isa(isa: str, call: Call) -> Call:
    return mock.patch.dict(os.environ, TOFRO_ISA=isa)(call)


def loss_case(
    name: str,
    shape: tuple[int, int, int, int],
    dtype: torch.dtype = torch.float32,
    gradient: bool = True,
    fused: bool = True,
) -> Case:
    """On a ragged batch."""
    items, frames, labels, classes = shape
    x = torch.randn(frames, items, classes).log_softmax(-1).to(dtype).requires_grad_(gradient)
    rest = (
        torch.randint(1, classes, (items, labels)),
        *(torch.randint(size // 2 + 1, size + 1, (items,)) for size in (frames, labels)),
    )
    wide = torch.promote_types(dtype, torch.float32)

    def step(loss: torch.Tensor) -> None:
        if gradient:
            torch.autograd.grad(loss, x)

    own = tofro.torch.ctc_loss_from_logits if fused else tofro.torch.ctc_loss
    return (
        f"CTC {name}, {shape}",
        lambda: step(F.ctc_loss(x.log_softmax(-1, wide) if fused else x, *rest)),
        lambda: step(own(x, *rest)),
    )


def ctc_cases() -> Iterator[Case]:
    yield loss_case("odd sizes", (7, 333, 77, 61))
    yield loss_case("tiny", (1, 10, 3, 5))
    yield loss_case("float64", (13, 500, 90, 300), torch.float64)
    yield loss_case("bfloat16", (13, 500, 90, 300), torch.bfloat16)
    yield loss_case("float16", (9, 200, 31, 3001), torch.float16)
    yield loss_case("no gradient", (13, 500, 90, 300), gradient=False)
    yield loss_case(
        "no gradient, log-probabilities", (16, 150, 20, 5000), gradient=False, fused=False
    )
    name, peer, own = loss_case("on AVX2", (13, 500, 90, 300))
    yield name, peer, with_isa("avx2", own)
    scores, target = torch.randn(1, 3000, 1000).log_softmax(-1), torch.randint(1, 1000, (1, 500))
    yield (
        "Alignment, 1,000 classes",
        lambda: torchaudio.functional.forced_align(scores, target),
        lambda: tofro.torch.forced_align(scores, target),
    )


def estimator_cases(
    name: str, peer: hmmlearn.BaseHMM, X: np.ndarray, *methods: str
) -> Iterator[Case]:
    peer.set_params(n_iter=2, random_state=0, implementation="scaling").fit(X[:3000]).set_params(
        init_params=""
    )
    own = hmm.from_hmmlearn(peer)
    for method in methods:
        argument = len(X) if method == "sample" else X
        yield (
            f"{name}: `{method}`",
            *(lambda e=each, m=method, a=argument: getattr(e, m)(a) for each in (peer, own)),
        )


def hmm_cases(folder: str) -> Iterator[Case]:
    reals = random.normal(size=(30_000, 7)) + random.integers(0, 3, (300, 1)).repeat(100, 0)
    usual = "score", "predict", "fit"
    yield from estimator_cases(
        "5 full Gaussians, 7 columns", hmmlearn.GaussianHMM(5, "full"), reals, *usual
    )
    yield from estimator_cases("3 mixtures of 4", hmmlearn.GMMHMM(3, 4), reals, *usual)
    yield from estimator_cases(
        "11 Poissons", hmmlearn.PoissonHMM(11), random.poisson(np.abs(reals)), *usual
    )
    yield from estimator_cases(
        "6 multinomials",
        hmmlearn.MultinomialHMM(6, 9),
        random.multinomial(9, [0.2] * 5, 30_000),
        *usual,
    )
    yield from estimator_cases(
        "3 Gaussians, 50 rows", hmmlearn.GaussianHMM(3), reals[::600, :2], *usual, "sample"
    )
    yield from estimator_cases(
        "13 states, 30 symbols",
        hmmlearn.CategoricalHMM(13),
        random.integers(0, 30, (20_000, 1)),
        "predict_proba",
        "sample",
    )
    for name, peer, own in estimator_cases(
        "4 Gaussians on AVX2", hmmlearn.GaussianHMM(4), np.tile(reals[:, :1], (9, 1)), *usual
    ):
        yield name, peer, with_isa("avx2", own)

    peer = hmmlearn.GaussianHMM(3, implementation="scaling", random_state=0).fit(reals[:, :3])
    hmm.from_hmmlearn(peer).to_model().save(f"{folder}/m.json")
    pd.DataFrame(random.normal(size=(300_000, 3)), columns=list("abc")).to_csv(
        f"{folder}/x.csv", index=False
    )

    def program(command: str) -> Call:
        return lambda: subprocess.run(
            [BUILD / "tofro", "hmm", command, "m.json", "x.csv"],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    yield (
        "`tofro hmm score` on an 18 MB CSV, beside pandas",
        lambda: peer.score(pd.read_csv(f"{folder}/x.csv")),
        program("score"),
    )
    yield (
        "`tofro hmm posterior` on it",
        lambda: pd.DataFrame(peer.predict_proba(pd.read_csv(f"{folder}/x.csv"))).to_csv(os.devnull),
        program("posterior"),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    hmmlearn._log.disabled = True
    heading("Everywhere else", "torch", "torchaudio", "hmmlearn")
    with tempfile.TemporaryDirectory() as scratch:
        times = [
            (name, milliseconds(peer, 0.15), milliseconds(own, 0.15))
            for name, peer, own in (*ctc_cases(), *hmm_cases(scratch))
        ]
    table("Case", "Peer ms", "tofro ms", "Ratio")
    for name, peer_time, own_time in sorted(times, key=lambda each: each[1] / each[2]):
        row(name, peer_time, own_time, ratio(peer_time, own_time, 3))
