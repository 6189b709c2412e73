"""From a value in a message to a reading."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from bayesd.config.specs import Conversion, Kind, Picks, SensorSpec
from bayesd.errors import Unreadable, UnusableValueError
from bayesd.notation.error_texts import (
    has_failure_term,
    is_error_message,
    is_error_placeholder,
    is_error_text,
)
from bayesd.notation.paths import ABSENT
from bayesd.notation.values import (
    LARGEST,
    TRUTHS,
    UNAVAILABLE,
    Reading,
    fold,
    parse_measurement,
    parse_number,
    plain_meaning,
)

REMEMBERED_TEXTS, REMEMBERED_LENGTH = 32, 64
LARGEST_EXACT = 2.0**53
LONGEST_MATCHED = 4096  # characters that a user's pattern is tried on

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


class Uses(NamedTuple):
    """What a sensor's readings can be put to. Any other value is unusable."""

    names: set[Reading]  # those that pick a state
    numbers: bool
    texts: bool
    structures: bool = False  # only arrivals matter, so a JSON object or array is a reading
    counts_events: bool = False  # the values may be log lines, in which an error is an event to count


def uses_of(sensor: SensorSpec, kind: Kind) -> Uses:
    evidence = [use for use in kind.evidence if use.sensor == sensor.name]
    followers = [other for other in kind.sensors if sensor.name in other.upstream]
    names = {name for use in evidence if isinstance(use.rule, Picks) for name in use.rule.states}
    only_arrivals = not followers and all(use.stat in ("count", "silence") for use in evidence)
    only_names = not followers and all(use.stat == "last" and isinstance(use.rule, Picks) for use in evidence)
    words = {word for other in followers if other.expr for word in other.expr.words.get(sensor.name, ())}
    names |= set(map(plain_meaning, words))
    stats = {use.stat for use in evidence} - {"silence"}
    return Uses(
        names,
        numbers=only_arrivals or not only_names,
        texts=only_arrivals or bool(words),
        structures=only_arrivals,
        counts_events=not followers and bool(stats) and stats <= {"count", "sum"},
    )


