"""From a document to one sensor's samples, and from each of those to its reading, time and asset."""

from typing import Any

from bayesd.config.specs import Extraction, SensorSpec
from bayesd.core.intake.converter import Converter, Uses
from bayesd.core.intake.payloads import Decoder, decode_structure, decode_text
from bayesd.core.intake.records import decode_influx, decode_senml
from bayesd.errors import Rejected, Unreadable, UnusableValueError
from bayesd.notation.error_texts import is_error_text
from bayesd.notation.paths import ABSENT, holds, whole
from bayesd.notation.times import parse_instant
from bayesd.notation.values import TRUTHS, UNAVAILABLE, fold, plain_meaning

MOST_SAMPLES = 20_000
DECODERS: dict[str, Decoder] = {"json": decode_structure, "influx": decode_influx, "senml": decode_senml}

PRESENCE = (
    TRUTHS
    | dict.fromkeys(("1", "online", "connected", "available", "up", "alive", "ready"), True)
    | dict.fromkeys(("0", "offline", "disconnected", "unavailable", "down", "dead", "lost"), False)
)
PRESENCE_KEYS = ("state", "status", "online", "connected", "available", "value")


class Reader:
    """One per configured sensor, for all assets that do not override it."""

    def __init__(self, spec: SensorSpec, uses: Uses) -> None:
        self.spec, source = spec, spec.extraction
        self.converter = Converter(spec.conversion, uses)
        self.decode = decode_text if source == Extraction(zone=source.zone) else DECODERS[source.format]
        # Whether a live message needs no more than `read`.
        self.is_simple = not (source.each or source.time or source.asset or spec.requires)
        self._field = source.field or whole
        self._conditional = bool(source.where or source.valid_if)

    def samples(self, document: Any) -> list[Any]:
        select = self.spec.extraction.each
        if select is None or type(document) is str:
            return [document]
        found = select(document)
        samples = found if isinstance(found, list) else [] if found is ABSENT else [found]
        if len(samples) > MOST_SAMPLES:
            raise Rejected("too_large", f"more than {MOST_SAMPLES} samples")
        # A bare value in a list is a reading only to a sensor with no field.
        return [each for each in samples if isinstance(each, dict | list) or not self.spec.extraction.field]

    def read(self, sample: Any) -> Any:
        """A reading, None to withdraw the current one, or ABSENT to change nothing.

        Raises UnusableValueError, which also withdraws the reading.
        """
        if type(sample) is str:
            value: Any = sample
        elif self._conditional and not self.is_meant(sample):
            return ABSENT
        elif self._conditional and not self.is_valid(sample):
            return None
        else:
            try:
                value = self._field(sample)
            except Unreadable as error:  # the value is present, and `field` cannot process its type
                raise UnusableValueError(str(error)) from None
        kind, converter = type(value), self.converter
        if (kind is float or kind is int) and converter.lowest_kept <= value <= converter.highest_kept:
            return value
        return value if value is ABSENT else converter.convert(value)

    def is_meant(self, sample: Any) -> bool:
        where = self.spec.extraction.where
        return not where or type(sample) is str or holds(where(sample))

    def is_valid(self, sample: Any) -> bool:
        valid_if = self.spec.extraction.valid_if
        verdict = valid_if(sample) if valid_if else ABSENT
        if type(verdict) is str:
            return bool(plain_meaning(text := fold(verdict))) and not is_error_text(text)
        return verdict is ABSENT or bool(verdict)

    def stamp(self, sample: Any, wall: float, live: bool) -> float | None:
        """The sample's own time, if it has one. Raises Unreadable if that cannot be parsed."""
        source = self.spec.extraction
        if source.time is None or type(sample) is str:
            return None
        try:
            if (given := source.time(sample)) is ABSENT or given is None:
                return None
            if source.format == "senml" and type(given) is float and given < 2**28:  # RFC 8428: from now
                return wall + given if live else None
            return parse_instant(given, source.zone, near=wall)
        except ValueError as error:
            raise Unreadable(str(error)) from None

    def asset_name(self, sample: Any) -> str:
        """For a sensor whose payload names the asset."""
        path = self.spec.extraction.asset
        name = path(sample) if path and type(sample) is not str else ABSENT
        if type(name) not in (str, int):
            raise Rejected("bad_name", "asset finds no text or whole number")
        return str(name).strip()


class AvailabilityReader(Reader):
    """Reads a last-will or availability topic as true or false."""

    def read(self, sample: Any) -> Any:
        if isinstance(sample, dict):
            sample = next((sample[key] for key in PRESENCE_KEYS if key in sample), ABSENT)
        if sample is ABSENT:
            return ABSENT
        if (word := fold(str(sample))) not in PRESENCE and word not in UNAVAILABLE:
            raise Unreadable(f"{word!r:.60} says neither online nor offline")
        return PRESENCE.get(word)
