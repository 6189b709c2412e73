"""One asset's evidence, and the questions that it answers."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy import asarray, empty, ndarray
from numpy.typing import ArrayLike

from bayesd_engine.errors import ImpossibleEvidence, QueryError
from bayesd_engine.inference.queries import NOTHING
from bayesd_engine.kernels.evidence import NO_FINDING, enrol, set_likelihood, set_state
from bayesd_engine.kernels.information import SHARED_BITS_SIGNATURE, shared_bits
from bayesd_engine.kernels.jit import direct
from bayesd_engine.kernels.layout import EVIDENCE_BYTES
from bayesd_engine.kernels.propagation import answer
from bayesd_engine.model.graph import as_names
from bayesd_engine.model.node import Floats
from bayesd_engine.planning.circuit import address

if TYPE_CHECKING:
    from bayesd_engine.inference.plan import Plan

IMPOSSIBLE = -math.inf
TIMELESS = "the model is not temporal: no node depends on the step before"
FLOAT64 = np.dtype(float)


class Explanation(NamedTuple):
    states: dict[str, str]
    probability: float  # given the evidence


class Effect(NamedTuple):
    """What one finding does. All are None if the other findings are impossible by themselves."""

    marginals_without: Floats | None
    log_probability: float | None  # of the finding given the others, with its likelihood scaled to peak at 1

    @property
    def probability(self) -> float | None:
        return None if self.log_probability is None else math.exp(self.log_probability)


class Belief:
    """Made by `Plan.start`. Changing evidence is nearly free; a query recomputes what that affected.

    `observe` and `marginals` cost little more than Python's own calls, so they make no spare ones.
    """

    __slots__ = ("_block", "_evidence", "_inputs", "_size", "plan")

    def __init__(self, plan: Plan, likelihoods: bytes) -> None:
        self.plan, self._inputs, self._size = plan, plan.inputs, plan.marginals_size
        shared = plan.circuit.shared_block
        private = len(shared) <= plan.cache_room
        # A workspace catches up with any evidence, so a copy of the shared one is a fine start.
        self._block = np.frombuffer(bytes(EVIDENCE_BYTES) + likelihoods + (shared if private else b"")).copy()
        self._evidence = address(self._block)
        own = self._evidence + EVIDENCE_BYTES + len(likelihoods)
        plan.cache_room -= private * len(shared)
        enrol(self._evidence, own if private else plan.circuit.shared_workspace, next(plan.serials))

    def __del__(self) -> None:
        self.plan.cache_room += self._block.nbytes - EVIDENCE_BYTES - 8 * self.plan.state_count

    def __reduce__(self) -> tuple[Any, ...]:
        return Belief, (self.plan, self._likelihoods().tobytes())

    def __deepcopy__(self, memo: object) -> Belief:
        return self.copy()

    def copy(self) -> Belief:
        """An independent belief with the same evidence."""
        return Belief(self.plan, self._likelihoods().tobytes())

    def observe(self, node: str, finding: str | ArrayLike) -> None:
        """Replace the node's finding with a state's name, or with a likelihood per state."""
        try:
            number, states = self._inputs[node]
            if type(finding) is not ndarray:
                if isinstance(finding, str):
                    return set_state(self._block, number, states[finding])
                if hasattr(finding, "mask") and np.ma.is_masked(finding):
                    raise ValueError
            likelihood: Floats = asarray(finding, FLOAT64)
            if likelihood.ndim == 1 and set_likelihood(self._block, number, likelihood):
                return None
        except KeyError, TypeError, ValueError, OverflowError:
            pass
        known = self.plan.observed_node(node)
        if isinstance(finding, str):
            known.index(finding)
        raise QueryError(
            f"{node}: a finding is a state's name, or a likelihood for each of the {len(known.states)} "
            f"states: finite, not negative and not all zero. Got {finding!r:.80}"
        )

    def retract(self, node: str) -> None:
        """Withdraw the node's finding, if it has one."""
        if node not in self._inputs:
            self.plan.observed_node(node)
        set_state(self._block, self._inputs[node][0], NO_FINDING)

    def findings(self) -> dict[str, Floats]:
        """The likelihood of each node that has a finding. All ones is the same as none."""
        flat, ends = self._likelihoods(), itertools.accumulate(len(s) for _, s in self._inputs.values())
        pairs = zip(self.plan.observed, itertools.pairwise([0, *ends]), strict=False)
        known = flat.tolist()
        return {name: flat[start:end] for name, (start, end) in pairs if set(known[start:end]) != {1}}

    def marginals(self) -> Floats:
        """Every target's marginal, joined in the order of the plan's targets."""
        out = empty(self._size)
        if answer(self._block, 0, out) == IMPOSSIBLE:
            raise ImpossibleEvidence
        return out

    def marginal(self, node: str) -> Floats:
        """The posterior over the states of any node. A target's is the quickest."""
        probe = self.plan.probes.get(node)
        return self._read(*probe) if probe else self.joint([node])

    def conditions(self) -> Floats:
        """The probability of each of the plan's conditions."""
        plan = self.plan
        return self._read(len(plan.targets) if plan.conditions else 0, len(plan.conditions))

    def log_evidence(self) -> float:
        """The natural log of the evidence's probability, the likelihoods' own scale included."""
        return self._log_step()

    def probability(self, states: Mapping[str, str]) -> float:
        """Of all these states at once."""
        query, allowed = self.plan.queries.holding(tuple(states.items()))
        return _share(query.read(self._evidence, allowed), self._log_step())

    def joint(self, nodes: Iterable[str]) -> Floats:
        """The posterior over a few nodes, with an axis for each."""
        return self.joints([nodes])[0]

    def joints(self, sets: Iterable[Iterable[str]]) -> list[Floats]:
        """Several such tables, from one pass."""
        scopes, nodes = tuple(map(as_names, sets)), self.plan.queries.graph.nodes
        query = self.plan.queries.get(joints=scopes)
        ends = [0, *itertools.accumulate(query.circuit.probe_sizes)]
        _possible(query.read(self._evidence, NOTHING, flat := empty(ends[-1])))
        shapes = ([len(nodes[name].states) for name in scope] for scope in scopes)
        return [flat[start:end].reshape(s) for s, start, end in zip(shapes, ends, ends[1:], strict=False)]

    def mpe(self) -> Explanation:
        """The likeliest state of every node at once."""
        return self.map(self.plan.network.nodes)

    def map(self, nodes: Iterable[str]) -> Explanation:
        """The likeliest states of these nodes at once, with all others summed out."""
        query = self.plan.queries.get(selected=as_names(nodes), maximise=True)
        log_evidence = self._log_step()
        score, states = query.maximise(self._evidence, query.anything)
        return Explanation(query.named(states), _share(score, log_evidence))

    def likeliest(self, count: int, nodes: Iterable[str] | None = None) -> list[Explanation]:
        """What `mpe` gives, or `map` for `nodes`, and the runners-up: fewer if fewer are possible."""
        names = as_names(self.plan.network.nodes if nodes is None else nodes)
        query, log_evidence = self.plan.queries.get(selected=names, maximise=True), self._log_step()
        found = itertools.islice(query.in_order(self._evidence), count)
        return [Explanation(query.named(states), _share(score, log_evidence)) for score, states in found]

    def effects(self) -> dict[str, Effect]:
        """Leave out each finding in turn. This works on impossible evidence too, and finds the culprits."""
        effects, log_evidence = {}, answer(self._block, 0, NOTHING)
        for node, likelihood in self.findings().items():
            try:
                self.retract(node)
                log_others = answer(self._block, 0, without := empty(self._size))
            finally:
                self.observe(node, likelihood)
            log_probability = min(log_evidence - log_others - math.log(likelihood.max()), 0.0)
            effects[node] = (
                Effect(without, log_probability) if log_others > IMPOSSIBLE else Effect(None, None)
            )
        return effects

    def information(self, target: str, nodes: Iterable[str] | None = None) -> dict[str, float]:
        """The bits that seeing each node's state is expected to give about the target, most first.

        By default, for the plan's observed nodes that have no finding.
        """
        names = self.plan.observed if nodes is None else as_names(nodes)
        skipped = {target, *self.findings()} if nodes is None else set()
        query = self.plan.queries.get(joints=tuple((name,) for name in names), selected=(target,))
        log_evidence, sizes = self._log_step(), query.circuit.probe_sizes
        joint = empty((len(query.anything), sum(sizes)))
        for state, row in enumerate(joint):
            row *= _share(query.read(self._evidence, query.allowing({target: state}), row), log_evidence)
        bits = zip(names, mutual_information(joint, sizes), strict=False)
        return dict(sorted((pair for pair in bits if pair[0] not in skipped), key=lambda pair: -pair[1]))

    @property
    def past(self) -> Floats | None:
        """What this step began with: `carried` of the one before, or None in the first. It can be set."""
        return None

    @past.setter
    def past(self, carried: Floats | None) -> None:
        if carried is not None:
            raise QueryError(TIMELESS)

    def carried(self) -> Floats:
        """The joint belief over the network's `linking` nodes, flat. It is all that later steps need."""
        raise QueryError(TIMELESS)

    def advance(self, steps: int = 1) -> None:
        """Close this step, and start the next with no evidence. Any further steps pass with none."""
        raise QueryError(TIMELESS)

    def forecast(self, states: Mapping[str, str], steps: int) -> float:
        """The probability that these states all hold now, or in any of the next steps."""
        raise QueryError(TIMELESS)

    def _log_step(self) -> float:
        return _possible(answer(self._block, 0, NOTHING))

    def _read(self, probe: int, size: int) -> Floats:
        out = empty(size)
        if answer(self._block, probe, out) == IMPOSSIBLE:
            raise ImpossibleEvidence
        return out

    def _likelihoods(self) -> Floats:
        return self._block[EVIDENCE_BYTES // 8 :][: self.plan.state_count].copy()


def _possible(log_probability: float) -> float:
    if log_probability == IMPOSSIBLE:
        raise ImpossibleEvidence
    return log_probability


def _share(log_part: float, log_whole: float) -> float:
    return math.exp(log_part - log_whole) if log_part < log_whole else 1.0


def mutual_information(joints: Floats, sizes: list[int]) -> list[float]:
    """In bits. `joints` is a row of tables that share their rows' variable, with `sizes` columns each."""
    if (joints := np.ascontiguousarray(joints, FLOAT64)).shape[1:] != (sum(sizes),) or min(
        sizes, default=0
    ) < 0:
        raise QueryError(f"expected a table of {sum(sizes)} columns")
    direct(shared_bits, SHARED_BITS_SIGNATURE)(joints, np.array(sizes, FLOAT64), out := empty(len(sizes)))
    bits: list[float] = out.tolist()
    return bits
