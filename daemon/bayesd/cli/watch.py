"""bayesd watch"""

import shutil
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from bayesd.cli.remote import address_of, fetch
from bayesd.errors import Unreachable
from bayesd.notation.addresses import Address
from bayesd.notation.text import aligned, counted, printable, spell_duration
from bayesd.notation.times import parse_instant

REFRESH_S = 1.0
PAGE = 500
HEADINGS = ("ASSET", "ALARM", "PROBABILITY", "SEVERITY", "STATE", "FOR", "SUMMARY")

# The alternate screen, with no cursor and no wrapping.
ENTER, LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
HOME, CLEAR_LINE, CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
BOLD, RED, YELLOW, PLAIN = "\x1b[1m", "\x1b[1;31m", "\x1b[33m", "\x1b[0m"


def run(options: Namespace) -> int:
    address = address_of(options.daemon)
    if options.once or not sys.stdout.isatty():
        print(*(line for _, line in _table(_whole_fleet(address, options.find))), sep="\n")
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(ENTER, end="")
    try:
        with suppress(KeyboardInterrupt):
            while True:
                _draw(address, options.find)
                time.sleep(REFRESH_S)
    finally:
        print(LEAVE, end="")
    return 0


def _whole_fleet(address: Address, find: str) -> Any:
    fleet = fetch(address, "/api/fleet", find=find, limit=PAGE)
    for offset in range(PAGE, fleet["matching"], PAGE):
        fleet["rows"] += fetch(address, "/api/fleet", find=find, limit=PAGE, offset=offset)["rows"]
    return fleet


def _draw(address: Address, find: str) -> None:
    height = shutil.get_terminal_size().lines
    try:
        lines = list(_table(fetch(address, "/api/fleet", find=find, limit=height)))[:height]
    except Unreachable as error:  # an old table would pass for the present
        lines = [(RED, printable(f"{error}; trying again"))]
    screen = "\n".join(f"{CLEAR_LINE}{style}{line}{PLAIN}" for style, line in lines)
    print(f"{HOME}{screen}{CLEAR_BELOW}", end="", flush=True)


def _table(fleet: Any) -> Iterator[tuple[str, str]]:
    """Each line with its style. An asset has a line for each alarm that is notable."""
    counts = (
        f"{counted(fleet['assets'], 'asset')}, {fleet['active']} in alarm, {fleet['attention']} for attention"
    )
    for key, text in (("no_data", "with no data"), ("conflicting", "with conflicting findings")):
        counts += f", {fleet[key]} {text}" if fleet[key] else ""
    yield BOLD, printable(f"{fleet['instance']}  {fleet['time'][:19]}Z  {counts}")
    yield RED, "" if fleet["connected"] else "Not receiving from the broker, so readings are ageing."
    styles, rows = [BOLD], list[tuple[str, ...]]([HEADINGS])
    for row in fleet["rows"]:
        for style, cells in _list_asset_lines(row, fleet["time"]):
            styles.append(style)
            rows.append((row["asset"], *cells))
    yield from zip(styles, aligned(rows, right={2, 5}), strict=True)


def _list_asset_lines(row: Any, now: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each line's style, and its cells after the asset's name."""
    alarms = [alarm for alarm in row["alarms"] if _is_notable(alarm)]
    for alarm in alarms:
        age = alarm["since"] and max(parse_instant(now) - parse_instant(alarm["since"]), 0)
        duration = "" if age is None else spell_duration(age // 60 * 60 or round(age))
        severity, summary = (
            alarm[key] if alarm["active"] or _is_pending(alarm) else "" for key in ("severity", "summary")
        )
        if alarm["sensors"]:
            summary += f": {_format_lost_sensors(alarm['sensors'])}"
        probability, state = format_alarm_probability(alarm) or "-", format_alarm_state(alarm)
        style = RED if alarm["attention"] else YELLOW if alarm["active"] else ""
        yield style, (alarm["alarm"], probability, severity, state, duration, summary)
    if row["conflict"]:
        yield YELLOW, ("", "", "", "conflict", "", format_conflict(row["conflict"], row["blocked_alarms"]))
    elif not row["has_data"]:
        yield YELLOW, ("", "", "", "no data", "", "")
    elif names := ", ".join(row["alarms_without_data"]):
        yield "", ("", "", "", "partial data", "", f"No data for {names}")
    elif not any(alarm["active"] or alarm["raise_at"] for alarm in alarms):
        yield "", ("", "", "", "ok", "", "")


def _is_notable(alarm: Any) -> bool:
    """One line for the asset covers all of its alarms that are blocked or have no data."""
    tags, probability = set(alarm["tags"]) - {"blocked", "no_data"}, alarm["effective_probability"]
    return bool(alarm["active"] or tags or (probability and probability >= alarm["raise_at"] / 2))


def _is_pending(alarm: Any) -> bool:
    return not (alarm["active"] or {"pending", "paused", "confirming"}.isdisjoint(alarm["tags"]))


def _format_lost_sensors(sensors: Any) -> str:
    names_by_reason: dict[str, list[str]] = {}
    for sensor in sensors:
        names_by_reason.setdefault(sensor["reason"], []).append(sensor["sensor"])
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())


def format_conflict(conflict: Mapping[str, str], blocked_alarms: Sequence[str]) -> str:
    findings = " with ".join(f"{node}={state}" for node, state in conflict.items())
    effect = f"{', '.join(blocked_alarms)}; other alarms work" if blocked_alarms else "no alarm"
    return f"The model rules out {findings}, which blocks {effect}"


def format_alarm_probability(alarm: Any) -> str:
    if (probability := alarm["effective_probability"]) is None:
        return ""
    return f"held at {probability:.1%}" if {"held", "degraded"} & set(alarm["tags"]) else f"{probability:.1%}"


def format_alarm_state(alarm: Any) -> str:
    words = [tag.replace("_", " ") for tag in alarm["tags"]]
    if alarm["active"]:
        words.insert(0, "ACTIVE" if alarm["attention"] else "active")
    elif words in ([], ["shelved"]):
        words.insert(0, "ok")
    return ", ".join(words)
