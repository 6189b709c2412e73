"""A design as the files of a site: its configuration, and a scenario made of real cases."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesd.config.specs import ASSET, BUILT_IN_ALARMS
from bayesd.learning.design import Design
from bayesd.learning.measurements import Column, Measurements
from bayesd.learning.records import identifier, unused_name
from bayesd.notation.values import fold, plain_meaning
from bayesd_engine import Floats

MODEL_NAME = "model.toml"
HEALTHY = (False, "normal", "none", "ok", "healthy", "good", "no fault", "no_fault", "nominal")


class Alarm(NamedTuple):
    name: str
    state: int
    raise_at: float
    clear_at: float


def healthy_states(fault: Column) -> list[str]:
    return [state for state in fault.categories if plain_meaning(fold(state)) in HEALTHY]


@dataclass(frozen=True)
class SiteFiles:
    design: Design
    data: Measurements
    topic: str
    healthy: Collection[str]  # the fault's states that get no alarm

    @property
    def columns(self) -> list[Column]:
        used = {name for binned in self.design.evidence for name in binned.feature.columns}
        return [column for column in self.data.columns if column.name in used]

    @property
    def alarms(self) -> list[Alarm]:
        """Each is raised halfway from its prior to certainty, and cleared halfway back."""
        fault, alarms = self.data.fault, list[Alarm]()
        priors = self.design.corrected.compile([], [fault.name]).start().marginal(fault.name).tolist()
        for index, (state, prior) in enumerate(zip(fault.categories, priors, strict=True)):
            if state not in self.healthy:
                name = identifier(
                    state if isinstance(plain_meaning(fold(state)), str) else f"{fault.name} {state}"
                )
                name = unused_name(name, [*BUILT_IN_ALARMS, *(alarm.name for alarm in alarms)])
                digits = 2 if prior < 0.9 else 6
                alarms.append(
                    Alarm(name, index, round((1 + prior) / 2, digits), round((1 + 3 * prior) / 4, digits))
                )
        return alarms

    def configuration(self) -> str:
        return "\n".join([*self._sensors(), *self._evidence(), *self._alarms()])

    def _sensors(self) -> Iterator[str]:
        yield "# Written by bayesd learn. The bins, the noise and the model's tables belong together."
        yield f"model = {_toml(MODEL_NAME)}\n"
        yield _section("mqtt", url="mqtt://127.0.0.1:1883")
        yield "# Put your own topics and fields here, and a max_age longer than the time between readings."
        for column in self.columns:
            field = (
                column.heading
                if re.fullmatch(r"[A-Za-z_]\w*", column.heading, re.ASCII)
                else _toml(column.heading)
            )
            yield _section("sensors", column.name, topic=self.topic, field=field, max_age="1h")

    def _evidence(self) -> Iterator[str]:
        taken = [column.name for column in self.columns]
        for binned in self.design.evidence:
            sensor = (feature := binned.feature).name
            if feature.above:
                taken.append(sensor := unused_name(f"log_{feature.name}", taken))
                yield _section("sensors", sensor, expr=feature.expr)
            rule = {"bins": binned.edges, "noise": binned.noise}
            yield _section("evidence", feature.name, sensor=sensor, **rule, corrected=True)

    def _alarms(self) -> Iterator[str]:
        fault = self.data.fault
        yield "# The report has the misses and false alarms for other thresholds."
        for alarm in self.alarms:
            state = fault.categories[alarm.state]
            yield _section(
                "alarms",
                alarm.name,
                when={fault.name: state},
                raise_at=alarm.raise_at,
                clear_at=alarm.clear_at,
                summary=f"{fault.heading} is probably {state}",
            )

    def scenario(self, probabilities: Floats, lines: list[int]) -> str:
        """`probabilities` are those of the site as written, for each case."""
        topic = re.sub(rf"\{{(?!{ASSET}\}})[^{{}}]*\}}|[+#]", "any", self.topic)
        parts, alarms = (
            ["# A middling case of each state, from the records that the site was learnt from.\n"],
            self.alarms,
        )
        heard = ~np.isnan([column.values for column in self.columns]).all(0)
        for state in range(len(self.data.fault.categories)):
            if len(rows := np.flatnonzero(heard & (self.data.truths == state))):
                row = rows[probabilities[rows, state].argsort()[len(rows) // 2]]
                asset, chances = f"line-{lines[row]}", probabilities[row]
                parts += [
                    _section("[send]", asset=asset, topic=topic, payload=self._payload(row)),
                    _section(
                        "[expect]",
                        at="1s",
                        asset=asset,
                        active=[alarm.name for alarm in alarms if chances[alarm.state] >= alarm.raise_at],
                        probability={alarm.name: round(float(chances[alarm.state]), 6) for alarm in alarms},
                        tolerance=1e-6,
                    ),
                ]
        return "\n".join(parts)

    def _payload(self, row: int) -> dict[str, object]:
        values = ((column, float(column.values[row])) for column in self.columns)
        return {c.heading: c.categories[int(v)] if c.categories else v for c, v in values if not np.isnan(v)}


def _section(part: str, name: str = "", **entries: object) -> str:
    """Without the entries that are () or 0."""
    lines = (f"{key} = {_toml(value)}\n" for key, value in entries.items() if value not in ((), 0))
    return f"[{part}{name and f'.{_key(name)}'}]\n{''.join(lines)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _toml(name)


def _toml(value: object) -> str:
    """JSON spells texts, numbers and lists as TOML does, but leaves DEL bare."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {_toml(each)}' for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
