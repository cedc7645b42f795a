import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tofro import ctc, plot

random = np.random.default_rng(0)


def test_tensorflows_known_gradient(outside):
    known = json.loads((outside / "ctc/known_gradient.json").read_text())
    targets, gradient = (
        next(value for key, value in known.items() if key.startswith(start))
        for start in (("target", "label"), "grad")
    )
    loss, got = ctc.loss_and_grad(np.log(known["probs_TNC"]).transpose(1, 0, 2), targets, blank=5)
    assert_allclose(loss, [3.34211, 5.42262], atol=1e-5)
    assert_allclose(got.transpose(1, 0, 2), gradient, atol=1e-5)


def test_the_best_path_through_ties(outside):
    scores = np.load(outside / "ctc/speech_ties.npy")
    assert (
        ctc.align(scores, ctc.decode(scores, blank=-1).labels, blank=-1, input="log_probs").score
        == -6
    )


def test_probabilities_of_zero():
    loss, gradient = ctc.loss_and_grad([[0.6, 0.4], [1, 0]], [1], input="probs")
    assert_allclose(loss, 0.916291, atol=1e-6)
    assert_allclose(gradient, [[0, -2.5], [-1, -2.5]])


def test_every_way_to_give_a_batch():
    x, rows = random.normal(size=(3, 20, 6)), [[1, 2, 2], [], [5]]
    want = [ctc.loss(x[i, :length], rows[i]) for i, length in enumerate([20, 7, 12])]
    options = {"input_lengths": [20, 7, 12], "target_lengths": np.array([3, 0, 1], np.uint16)}
    assert_array_equal(ctc.loss(x, rows, mask=np.arange(20) < np.c_[[20, 7, 12]]), want)
    assert_array_equal(ctc.loss(np.asfortranarray(x), [1, 2, 2, 5], **options), want)
    assert_array_equal(
        ctc.loss(x[::-1].copy()[::-1], [[1, 2, 2], [-100] * 3, [5, 0, 0]], **options), want
    )


def test_the_trellis_agrees_with_the_posteriors():
    x, target = random.normal(size=(30, 5)), [1, 1, 4, 2]
    tables = ctc.trellis(x, target)
    assert_allclose(np.exp(tables.log_alpha + tables.log_beta).sum(1), np.exp(-ctc.loss(x, target)))
    assert_allclose(
        tables.posteriors @ np.eye(5)[tables.classes], ctc.posteriors(x, target), atol=1e-14
    )
    assert [label.get_text() for label in plot.trellis(tables, "-abcd").get_yticklabels()] == list(
        "aadb"
    )


def test_one_short_item_does_not_spoil_an_aligned_batch():
    x = random.normal(size=(3, 9, 4))
    first, short, last = ctc.align(x, [[1, 2], [1, 1, 1], [3]], input_lengths=[9, 4, 6])
    assert not short.feasible and not short.path.any()
    assert (first.score, last.score) == (
        ctc.align(x[0], [1, 2]).score,
        ctc.align(x[2, :6], [3]).score,
    )
    assert_allclose(first.frame_scores.sum(), first.score)


def test_confidence_from_the_posteriors_is_the_expected_probability():
    probabilities = np.array([[0.6, 0.4], [0.1, 0.9]])
    by_path = ctc.align(probabilities, [1], input="probs", use_posteriors=False)
    assert (by_path.confidence_from, by_path.spans.tolist()) == (
        "path",
        [(1, 2, pytest.approx(0.9))],
    )
    weighted = ctc.align(probabilities, [1], input="probs")
    assert weighted.confidence_from == "posteriors"
    assert_allclose(weighted.spans["confidence"], (0.4 * 0.4 + 0.9 * 0.9) / (0.4 + 0.9))


def plain_beam_search(probabilities, width):
    beam = {(): (1.0, 0.0)}
    for row in probabilities:
        following = {}
        for prefix, (blank, other) in beam.items():
            steps = [(prefix, (blank + other) * row[0], other * row[prefix[-1]] if prefix else 0)]
            steps += [
                ((*prefix, k), 0, (blank + other * (prefix[-1:] != (k,))) * row[k])
                for k in range(1, len(row))
            ]
            for key, *more in steps:
                following[key] = np.add(following.get(key, 0), more)
        beam = dict(sorted(following.items(), key=lambda item: -item[1].sum())[:width])
    return [(list(prefix), np.log(parts.sum())) for prefix, parts in beam.items()]


@pytest.mark.parametrize(("classes", "width", "sharpness"), [(4, 3, 1), (12, 8, 0.1), (40, 20, 1)])
def test_a_narrow_beam_equals_a_plain_search(classes, width, sharpness):
    batch = random.dirichlet(np.full(classes, sharpness), (3, 40))
    for probabilities, found in zip(
        batch,
        ctc.decode(batch, width, n_best=width, margin=np.inf, times=True, input="probs"),
        strict=True,
    ):
        want = plain_beam_search(probabilities, width)
        assert [(each.labels.tolist(), pytest.approx(each.score)) for each in found] == want
        assert all(len(each.spans) == len(each.labels) for each in found)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.zeros((2, 4, 3)), [[1], [2, 3]]), {}, "item 1, position 1"),
        ((np.zeros((4, 3)), [1.5]), {}, "whole numbers"),
        ((np.zeros((2, 4, 3)), [[1], [2]]), {"input_lengths": [4]}, "1 entries"),
        ((np.zeros((4, 3)), [1]), {"input": "softmax"}, "input must be one of"),
        ((np.zeros(4), [1]), {}, "frames x classes"),
    ],
)
def test_bad_arguments(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        ctc.loss(*arguments, **options)


def test_dropping_dominated_prefixes_finds_likelier_texts():
    """A search for two results keeps them, and so has less room."""
    batch = np.random.default_rng(0).normal(0, 2, (40, 120, 8))
    one, two = (
        np.mean([ctc.loss(x, ctc.decode(x, 8, n_best=n)[0].labels) for x in batch]) for n in (1, 2)
    )
    assert one < two - 0.1
