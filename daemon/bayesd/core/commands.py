"""What an operator can ask of an asset's alarms, after ISA-18.2, and findings entered by hand."""

from collections.abc import Callable, Mapping
from typing import Annotated

from msgspec import Meta, Struct, field

from bayesd.config.specs import SENSOR_LOST
from bayesd.config.states import state_parser
from bayesd.core import inference
from bayesd.core.alarms import Alarm, BuiltInAlarm
from bayesd.core.assets import Asset, Entered
from bayesd.core.built_in_alarms import list_lost_sensors
from bayesd.core.events import EventLog
from bayesd.core.feedback import Case, case_of
from bayesd_engine import parse_duration, unknown

LONGEST_S = 90 * 86400  # of a shelf, and of a finding by hand
REMEMBERED_IDS = 5_000

Name = Annotated[str, Meta(max_length=256)]
State = Name | bool | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Command(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: Annotated[str, Meta(min_length=1, max_length=64)]
    command: Name
    asset: Name
    alarm: Name = ""
    node: Name = ""
    state: State = ""
    found: dict[Name, State] = {}
    lasts: Name = field(default="", name="for")
    by: Name = ""
    note: Annotated[str, Meta(max_length=500)] = ""


class Reply(Struct):
    id: str | None
    ok: bool
    message: str


class Refusal(Exception):
    """Nothing was changed."""


class Desk:
    def __init__(self, assets: Mapping[str, Asset], log: EventLog) -> None:
        self.seen: dict[str, bool] = {}  # by the latest commands' ids, whether each was carried out
        self.cases: list[Case] = []
        self._assets, self._log = assets, log

    def take(self, command: Command, now: float) -> Reply:
        if command.id in self.seen:
            outcome = "carried out" if (done := self.seen[command.id]) else "refused"
            return Reply(command.id, done, f"a command with this id came before, and was {outcome} then")
        self.seen[command.id] = False
        if len(self.seen) > REMEMBERED_IDS:
            del self.seen[next(iter(self.seen))]
        try:
            if (verb := command.command.lower()) not in _VERBS:
                raise Refusal(unknown("command", command.command, _VERBS))
            if not (asset := self._assets.get(command.asset)) or not asset.is_known():
                known = (name for name, each in self._assets.items() if each.is_known())
                raise Refusal(unknown("asset", command.asset, known))
            outcome = _VERBS[verb](_Order(command, asset, self._log, self.cases, now))
        except Refusal as refusal:
            return Reply(command.id, False, str(refusal))
        asset.wake(now)
        self.seen[command.id] = True
        return Reply(command.id, True, f"{asset.name}: {outcome}")


class _Order:
    """Each verb checks first, and then returns what it did."""

    def __init__(self, command: Command, asset: Asset, log: EventLog, cases: list[Case], now: float) -> None:
        self._command, self._asset, self._log, self._cases, self._now = command, asset, log, cases, now

    def ack(self) -> str:
        alarm = self._alarm()
        if not alarm.active or alarm.acknowledged:
            raise Refusal(f"{alarm.spec.name} is {'acknowledged already' if alarm.active else 'not active'}")
        alarm.acknowledged = True
        return self._announce(alarm, "acknowledged")

    def shelve(self) -> str:
        alarm, ends = self._alarm(), self._end()
        alarm.shelve(ends, self._asset.agenda.spelt(ends))
        return f"{self._announce(alarm, 'shelved')} until {alarm.shelved_until}"

    def unshelve(self) -> str:
        if not (alarm := self._alarm()).shelved_until:
            raise Refusal(f"{alarm.spec.name} is not shelved")
        alarm.shelve()
        return self._announce(alarm, "unshelved")

    def close(self) -> str:
        if not (alarm := self._alarm()).active:
            raise Refusal(f"{alarm.spec.name} is not active")
        if not (alarm.degraded or isinstance(alarm, BuiltInAlarm)):
            raise Refusal(
                f"{alarm.spec.name} is not degraded, so it cannot be closed; acknowledge or shelve it"
            )
        alarm.end()
        if alarm.spec.name == SENSOR_LOST:  # so that the loss of another sensor raises it again
            for sensor in list_lost_sensors(self._asset):
                sensor.lapsed, sensor.last_reading = False, None
        return self._announce(alarm, "closed")

    def enter(self) -> str:
        asset, command, number, ends = self._asset, self._command, self._number(), self._end()
        state = self._state(command.node, command.state)
        asset.make_room_for(number)
        if inference.supposing(asset, {number: state}) is None:
            raise Refusal(f"the model rules out {command.node} = {state} beside the current findings")
        asset.set_entered(number, Entered(state, self._now, ends, command.by or "operator", command.note))
        return f"{command.node} is {state} until {self._asset.agenda.spelt(ends)}"

    def withdraw(self) -> str:
        asset, number = self._asset, self._number()
        if number not in asset.entered:
            raise Refusal(f"no finding on {self._command.node} was entered by hand")
        asset.withdraw(number)
        return f"the finding on {self._command.node} is withdrawn"

    def inspected(self) -> str:
        if not (found := {node: self._state(node, state) for node, state in self._command.found.items()}):
            raise Refusal("say what was found, as a state for at least one node")
        self._cases.append(case := case_of(self._asset, found))
        case.by, case.note = self._command.by, self._command.note
        return f"recorded {', '.join(f'{node}={state}' for node, state in found.items())} with the findings"

    def _state(self, node: str, value: object) -> str:
        try:
            return state_parser(self._asset.kind.plan.network.node(node))(str(value))
        except ValueError as error:
            raise Refusal(str(error)) from None

    def _alarm(self) -> Alarm:
        alarms = {alarm.spec.name: alarm for alarm in self._asset.all_alarms()}
        if self._command.alarm not in alarms:
            raise Refusal(unknown("alarm", self._command.alarm, alarms))
        return alarms[self._command.alarm]

    def _number(self) -> int:
        try:
            return self._asset.kind.number_of(self._command.node)
        except ValueError as error:
            raise Refusal(str(error)) from None

    def _end(self) -> float:
        try:
            seconds = parse_duration(self._command.lasts)
        except ValueError as error:
            raise Refusal(f"for: {error}") from None
        if not 0 < seconds <= LONGEST_S:
            raise Refusal(f"for: it must last more than no time, and at most {LONGEST_S // 86400}d")
        self._asset.expires_at = min(self._asset.expires_at, self._now + seconds)
        return self._now + seconds

    def _announce(self, alarm: Alarm, event: str) -> str:
        record = self._log.changed(self._asset, alarm, event, self._now)
        record.by, record.note = self._command.by or None, self._command.note or None
        return f"{alarm.spec.name} is {event}"


_VERBS: dict[str, Callable[[_Order], str]] = {
    verb.__name__: verb
    for verb in (
        _Order.ack,
        _Order.shelve,
        _Order.unshelve,
        _Order.close,
        _Order.enter,
        _Order.withdraw,
        _Order.inspected,
    )
}