class Converter:
    def __init__(self, spec: Conversion, uses: Uses) -> None:
        self._spec, self._uses = spec, uses
        self._token, self._false_token = _whole_word(spec.token), _whole_word(spec.false_token)
        self._text_values = dict(spec.text_values)
        selectors = (
            (spec.token, self._token),
            (spec.false_token, self._false_token),
            (spec.pattern and spec.pattern.pattern, spec.pattern),
        )
        self._error_selectors = [
            regex for source, regex in selectors if source and regex and has_failure_term(fold(source))
        ]
        self._texts: dict[str, Reading | None] = {}
        self._lowest, self._highest = max(spec.valid[0], -LARGEST), min(spec.valid[1], LARGEST)
        # A number in this range is its own reading.
        exact = LARGEST_EXACT if uses.numbers and spec == Conversion(valid=spec.valid) else -math.inf
        self.lowest_kept, self.highest_kept = max(self._lowest, -exact), min(self._highest, exact)

    def convert(self, value: Any) -> Reading | None:
        """Return None for "no value", or raise UnusableValueError. Both withdraw the reading."""
        if type(value) is str:
            reading = self._texts.get(value, ABSENT)
            return self._remember(value) if reading is ABSENT else reading  # type: ignore[return-value]
        if value is None:
            return self._from_text("null")
        if not isinstance(value, dict | list):
            textual = self._token or self._spec.pattern
            return self._from_text(fold(str(value))) if textual else self._from_number(value)
        if self._token and isinstance(value, list) and all(isinstance(word, str) for word in value):
            return self._from_text(fold(" ".join(value)) or "[]")
        if self._uses.structures and not self._token:
            return True
        raise UnusableValueError(
            f"expected one value, not the JSON object or array {value!r:.60}; choose one with field"
        )

    def _remember(self, text: str) -> Reading | None:
        if self.lowest_kept <= self.highest_kept and _PLAIN_NUMBER.fullmatch(text):
            return self._from_number(float(text))
        reading = self._from_text(fold(text))
        if len(text) <= REMEMBERED_LENGTH:
            if len(self._texts) >= REMEMBERED_TEXTS:
                self._texts.clear()
            self._texts[text] = reading
        return reading

    def _from_text(self, text: str) -> Reading | None:
        spec, uses = self._spec, self._uses
        if spec.pattern and not (
            text in UNAVAILABLE or text in spec.unavailable or text in self._text_values
        ):
            text = self._apply_pattern(spec.pattern, text)
        if text in self._text_values:
            return self._from_number(self._text_values[text])
        if text in spec.unavailable:
            return None
        if self._token:
            return self._from_words(self._token, text)
        if text in uses.names:
            return text
        if text in UNAVAILABLE:
            return None
        if text in TRUTHS:
            return self._from_number(TRUTHS[text])
        # An error message can parse as a number with a unit, as in "111 connection refused".
        self._reject_error(text, is_error_message)
        # Half of a limit is an estimate, so it is neither a state's code nor a set of bits.
        parse = parse_measurement if uses.numbers and spec.bit is None else parse_number
        if (number := parse(text)) is not None:
            return self._from_number(number)
        self._reject_error(text, is_error_text)
        if uses.texts:
            return text[:REMEMBERED_LENGTH]
        raise self._unusable(text)

    def _apply_pattern(self, pattern: re.Pattern[str], text: str) -> str:
        found = pattern.search(text[:LONGEST_MATCHED])
        value = fold(found[min(pattern.groups, 1)] or "") if found else ""
        if not (value in self._uses.names and has_failure_term(value)):
            self._reject_error(text, is_error_message)
        if not found:
            # For a sensor that counts events, `pattern` is a filter on the messages.
            error_type = Unreadable if self._uses.counts_events else UnusableValueError
            raise error_type(f"{text!r:.60} does not match the pattern")
        return value

    def _from_words(self, token: re.Pattern[str], text: str) -> bool | None:
        if not "".join(text.split()).isprintable():
            raise UnusableValueError(f"{text!r:.60} is not text")
        has_token = bool(token.search(text))
        if has_token or (self._false_token and self._false_token.search(text)):
            self._reject_error(text, is_error_message)
            return has_token
        if text in UNAVAILABLE:
            return None
        self._reject_error(text, is_error_text)
        if self._false_token:
            raise UnusableValueError(f"{text!r:.60} has neither token nor false_token")
        return False

    def _reject_error(self, text: str, is_error: Callable[[str], bool]) -> None:
        """Raise UnusableValueError for an error text, unless the configuration selects such texts."""
        is_match = is_error_placeholder(text) if self._uses.counts_events else is_error(text)
        if is_match and not any(regex.search(text[:LONGEST_MATCHED]) for regex in self._error_selectors):
            raise UnusableValueError(f"{text!r:.60} is an error text")

    def _from_number(self, number: float) -> Reading | None:
        spec = self._spec
        if number in spec.unavailable or not abs(number) <= LARGEST:
            return None
        if spec.bit is not None:
            if number != int(number):
                raise UnusableValueError(f"{number} is not a whole number, so it has no bits")
            return bool(int(number) >> spec.bit & 1)
        if spec.scale != 1 or spec.offset:
            # Rounded, so that 2300 * 0.1 does not miss an edge at 230.
            number = float(f"{number * spec.scale + spec.offset:.14g}")
        number = number if abs(number) <= LARGEST_EXACT else float(number)
        if not self._lowest <= number <= self._highest:
            return None
        if self._uses.numbers or number in self._uses.names:
            return number
        raise self._unusable(number)

    def _unusable(self, value: object) -> UnusableValueError:
        wanted = "a number or a truth value" if self._uses.numbers else "a state's name or in the map"
        return UnusableValueError(f"{value!r:.60} is not {wanted}")


def _whole_word(token: str | None) -> re.Pattern[str] | None:
    return re.compile(rf"(?<!\w)(?<!\d\.){re.escape(fold(token))}(?!\w|\.\d)") if token else None
