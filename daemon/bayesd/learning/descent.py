"""Minimising a smooth function by limited-memory BFGS."""

from collections import deque
from collections.abc import Callable

import numpy as np

from bayesd_engine import Floats

MEMORY, MOST_STEPS, MOST_HALVINGS = 8, 80, 20
SETTLED = 1e-4  # of the value, gained in a step


def minimise(objective: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """`objective` gives the value and its gradient. No step makes the value larger."""
    value, gradient = objective(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        step = -_over_curvature(gradient, history)
        for _ in range(MOST_HALVINGS):
            next_value, next_gradient = objective(point + step)
            if next_value <= value + 1e-4 * (gradient @ step):
                break
            step /= 2
        else:
            break
        if step @ (change := next_gradient - gradient) > 1e-12:
            history.append((step, change))
        gain, point, value, gradient = value - next_value, point + step, next_value, next_gradient
        if gain <= SETTLED * abs(value):
            break
    return point


def _over_curvature(gradient: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    """The gradient times the inverse Hessian, as the latest steps and their changes of gradient imply it."""
    if not history:
        return gradient / max(float(np.linalg.norm(gradient)), 1.0)
    direction, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    step, change = history[-1]
    direction *= step @ change / (change @ change)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - change @ direction / (step @ change)) * step
    return direction
