"""Looking up an alert's standard keys, whatever their spelling and nesting in a feed."""

import re
from typing import Any

from bayesd.notation.values import TRUTHS, fold, plainly

# In order of precedence. CAP's `effective` and `expires` describe the message and not the event.
START_KEYS = (
    "onset",
    "start",
    "starts",
    "starttime",
    "startsat",
    "startdate",
    "begins",
    "validfrom",
    "effective",
)
END_KEYS = (
    "ends",
    "end",
    "endtime",
    "endsat",
    "enddate",
    "validto",
    "validuntil",
    "expires",
    "expiresat",
    "expiry",
)
TYPE_KEYS = ("status", "messagetype", "msgtype")
CANCELLATION_KEYS = (
    *TYPE_KEYS,
    "response",
    "responsetype",
    "type",
    "state",
    "action",
    "event",
    "severity",
    "level",
    "headline",
)
CANCELLATION_WORDS = frozenset({"cancel", "cancelled", "canceled", "cancellation", "allclear"})

Keys = dict[str, Any]  # by normalized key


class AlertKeys:
    """The keys of one alert, with those of GeoJSON's `properties` and of CAP's `info` blocks."""

    def __init__(self, entry: dict[str, Any]) -> None:
        own_keys = _normalize_keys(entry)
        self._keys = own_keys | _normalize_keys(own_keys.get("properties"))
        self._blocks = [
            self._keys | _normalize_keys(block) for block in _as_list(self._keys.get("info"))
        ] or [self._keys]

    def get_id(self) -> str:
        return str(self._keys.get("id") or self._keys.get("identifier") or self._keys.get("alertid") or "")[
            :200
        ]

    def get_type_words(self) -> set[str]:
        return _get_words(self._keys, TYPE_KEYS)

    def get_values(self, keys: tuple[str, ...]) -> list[Any]:
        """Return, for each `info` block, the value of the first of `keys` that has one, or None."""
        return [next((block[key] for key in keys if key in block), None) for block in self._blocks]

    def get_references(self) -> list[str]:
        """CAP writes "sender,identifier,sent" separated by spaces; JSON feeds list ids or objects."""
        given, found = self._keys.get("references"), []
        for entry in given.split() if isinstance(given, str) else _as_list(given):
            names = (
                [_normalize_keys(entry).get(key) for key in ("identifier", "id")]
                if isinstance(entry, dict)
                else [entry]
            )
            found += [re.sub(r"^[^,]*,([^,]*),.*", r"\1", str(name)[:600])[:200] for name in names if name]
        return found

    def is_cancellation(self) -> bool:
        """An all-clear for one `info` block leaves the other blocks in force."""
        return all(map(_is_cancelled_block, self._blocks))


def is_cancelled_envelope(document: Any) -> bool:
    """Whether `document` is a CAP cancellation, for a sensor whose `alerts` selects its `info` blocks."""
    keys = _normalize_keys(document)
    return bool(_get_words(keys | _normalize_keys(keys.get("alert")), TYPE_KEYS) & CANCELLATION_WORDS)


def _is_cancelled_block(block: Keys) -> bool:
    flags = (
        fold(str(block[key])) for word in CANCELLATION_WORDS for key in (word, f"is{word}") if key in block
    )
    return bool(_get_words(block, CANCELLATION_KEYS) & CANCELLATION_WORDS) or any(
        TRUTHS.get(flag, flag == "1") for flag in flags
    )


def _get_words(block: Keys, keys: tuple[str, ...]) -> set[str]:
    return {
        plainly(value[:40]) for key in keys for value in _as_list(block.get(key)) if isinstance(value, str)
    }


def _normalize_keys(entry: Any) -> Keys:
    """Make "msgType", "msg_type" and "cap:msgType" one key, and omit the keys with no value."""
    items = entry.items() if isinstance(entry, dict) else ()
    return {
        plainly(key.rpartition(":")[2]): value
        for key, value in items
        if value not in (None, "") and key != "@id"
    }


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
