"""A belief that carries the steps before it, as the joint belief over the nodes that link them."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesd_engine.errors import OverBudget, QueryError
from bayesd_engine.inference.belief import Belief
from bayesd_engine.kernels.evidence import set_likelihood
from bayesd_engine.model.node import Floats
from bayesd_engine.temporal.powers import Powers
from bayesd_engine.temporal.unfolding import PAST, PRESENT, STARTED

if TYPE_CHECKING:
    from bayesd_engine.inference.plan import Plan

# A state that is possible is carried with at least this, so that no run of evidence makes it impossible.
LEAST_CARRIED = 1e-250
MOST_MATRIX_STATES = 512
MOST_FORECASTS_KEPT = 8
FEW_STEPS = 4  # are quicker one by one than by a matrix

# Each undoes the flat prior of its node.
_FIRST_STEP, _LATER_STEP = np.array([2.0, 0.0]), np.array([0.0, 2.0])


class Filter(Belief):
    __slots__ = ("_closed", "_past")

    def __init__(
        self, plan: Plan, likelihoods: bytes, past: Floats | None = None, closed: float = 0.0
    ) -> None:
        super().__init__(plan, likelihoods)
        self.past, self._closed = past, closed

    def __reduce__(self) -> tuple[Any, ...]:
        return Filter, (self.plan, self._likelihoods().tobytes(), self._past, self._closed)

    def copy(self) -> Filter:
        return Filter(*self.__reduce__()[1])

    @property
    def past(self) -> Floats | None:
        return None if self._past is None else self._past.copy()

    @past.setter
    def past(self, carried: Floats | None) -> None:
        number, states = self._inputs[PAST]
        past = None if carried is None else np.array(carried, float).reshape(-1)
        scaled = np.ones(len(states)) if past is None else len(states) * past
        if not set_likelihood(self._block, number, scaled):
            raise QueryError(
                f"expected a probability for each of the {len(states)} states that link the steps"
            )
        set_likelihood(self._block, self._inputs[STARTED][0], _FIRST_STEP if past is None else _LATER_STEP)
        self._past = past

    def log_evidence(self) -> float:
        return self._closed + super().log_evidence()

    def carried(self) -> Floats:
        present = self.joint([PRESENT])
        return np.where(present > 0, np.maximum(present, LEAST_CARRIED), 0.0)

    def advance(self, steps: int = 1) -> None:
        if steps < 1:
            raise QueryError(f"expected at least one step, not {steps}")
        self._closed, self.past = self.log_evidence(), self.carried()
        for node in self.plan.observed:
            self.retract(node)
        if steps > 1:
            self.past = self.plan.chain.after(self.past, steps - 1)

    def forecast(self, states: Mapping[str, str], steps: int) -> float:
        nodes, table = self.plan.chain.within(states, steps)
        return min(float((self.joint(nodes) * table).sum()), 1.0)


class Chain:
    """How the linking nodes move when nothing is observed."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._size = plan, len(plan.inputs[PAST][1])
        self._avoiding: dict[tuple[tuple[str, str], ...], Powers] = {}

    def after(self, past: Floats | None, steps: int) -> Floats | None:
        if past is not None and steps > FEW_STEPS and self._size <= MOST_MATRIX_STATES:
            return self._free.forward(steps, past)
        scratch = self._plan.start()
        for step in range(steps):
            scratch.past, before = past, past
            past = scratch.carried()
            if before is None:
                return self.after(past, steps - step - 1)
            if np.allclose(past, before, rtol=1e-15, atol=0):
                break
        return past

    def within(self, states: Mapping[str, str], steps: int) -> tuple[list[str], Floats]:
        """Some nodes, and for each of their states the chance that `states` hold now or in the next steps."""
        network = self._plan.network
        if steps < 0:
            raise QueryError(f"expected 0 steps or more, not {steps}")
        nodes, holding = self._scope(states)
        if (key := tuple(states.items())) not in self._avoiding:
            if len(self._avoiding) == MOST_FORECASTS_KEPT:
                del self._avoiding[next(iter(self._avoiding))]
            self._avoiding[key] = Powers(self._matrix(states), keeps_mass=False)
        never = self._avoiding[key].backward(steps, np.ones(self._size))
        shape = [len(network.nodes[name].states) for name in nodes]
        table = np.repeat(1 - never.clip(0, 1), math.prod(shape) // self._size).reshape(shape)
        table[holding] = 1.0
        return nodes, table

    @cached_property
    def _free(self) -> Powers:
        return Powers(self._matrix(None), keeps_mass=True)

    def _scope(self, states: Mapping[str, str]) -> tuple[list[str], tuple[int | slice, ...]]:
        """The linking nodes and then these, and where in a table over them the states hold."""
        network = self._plan.network
        indexes = {name: network.node(name).index(state) for name, state in states.items()}
        nodes = list(dict.fromkeys([*network.linking, *states]))
        return nodes, tuple(indexes.get(name, slice(None)) for name in nodes)

    def _matrix(self, avoided: Mapping[str, str] | None) -> Floats:
        """From each joint state to the next, by ways in which the avoided states do not all hold."""
        if self._size > MOST_MATRIX_STATES:
            raise OverBudget(8 * self._size**2, 8 * MOST_MATRIX_STATES**2)
        (nodes, holding), scratch, rows = self._scope(avoided or {}), self._plan.start(), []
        for start in np.eye(self._size):
            scratch.past = start
            joint = scratch.joint(nodes)
            if avoided is not None:
                joint[holding] = 0.0
            rows.append(joint.reshape(self._size, -1).sum(axis=1))
        return np.array(rows)
