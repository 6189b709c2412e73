"""The [outputs] section."""

from collections.abc import Callable, Iterable

from bayesd.config.endpoints import parse_prefix
from bayesd.config.section import Parser, Section, duration, from_text
from bayesd.config.specs import Kind, OutputsSpec
from bayesd.notation.topics import topic_level
from bayesd.notation.values import TRUTHS, fold


def read_outputs(outputs: Section) -> OutputsSpec:
    outputs.allow("beliefs_every", "home_assistant", "thin_edge")
    return OutputsSpec(
        beliefs_every=outputs.get("beliefs_every", _period, None),
        home_assistant=outputs.get("home_assistant", _root("homeassistant", parse_prefix), None),
        thin_edge=outputs.get("thin_edge", _root("te", lambda root: parse_prefix(topic_level(root))), None),
    )


def check_for_loops(outputs: Section, prefix: str, kinds: Iterable[Kind]) -> None:
    """A hub that published where it reads would take its own beliefs for evidence."""
    branch = f"{prefix}/beliefs/"
    for sensor in (sensor for kind in kinds for sensor in kind.sensors if "beliefs_every" in outputs):
        if sensor.topic and "/".join(sensor.topic.filter) in (f"{branch}+", f"{branch}#"):
            raise outputs.fault(
                f'the sensor "{sensor.name}" would read these beliefs back from {sensor.topic.text}; '
                "give this daemon another [mqtt] prefix",
                "beliefs_every",
            )


def _root(usual: str, parse: Callable[[str], str]) -> Parser[str | None]:
    def read(value: object) -> str | None:
        if isinstance(value, bool):
            return usual if value else None
        if not isinstance(value, str) or fold(value) in TRUTHS:
            raise ValueError(f'expected true or false, without quotes, or a topic in place of "{usual}"')
        return from_text(parse)(value)

    return read


def _period(value: object) -> float:
    if (seconds := duration(value)) < 1:
        raise ValueError("expected a duration of at least 1s")
    return seconds
