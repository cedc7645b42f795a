"""Following a fit."""

import sys
from collections import deque


class ConvergenceMonitor:
    """Keeps the log-likelihood of each iteration, and says when they have stopped rising."""

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def __repr__(self) -> str:
        settings = f"iter={self.iter}, n_iter={self.n_iter}, tol={self.tol}, verbose={self.verbose}"
        return f"{type(self).__name__}(history={list(self.history)}, {settings})"

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    def report(self, log_prob: float) -> None:
        """Notes an iteration. If verbose, prints its number, log-likelihood and gain to stderr."""
        gain = log_prob - self.history[-1] if self.history else float("nan")
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(f"{self.iter:10d} {log_prob:16.8f} {gain:+16.8f}", file=sys.stderr)

    @property
    def converged(self) -> bool:
        """Whether the last iteration gained less than `tol`. Reaching `n_iter` is not converging."""
        return len(self.history) >= 2 and self.history[-1] - self.history[-2] < self.tol
