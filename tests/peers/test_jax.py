import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import tofro.jax

random = np.random.default_rng(0)
LOGITS = random.normal(size=(3, 4, 30, 6)).astype(np.float32)
# Padded frames on the left, in the middle and on the right.
REST = (
    (random.random((4, 30)) < 0.3).astype(np.float32),
    random.integers(0, 5, (4, 7)),
    1.0 * (np.arange(7) >= np.c_[[7, 3, 0, 5]]),
)


def transformed(loss):
    def weighted(logits):
        return (loss(logits, *REST, blank_id=5) * jnp.arange(1, 5)).sum()

    return jax.jit(jax.vmap(jax.value_and_grad(weighted)))


def assert_equals_optax(logits, tolerance):
    for got, want in zip(
        transformed(tofro.jax.ctc_loss)(logits), transformed(optax.ctc_loss)(logits), strict=True
    ):
        assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def test_equals_optax_under_jit_grad_and_vmap():
    assert_equals_optax(LOGITS, 1e-4)
    with jax.enable_x64():
        assert_equals_optax(LOGITS.astype(np.float64), 1e-10)


def test_another_backend_goes_through_the_cpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    with pytest.warns(UserWarning, match="no kernel for tpu"):
        assert_equals_optax(LOGITS, 1e-4)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_half_precision(dtype):
    narrow = jnp.asarray(LOGITS, dtype)
    (loss, gradient), want = (
        transformed(tofro.jax.ctc_loss)(each) for each in (narrow, narrow.astype(jnp.float32))
    )
    assert (loss.dtype, gradient.dtype) == (jnp.float32, dtype)
    assert_allclose(loss, want[0], rtol=1e-6)
    assert_allclose(gradient.astype(jnp.float32), want[1], rtol=0.01, atol=1e-4)


def test_posteriors_and_second_derivatives():
    assert_allclose(
        tofro.jax.ctc_posteriors(LOGITS[0], *REST, blank_id=5).sum(-1), 1 - REST[0], atol=1e-6
    )
    with pytest.raises(NotImplementedError, match="second derivative"):
        jax.hessian(lambda logits: tofro.jax.ctc_loss(logits, *REST, blank_id=5).sum())(LOGITS[0])


def test_each_device_takes_its_own_items_under_shard_map():
    script = """
import jax, numpy as np, tofro.jax
jax.config.update("jax_num_cpu_devices", 2)
x = np.random.default_rng(0).normal(size=(4, 9, 5)).astype(np.float32)
given = x, np.zeros((4, 9)), np.arange(8).reshape(4, 2) % 4 + 1, np.zeros((4, 2))
gradient = jax.grad(lambda *each: tofro.jax.ctc_loss(*each).sum())
items = jax.sharding.PartitionSpec("items")
sharded = jax.shard_map(gradient, mesh=jax.sharding.Mesh(jax.devices(), "items"), in_specs=items, out_specs=items)
np.testing.assert_array_equal(jax.jit(sharded)(*given), gradient(*given))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
