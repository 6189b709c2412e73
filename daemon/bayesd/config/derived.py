"""The sensors that are computed from others: `expr`, `baseline` and `surprise`."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bayesd.config.extraction import read_conversion
from bayesd.config.section import Fault, Section, from_text, name_of, one_of, positive, positive_duration
from bayesd.config.specs import BaselineSpec, SensorSpec
from bayesd.normal.predictor import Predictor, Surprise
from bayesd.normal.weights import read_weights
from bayesd.notation.expressions import Expression
from bayesd.notation.text import printable
from bayesd_engine import unknown

DERIVING_KEYS = ("expr", "baseline", "surprise")
COMPARISONS = ("deviations", "difference", "ratio")


def read_derived(declared: Collection[str], name: str, section: Section) -> SensorSpec:
    expression = from_text(partial(Expression, sensors=declared))
    if "baseline" in section:
        section.allow("baseline", "warm_up", "compare", "least_spread", "relearn_on", "valid")
        baseline = BaselineSpec(
            of=section.need("baseline", expression),
            warm_up=section.need("warm_up", positive_duration),
            compare=section.get("compare", one_of("comparison", COMPARISONS), COMPARISONS[0]),
            least_spread=section.get("least_spread", positive, 0.0),
            relearn_on=section.get("relearn_on", name_of("sensor", declared), None),
        )
        conversion = read_conversion(section)
        return SensorSpec(name, None, conversion=conversion, baseline=baseline, settings=section.entries)
    if "surprise" in section:
        section.allow("surprise", "columns", "valid")
    elif strays := [key for key in section.entries if key not in ("expr", "valid")]:
        raise section.fault(f"expr reads other sensors, so only valid can go with it, not {strays[0]}")
    return SensorSpec(
        name,
        None,
        expr=_surprise(declared, section) if "surprise" in section else section.need("expr", expression),
        conversion=read_conversion(section),
        settings=section.entries,
    )


def _surprise(declared: Collection[str], section: Section) -> Surprise:
    if not isinstance(predictor := section.entries["surprise"], Predictor):
        raise Fault  # `open_predictors` has said why
    columns = section.section("columns")
    columns.allow(*predictor.names)
    inputs = [columns.get(column, name_of("sensor", declared), column) for column in predictor.names]
    if stray := next((name for name in inputs if name not in declared), None):
        remedy = f'if that column goes by another name here, add columns = {{ {stray} = "NAME" }}'
        raise section.fault(printable(f"{unknown('sensor', stray, declared)} ({remedy})"), "surprise")
    if len({*inputs}) < len(inputs):
        raise section.fault("each column needs a sensor of its own", "columns")
    return Surprise(predictor, inputs)


def open_predictors(root: Section, locate_file: Callable[[str], Path]) -> None:
    """Put each `surprise` file's network in place of its name.

    It is then read once for all overrides, and its weights count in signatures and in the fingerprint.
    """
    opened = from_text(lambda name: Predictor(read_weights(locate_file(name))))
    for prefix, kind in [
        ("", root.entries),
        *((f"kinds.{n}.", k) for n, k in _tables(root.entries, "kinds")),
    ]:
        for name, entries in _tables(kind, "sensors"):
            if "surprise" in entries:
                with (section := Section(entries, f"{prefix}sensors.{name}", root.faults)).reading():
                    entries["surprise"] = section.need("surprise", opened)


def _tables(entries: dict[str, Any], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Whatever is not a table gets its fault when its section is read."""
    if isinstance(named := entries.get(key), dict):
        yield from ((name, table) for name, table in named.items() if isinstance(table, dict))
