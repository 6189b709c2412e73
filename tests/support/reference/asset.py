"""One asset: applies inputs to the sample log, and evaluates alarms whenever anything can change."""

import math

from support.reference.alarms import ProbabilityAlarm
from support.reference.built_in_alarms import evaluate_conditions, list_timeouts
from support.reference.findings import compute_exact_findings
from support.reference.inputs import Availability, Outage, Publish
from support.reference.readings import SampleLog


class ReferenceAsset:
    def __init__(self, config, evaluates_alarms=False, awaits_backlog=False):
        """With `awaits_backlog`, transitions in an outage wait for its end, as they do in the daemon."""
        self.log = SampleLog(config)
        self.now = 0
        self.transitions = []  # (time, alarm, event)
        self.ambiguous_from = math.inf
        self._config, self._evaluates_alarms = config, evaluates_alarms
        self._alarms = [ProbabilityAlarm(config, spec) for spec in config.alarms]
        self._active_built_in_alarms = set()
        self._awaits_backlog, self._due_times = awaits_backlog, {}

    def apply(self, item):
        if isinstance(item, Outage):
            self._advance(item.start)
            self._evaluate()
            for message in item.backlog:
                self._advance(message.time, is_connected=False)
                self.log.add_message(message, item.start)
                self._evaluate(is_connected=False)
            self._advance(item.time, is_connected=False)
            self.log.outages.append((item.start, item.time))
        else:
            self._advance(item.time)
        if isinstance(item, Publish):
            self.log.add_message(item)
        elif isinstance(item, Availability):
            self.log.set_availability(item.time, item.is_online)
        self._evaluate()

    def _compute_findings(self):
        findings = {}
        for evidence in self._config.evidence:
            findings[evidence.node], *others = compute_exact_findings(self.log, evidence, self.now)
            if others:
                self.ambiguous_from = min(self.ambiguous_from, self.now)
        return findings

    def _list_timers(self):
        offsets = {0, *(each.window for each in self._config.evidence)}
        offsets.update(
            edge for each in self._config.evidence if each.statistic == "duration" for edge in each.edges
        )
        yield from (time + offset for time in self.log.list_change_times() for offset in offsets)
        yield from (alarm.due_time for alarm in self._alarms)
        yield from list_timeouts(self.log, self.now)

    def _advance(self, end, is_connected=True):
        while self._evaluates_alarms:
            self.now = min((time for time in self._list_timers() if time > self.now), default=end)
            if self.now >= end:
                break
            self._evaluate(is_connected)
        self.now = end

    def _evaluate(self, is_connected=True):
        if not self._evaluates_alarms or self.log.created_at is None:
            return
        findings = self._compute_findings()
        is_allowed = is_connected or not self._awaits_backlog
        for alarm in self._alarms:
            for time, event in alarm.evaluate(findings, self.now, is_allowed):
                self.transitions.append((time, alarm.name, event))
        active = self._active_built_in_alarms
        conditions = evaluate_conditions(self._config, self.log, findings, active, self.now, is_connected)
        for name, holds in conditions.items():
            if holds == (name in active):
                self._due_times.pop(name, None)
                continue
            self._due_times.setdefault(name, self.now)
            if is_allowed:
                active ^= {name}
                self.transitions.append((self._due_times.pop(name), name, "raised" if holds else "cleared"))
