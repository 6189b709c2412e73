"""The state machines of alarms. The caller evaluates them at every time at which anything can change."""

import math

from support.reference.inference import compute_probability


class ProbabilityAlarm:
    def __init__(self, config, spec):
        self.name = spec.name
        self.due_time = math.inf  # of the running delay
        self._config, self._spec = config, spec
        self._is_active = self._is_degraded = False
        self._paused_at = None
        self._findings, self._held_findings = {}, {}

    def evaluate(self, findings, now, is_allowed=True):
        """Return the (time, event) of each transition. Without `is_allowed`, they are deferred."""
        if self._paused_at is not None and now - self._paused_at > self._spec.raise_after:
            self._reset()
        self._hold_lost_findings(findings)
        current = self._compute_probability(findings)
        if current is None:
            self.due_time, self._paused_at = math.inf, None
            return []
        with_held = self._compute_probability(findings | self._held_findings)
        with_held = current if with_held is None else with_held
        if self._is_active:
            return self._evaluate_active(current, with_held, now, is_allowed)
        return self._evaluate_inactive(current, with_held, now, is_allowed)

    def _evaluate_inactive(self, current, with_held, now, is_allowed):
        spec = self._spec
        if current >= spec.raise_at:
            if self._paused_at is not None:
                self.due_time, self._paused_at = self.due_time + now - self._paused_at, None
            self.due_time = min(self.due_time, now + spec.raise_after)
            if now >= self.due_time and is_allowed:
                time, self._is_active = self.due_time, True
                self._reset()
                return [(time, "raised")]
        elif with_held < spec.raise_at or self.due_time == math.inf:
            self._reset()
        elif self._paused_at is None:
            self._paused_at = now
        return []

    def _evaluate_active(self, current, with_held, now, is_allowed):
        spec = self._spec
        if max(current, with_held) < spec.clear_at:
            self.due_time = min(self.due_time, now + spec.clear_after)
            if now < self.due_time or not is_allowed:
                return []
            time, self._is_active, self._is_degraded = self.due_time, False, False
            self._reset()
            return [(time, "cleared")]
        self.due_time = math.inf
        if not is_allowed:
            return []
        was_degraded, self._is_degraded = self._is_degraded, current < spec.clear_at
        if was_degraded == self._is_degraded:
            return []
        return [(now, "degraded" if self._is_degraded else "restored")]

    def _hold_lost_findings(self, findings):
        """The children of a root are independent given it, so each weighs the same in any context."""
        prior = self._compute_probability({})
        is_holding = self._is_active or self.due_time < math.inf
        for node, state in findings.items():
            previous = self._findings.get(node)
            if state is not None:
                self._held_findings.pop(node, None)
            elif is_holding and self._compute_probability({node: previous}) > prior:
                self._held_findings[node] = previous
        self._findings = findings

    def _compute_probability(self, findings):
        return compute_probability(self._config, self._spec.node, findings)

    def _reset(self):
        self.due_time, self._paused_at, self._held_findings = math.inf, None, {}
