"""Run by check_packages in an environment that has nothing of the checkout."""

import importlib.util
import sys

import numpy as np

import tofro

assert "site-packages" in tofro.__file__
assert not {"torch", "jax", "matplotlib", "dask"} & set(sys.modules)
assert abs(tofro.ctc.loss(np.zeros((3, 3)), [1]) - 1.504077) < 1e-6
model = tofro.HMM.categorical([0.5, 0.5], np.eye(2), [[0.25, 0.75], [0.1, 0.9]])
assert np.allclose(model.posteriors([0]), [[5 / 7, 2 / 7]])

if importlib.util.find_spec("jax"):
    import jax

    import tofro.jax

    rest = np.zeros((1, 3)), np.array([[1]]), np.zeros((1, 1))
    step = jax.jit(jax.value_and_grad(lambda logits: tofro.jax.ctc_loss(logits, *rest).sum()))
    loss, gradient = step(np.zeros((1, 3, 3), np.float32))
    assert abs(loss - 1.504077) < 1e-6 and abs(gradient[0, 1, 1] + 1 / 3) < 1e-6
    print("with JAX", jax.__version__)
