"""Weather alerts, read by the Common Alerting Protocol's names and rules."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from bayesd.config.specs import AlertsSpec, SensorSpec
from bayesd.core.intake.alert_keys import (
    CANCELLATION_WORDS,
    END_KEYS,
    START_KEYS,
    AlertKeys,
    is_cancelled_envelope,
)
from bayesd.core.intake.converter import Uses
from bayesd.core.intake.reader import Reader
from bayesd.errors import Rejected, Unreadable, UnusableValueError
from bayesd.notation.paths import ABSENT, holds
from bayesd.notation.times import parse_instant
from bayesd.notation.values import Reading, plainly

MOST_ALERTS = 2000

NOT_REAL = frozenset({"test", "exercise", "system", "draft"})
UNKNOWN_LEVEL = (-math.inf, None)  # the rank and the reading


class Alert(NamedTuple):
    id: str
    starts: float
    ends: float
    rank: float
    reading: Reading | None  # None if its level or its period is unknown


class Bulletin(NamedTuple):
    """What one message says. A list of alerts is complete, and a single one only speaks for itself."""

    alerts: list[Alert]
    mentioned: set[str]
    revoked: list[str]
    complete: bool
    faults: list[Rejected]
    predecessors: dict[int, list[str]]  # by the index of an alert of unknown level, the ids that it replaces


class AlertReader(Reader):
    def __init__(self, spec: SensorSpec, alerts: AlertsSpec) -> None:
        self._alerts = alerts
        self.quiet: Reading = alerts.levels[0] if alerts.levels else False
        super().__init__(spec, Uses({*alerts.levels}, numbers=True, texts=True))

    def read(self, document: Any) -> Any:
        """A Bulletin, None to withdraw the reading, or ABSENT to change nothing."""
        listed = None if type(document) is str else self._alerts.listed(document)
        if listed is None or listed is ABSENT:
            return listed
        entries = listed if isinstance(listed, list) else [listed]
        if len(entries) > MOST_ALERTS:
            raise Rejected("too_large", f"more than {MOST_ALERTS} alerts")
        if not isinstance(listed, dict | list):
            raise UnusableValueError(f"{listed!r:.60} is neither an alert nor a list of alerts")
        bulletin = Bulletin([], set(), [], isinstance(listed, list), [], {})
        is_cancelled = is_cancelled_envelope(document) and listed is not document
        cancelled_ids = set[str]()
        for entry in entries:
            if isinstance(entry, dict):
                self._add(entry, bulletin, is_cancelled, cancelled_ids)
            else:
                bulletin.faults.append(Unreadable(f"each alert must be a JSON object, got {entry!r:.60}"))
                bulletin.alerts.append(Alert("", -math.inf, math.inf, *UNKNOWN_LEVEL))
        # A list may have both an alert and its cancellation under one id.
        for index, alert in enumerate(bulletin.alerts):
            if alert.id and alert.id in cancelled_ids:
                bulletin.alerts[index] = alert._replace(ends=-math.inf)
        if "" in cancelled_ids and not bulletin.revoked:  # an all-clear that names no alert ends them all
            return bulletin._replace(complete=True)
        # A lone test, or an object that is no alert at all, says nothing of the weather.
        return (
            bulletin
            if bulletin.complete or bulletin.mentioned or bulletin.revoked or bulletin.faults
            else ABSENT
        )

    def _add(
        self, entry: dict[str, Any], bulletin: Bulletin, is_cancelled: bool, cancelled_ids: set[str]
    ) -> None:
        keys = AlertKeys(entry)
        if (words := keys.get_type_words()) & (NOT_REAL | {"ack", "error"}):
            return
        # With these aliases, `field = "severity"` also finds "Severity".
        entry = {key.lower(): value for key, value in entry.items()} | entry
        name, references, where = keys.get_id(), keys.get_references(), self.spec.extraction.where
        starts, ends, level = -math.inf, math.inf, None
        is_cancelled = is_cancelled or keys.is_cancellation()
        is_selected = True
        try:
            is_selected = not where or holds(where(entry))
            is_cancelled = is_cancelled or self._has_cancellation_level(entry)
            if is_selected and not is_cancelled:
                starts, ends = self._read_period(entry, keys)
                has_period = (starts, ends) != (-math.inf, math.inf)
                has_alert_keys = words & {"actual", "alert", "update"} or any(
                    keys.get_values(("severity", "headline"))
                )
                if not (bulletin.complete or has_period or has_alert_keys):
                    return
                level = self._level(entry)
        except Rejected as fault:
            # The other alerts still count, so this must not be an error that withdraws the reading.
            bulletin.faults.append(Unreadable(str(fault)))
        if name or is_selected:
            bulletin.mentioned.add(name)
        if is_cancelled:
            bulletin.revoked.extend(references)
            cancelled_ids.update([name] if name or is_selected else [])
            return
        replaced_ids = [other for other in references if other != name] if "update" in words else []
        bulletin.revoked.extend(replaced_ids)
        if is_selected:
            if level is None:
                # In a list, alerts with no id cannot be matched with earlier ones.
                own_id = [name] if name or not bulletin.complete else []
                bulletin.predecessors[len(bulletin.alerts)] = own_id + replaced_ids
            bulletin.alerts.append(Alert(name, starts, ends, *(level or UNKNOWN_LEVEL)))

    def _has_cancellation_level(self, entry: dict[str, Any]) -> bool:
        value = field(entry) if (field := self.spec.extraction.field) else None
        return isinstance(value, str) and plainly(value) in CANCELLATION_WORDS

    def _read_period(self, entry: dict[str, Any], keys: AlertKeys) -> tuple[float, float]:
        starts, ends = self._alerts.starts, self._alerts.ends
        start_values = [starts(entry)] if starts else keys.get_values(START_KEYS)
        end_values = [ends(entry)] if ends else keys.get_values(END_KEYS)
        return (
            min(self._time(value) or -math.inf for value in start_values),
            max(self._time(value) or math.inf for value in end_values),
        )

    def _time(self, given: Any) -> float | None:
        try:
            return None if given in (None, ABSENT, "") else parse_instant(given, self.spec.extraction.zone)
        except ValueError as error:
            raise Unreadable(f"an alert's start or end: {error}") from None

    def _level(self, entry: dict[str, Any]) -> tuple[float, Reading] | None:
        """The alert's rank and reading, or None if its level is "Unknown" or the like."""
        reading, levels = super().read(entry) if self.spec.extraction.field else True, self._alerts.levels
        if reading is ABSENT:
            raise Unreadable("field finds no level in an alert")
        if reading is None or reading == self.quiet == "unknown":
            return None
        if reading in levels:
            return levels.index(reading), reading
        if levels or isinstance(reading, str):
            raise Unreadable(f"{reading!r} is not among levels, which must list every one, lowest first")
        return reading, reading


def inherit_levels(bulletin: Bulletin, earlier: Sequence[Alert]) -> list[Alert]:
    """Return the bulletin's alerts, where each of unknown level has the highest level that it replaces."""
    alerts = list(bulletin.alerts)
    successors: dict[str, list[int]] = {}
    for index, replaced_ids in bulletin.predecessors.items():
        for replaced_id in replaced_ids:
            successors.setdefault(replaced_id, []).append(index)
    # Depth first from the highest rank, so a chain of updates resolves in any order, and each alert once.
    pending = sorted(
        (alert for alert in (*earlier, *alerts) if alert.reading is not None), key=lambda alert: alert.rank
    )
    while pending and successors:
        source = pending.pop()
        for index in successors.pop(source.id, ()):
            if alerts[index].reading is None:
                alerts[index] = alerts[index]._replace(rank=source.rank, reading=source.reading)
                pending.append(alerts[index])
    return alerts
