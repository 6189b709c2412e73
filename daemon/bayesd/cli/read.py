"""bayesd read"""

import os
import sys
import time
from argparse import Namespace
from datetime import UTC

from bayesd.config import load_site
from bayesd.core import Core, Moment, Trace
from bayesd.core.intake.explanation import explain
from bayesd.errors import InputError
from bayesd.notation.times import parse_instant
from bayesd.notation.topics import is_chosen


def run(options: Namespace) -> int:
    site, traces = load_site(options.config), list[Trace]()
    try:
        wall = time.time() if options.now is None else parse_instant(options.now, site.timezone or UTC)
    except ValueError as error:
        raise InputError(f"--now: {error}") from None
    payload = sys.stdin.buffer.read() if options.payload == "-" else os.fsencode(options.payload)
    core, moment = Core(site, epoch="read", tracer=traces.append), Moment(0.0, wall)
    core.advance(moment)
    traces.clear()
    core.receive([(os.fsencode(options.topic), payload, options.retained)], moment)

    matches = {match.reader.spec: match for match in core.router.matches(options.topic)}
    for kind in site.kinds:
        for sensor in kind.sensors:
            name = f"{kind.name}.{sensor.name}" if kind.name else sensor.name
            if match := matches.get(sensor):
                print(name + "".join(f"  {capture}={value}" for capture, value in match.captures.items()))
                for line in explain(core.router.reader_for(match), payload, not options.retained, wall):
                    print(f"    {line}")
            elif sensor.topic and not is_chosen(sensor.topic.match(options.topic) or {}, site.fleet.only):
                print(f"{name}\n    its topic, but outside fleet.only")
            elif sensor.topic and not sensor.hidden:
                print(f"{name}\n    not its topic, which is {sensor.topic.text}")

    print()
    for notice in core.take_notices():
        print(f"The daemon {notice.text}." if notice.text.startswith("ignored") else f"{notice.text}.")
    for trace in traces[:10]:
        readings = ", ".join(
            f"{name} = {value}" for name, value in trace.readings.items() if value is not None
        )
        findings = ", ".join(f"{node} = {state}" for node, state in trace.findings.items() if state)
        print(f"{trace.asset}: readings: {readings or 'none'}; findings: {findings or 'none'}")
    return 0
