"""The share of the other assets with the same label whose sensor is true."""

import math

from bayesd.config.specs import EvidenceSpec, NeighboursSpec
from bayesd.core.findings.evidence import Alternatives, Evidence, truth_of
from bayesd.core.findings.finders import Finder, Finding
from bayesd.core.sensors.history import History
from bayesd.core.sensors.sensor import Sensor
from bayesd.notation.values import Reading

Vote = bool | None  # what an asset counts as to the others; None if it does not count


class Neighbourhood:
    """The share that an asset sees depends only on its own vote, so three findings serve them all."""

    def __init__(self, spec: NeighboursSpec, finder: Finder) -> None:
        self._fewest, self._finder = spec.fewest, finder
        self._members: dict[Vote, dict[Neighbour, None]] = {True: {}, False: {}, None: {}}
        self._findings: dict[Vote, Finding | None] = dict.fromkeys(self._members)

    def place(self, member: Neighbour, vote: Vote) -> None:
        """Add a member, or change its vote. Others are touched only if their finding changes."""
        self._members[member.vote].pop(member, None)
        self._members[vote][member] = None
        member.vote = vote
        self._recount(by_absence=vote is None)
        member.see(self._findings[vote], by_absence=False)

    def remove(self, member: Neighbour) -> None:
        del self._members[member.vote][member]
        self._recount(by_absence=True)

    def _recount(self, by_absence: bool) -> None:
        for vote, members in self._members.items():
            true = len(self._members[True]) - (vote is True)
            known = true + len(self._members[False]) - (vote is False)
            finding = self._finder.find(true / known, None) if known >= self._fewest else None
            if finding != self._findings[vote]:
                self._findings[vote] = finding
                for member in members:
                    member.see(finding, by_absence)


class Neighbour(Evidence):
    """An asset's place in its neighbourhood: its vote, and the finding that the others give it."""

    __slots__ = ("lost", "neighbourhood", "rules", "true_since", "true_until", "truth", "vote")

    def __init__(
        self, spec: EvidenceSpec, rules: NeighboursSpec, finder: Finder, number: int, sensor: Sensor
    ) -> None:
        super().__init__(spec, finder, number, sensor)
        self.rules = rules
        self.neighbourhood: Neighbourhood | None = None
        self.vote: Vote = None
        self.truth: bool | None = None  # of its last reading, whether or not that is still current
        self.true_since = self.true_until = -math.inf
        self.lost: Finding | None = None  # the finding before neighbours that dropped out changed it

    def join(self, neighbourhood: Neighbourhood) -> None:
        if neighbourhood is not self.neighbourhood:
            if self.neighbourhood:
                self.neighbourhood.remove(self)
            self.neighbourhood = neighbourhood
            neighbourhood.place(self, self.vote)
            self.lost = None

    def detach(self) -> None:
        self.neighbourhood = None

    def add(self, reading: Reading, dated: float, now: float) -> None:
        truth = bool(truth_of(reading))
        if truth:
            # While it still counts as true, a flicker is part of the same outage.
            self.true_since = self.true_since if self.truth or self.vote else dated
            self.true_until = math.inf
        elif self.truth:
            # Power returns feeder by feeder, and the last one is not at fault. A blip earns less patience.
            self.true_until = dated + min(self.rules.linger, dated - self.true_since)
        if truth != self.truth and self.lost:
            self.lost = None
            self.announce(self.finding)
        self.truth = truth
        self.wake(now)

    def lose(self, heard_at: float, at: float, now: float) -> None:
        if self.truth:  # its battery may just have died
            self.true_until = at + self.rules.hold
        self.wake(now)

    def replay_history(self, history: History, start: float, now: float) -> None:
        """Votes describe the present, so the changed entries are applied in order, with no rollback."""
        had_reading = history.get_entry_at(math.nextafter(start, -math.inf)).value is not None
        for entry in history.list_entries(start):
            if entry.value is not None:
                self.add(entry.value, entry.time, now)
            elif had_reading:
                self.lose(entry.heard_at, entry.time, now)
            had_reading = entry.value is not None

    def wake(self, now: float) -> None:
        vote = True if now < self.true_until else None if self.sensor.reading is None else False
        if vote:
            self.sensor.agenda.wake_by(self, self.true_until)
        if self.neighbourhood and vote is not self.vote:
            self.neighbourhood.place(self, vote)
        self.vote = vote

    def see(self, finding: Finding | None, by_absence: bool) -> None:
        if finding != self.finding:
            self.lost = self.lost or self.finding if by_absence or not finding else None
            self.announce(finding)

    def doubt(self, now: float) -> Alternatives:
        """Their going must not raise what their last word did not, while the asset's own state lasts."""
        return Alternatives([self.lost] if self.lost else ())
