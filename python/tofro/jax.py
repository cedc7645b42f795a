"""The CTC loss for JAX, in place of optax.ctc_loss. It works under jit, grad and vmap."""

import functools
import importlib.util
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from tofro import _arrays, ctc

try:
    from tofro import _xla
except ImportError as error:
    raise ImportError(
        "tofro was built without jaxlib's headers: install jax, then reinstall tofro"
    ) from error

__all__ = ["ctc_loss", "ctc_posteriors"]

jax.ffi.register_ffi_target("tofro_ctc", _xla.ctc, platform="cpu")
_HAS_CUDA = importlib.util.find_spec("tofro._xla_cuda") is not None
if _HAS_CUDA:
    from tofro import _cuda, _xla_cuda

    jax.ffi.register_ffi_target("tofro_ctc_cuda", _xla_cuda.ctc, platform="CUDA")


def _on_host(goal: int, blank: int, *arrays: Any) -> list[Any]:
    logits, mask, labels, counts = map(np.asarray, arrays)
    options: ctc.Options = {"blank": blank, "mask": mask, "target_lengths": counts}
    loss, values = ctc._compute(ctc._prepare(logits, labels, **options), goal)
    loss = loss.astype(np.float64 if logits.dtype == np.float64 else np.float32)
    return [loss] if goal == _arrays.LOSS else [loss, values.astype(logits.dtype)]


def _call(target: str, results: list[Any], goal: int, blank: int, *arrays: jax.Array) -> list[Any]:
    call = jax.ffi.ffi_call(target, results, vmap_method="broadcast_all")
    loss, *rest = call(*arrays, blank=np.int64(blank), goal=np.int64(goal))
    # Under shard_map, this empty sum tells JAX that the loss differs between shards as the logits do.
    return [loss + arrays[0][:, :0].sum((1, 2), loss.dtype), *rest]


def _on_cuda(results: list[Any], goal: int, blank: int, *arrays: jax.Array) -> list[Any]:
    """XLA allocates the workspace, as one more result."""
    logits, _, labels, _ = arrays
    # Only the sizes count, and whether there is a mask.
    sizes = _arrays.Batch(
        0,
        _arrays.FLOAT32,
        _arrays.LOGITS,
        logits.shape,
        (0, 0, 0),
        blank,
        None,
        np.ones(1),
        None,
        labels.shape[-1],
        False,
        None,
    )
    workspace = jax.ShapeDtypeStruct((_cuda.workspace_bytes(sizes, goal),), jnp.uint8)
    return _call("tofro_ctc_cuda", [*results, workspace], goal, blank, *arrays)[:-1]


def _compute(goal: int, blank: int, logits: jax.Array, *rest: jax.Array) -> Any:
    results = [
        jax.ShapeDtypeStruct(logits.shape[:-2], jnp.promote_types(logits.dtype, jnp.float32))
    ]
    if goal != _arrays.LOSS:
        results.append(jax.ShapeDtypeStruct(logits.shape, logits.dtype))
    on_cpu = functools.partial(_call, "tofro_ctc", results, goal, blank)
    if jax.default_backend() == "cpu":
        return on_cpu(logits, *rest)
    if _HAS_CUDA and jax.default_backend() == "gpu":
        on_cuda = functools.partial(_on_cuda, results, goal, blank)
        return jax.lax.platform_dependent(logits, *rest, cpu=on_cpu, cuda=on_cuda)
    warnings.warn(
        f"tofro has no kernel for {jax.default_backend()}, so the CTC loss runs on the CPU",
        stacklevel=1,
    )
    return jax.pure_callback(
        functools.partial(_on_host, goal, blank), results, logits, *rest, vmap_method="sequential"
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_gradient(
    blank: int, logits: jax.Array, mask: jax.Array, labels: jax.Array, counts: jax.Array
) -> Any:
    return _compute(_arrays.GRADIENT, blank, logits, mask, labels, counts)


@_loss_and_gradient.defjvp
def _refuse_second_derivative(*_: Any) -> Any:
    raise NotImplementedError("tofro's CTC loss has no second derivative")


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss(
    blank: int, logits: jax.Array, mask: jax.Array, labels: jax.Array, counts: jax.Array
) -> Any:
    return _compute(_arrays.LOSS, blank, logits, mask, labels, counts)[0]


@_loss.defjvp
def _loss_jvp(
    blank: int, primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]
) -> tuple[jax.Array, jax.Array]:
    loss, gradient = _loss_and_gradient(blank, *primals)
    return loss, jnp.sum(
        gradient.astype(loss.dtype) * tangents[0].astype(loss.dtype), axis=(-2, -1)
    )


def _arguments(*given: ArrayLike) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    logits, logit_paddings, labels, label_paddings = map(jnp.asarray, given)
    if logits.ndim != 3 or logit_paddings.shape != logits.shape[:2]:
        raise ValueError(
            f"logits must be B x T x V and their paddings B x T, not {logits.shape} and {logit_paddings.shape}"
        )
    if labels.ndim != 2 or labels.shape != label_paddings.shape or len(labels) != len(logits):
        raise ValueError(
            f"labels and their paddings must be {len(logits)} x U, not {labels.shape} and {label_paddings.shape}"
        )
    if logits.dtype not in (jnp.float32, jnp.float64, jnp.float16, jnp.bfloat16):
        raise TypeError(f"logits must be float32, float64, float16 or bfloat16, not {logits.dtype}")
    if not jnp.issubdtype(labels.dtype, jnp.integer):
        raise TypeError(f"labels must be integers, not {labels.dtype}")
    labels = labels if labels.dtype == jnp.int64 else labels.astype(jnp.int32)
    return (
        logits,
        logit_paddings == 0,
        labels,
        jnp.sum(label_paddings == 0, axis=1, dtype=jnp.int32),
    )


def _blank(blank_id: int, logits: jax.Array) -> int:
    return blank_id + logits.shape[-1] if -logits.shape[-1] <= blank_id < 0 else blank_id


def ctc_loss(
    logits: ArrayLike,
    logit_paddings: ArrayLike,
    labels: ArrayLike,
    label_paddings: ArrayLike,
    blank_id: int = 0,
    log_epsilon: float = -1e5,
) -> jax.Array:
    """The loss of each item, with optax's arguments. `log_epsilon` is not needed, and is ignored.

    Padded frames may be anywhere; labels are padded on the right. An item that no path spells has
    loss inf and gradient 0.
    """
    arguments = _arguments(logits, logit_paddings, labels, label_paddings)
    loss: jax.Array = _loss(_blank(blank_id, arguments[0]), *arguments)
    return loss


def ctc_posteriors(
    logits: ArrayLike,
    logit_paddings: ArrayLike,
    labels: ArrayLike,
    label_paddings: ArrayLike,
    blank_id: int = 0,
) -> jax.Array:
    """The probability of each class in each frame, given the labels. No gradient flows through it."""
    own_logits, *rest = _arguments(logits, logit_paddings, labels, label_paddings)
    posteriors: jax.Array = _compute(
        _arrays.POSTERIORS, _blank(blank_id, own_logits), jax.lax.stop_gradient(own_logits), *rest
    )[1]
    return posteriors
