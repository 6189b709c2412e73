"""bayesd explain"""

import json
from argparse import Namespace
from collections.abc import Iterator

import msgspec

from bayesd import narration
from bayesd.cli.remote import address_of, fetch
from bayesd.cli.watch import format_alarm_probability, format_alarm_state, format_conflict
from bayesd.core.views.schema import Detail, SensorView
from bayesd.notation.text import aligned, printable, spell_duration


def run(options: Namespace) -> int:
    answer = fetch(address_of(options.daemon), "/api/asset", asset=options.asset)
    print(
        json.dumps(answer)
        if options.json
        else "\n".join(map(printable, _lines(msgspec.convert(answer, Detail))))
    )
    return 0


def _lines(detail: Detail) -> Iterator[str]:
    yield f"{detail.asset} at {detail.time}, on model {detail.model}"
    row = detail.row
    if not row.has_data:
        yield "No data: it has no current reading that an alarm can use."
    if row.conflict:
        yield f"{format_conflict(row.conflict, row.blocked_alarms)}."
    for alarm in row.alarms:
        probability = format_alarm_probability(fields := msgspec.structs.asdict(alarm))
        shelf = f" until {alarm.shelved_until}" if alarm.shelved_until else ""
        yield f"{alarm.alarm}{probability and ', '}{probability}: {format_alarm_state(fields)}{shelf}"
        yield from (
            f"    {line}" for line in narration.format_reasons(alarm, detail.reasons.get(alarm.alarm))
        )
    yield ""
    yield from aligned(
        [("SENSOR", "READING", "AGE", "STATE"), *map(_format_sensor, detail.sensors)], right={2}
    )
    for entered in detail.entered:
        finding = f"{entered.node} is {entered.state} until {entered.until}"
        yield f"{finding}, says {entered.by}{entered.note and ': '}{entered.note}"


def _format_sensor(sensor: SensorView) -> tuple[str, str, str, str]:
    reading = json.dumps(sensor.reading)
    if sensor.reading is None:
        reading = "none" if sensor.last_reading is None else f"none, was {json.dumps(sensor.last_reading)}"
    age = "-" if sensor.age_s is None else spell_duration(round(sensor.age_s))
    state = sensor.status.replace("_", " ")
    return sensor.sensor, reading, age, f"{state}: {sensor.reason}" if sensor.reason else state
