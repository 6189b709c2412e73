"""Numbers, truth values and "no value", however devices spell them."""

import re

from bayesd.errors import UnusableValueError
from bayesd.notation.error_texts import HTTP_STATUS_LINE

Reading = float | bool | str

# Larger values are faults, and would overflow a window's sums.
LARGEST = 1e75

TRUTHS = dict.fromkeys(("true", "on", "yes"), True) | dict.fromkeys(("false", "off", "no"), False)
UNAVAILABLE = frozenset(
    {"", "null", "none", "unknown", "unavailable", "n/a", "offline", "commlost"}
    | {sign + word for sign in ("", "-", "+") for word in ("nan", "inf", "infinity")}
)

# A unit holds no digit, bar an exponent as in "m3", so that "1h30m" or "2026-07-14" is no number.
_QUANTITY = re.compile(
    r"([+-]?(?:\d[\d.,]{0,60}+|[.,]\d{1,60}+)(?:e[+-]?\d{1,3})?)"
    r"(?:\s*(?:[^\W\d_]|[%°])[^\d]{0,30}|\s+[^\W\d_][^\d\s]{0,10}[23](?:/[^\d]{1,10})?)?"
)
_LIMIT = re.compile(r"(?:([<≤≦⩽\uff1c]=?|=<)|[>≥≧⩾\uff1e]=?|=>)\s*+(.+)")
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}")
_GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+,\d+")


def fold(text: str) -> str:
    return text.strip(" \t\r\n\0\ufeff").casefold()


def parse_number(folded: str) -> float | None:
    """The number in "228", "00420", "13.5 volts", "13,5" or "0x1f". None for other text."""
    if not (found := _QUANTITY.fullmatch(folded)) or folded.startswith("0x"):
        return int(folded, 16) if _HEXADECIMAL.fullmatch(folded) else None
    digits = found[1]
    if HTTP_STATUS_LINE.match(folded):
        return None
    if "," in digits:
        if _GROUPED_BY_COMMAS.fullmatch(digits):
            if digits.count(",") == 1 and "." not in digits:
                raise UnusableValueError(f'the comma in "{digits}" could mark either decimals or thousands')
            digits = digits.replace(",", "")
        elif _GROUPED_BY_POINTS.fullmatch(digits):
            digits = digits.replace(".", "")
    if digits.isdecimal() and len(digits) > 15:  # a word of flags, too long for a float to hold
        return int(digits)
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return None


def strip_limit_sign(folded: str) -> str:
    """Return "0.5 ppm" for "< 0.5 ppm", and text without such a sign unchanged."""
    return found[2] if (found := _LIMIT.fullmatch(folded)) else folded


def parse_measurement(folded: str) -> float | None:
    """As `parse_number`, but also read a censored value: "<1" is 0.5, ">1000" is 1000, "<-40" is -40."""
    if not (found := _LIMIT.fullmatch(folded)):
        return parse_number(folded)
    limit = parse_number(found[2].replace("\N{MINUS SIGN}", "-"))
    # Half of a negative limit would be above that limit.
    return limit / 2 if found[1] and limit is not None and limit > 0 else limit


def plain_meaning(folded: str) -> Reading:
    """What a name such as "on" or "2" means as a value. True equals 1 and false 0, also as keys."""
    if folded in TRUTHS:
        return TRUTHS[folded]
    return float(folded) if re.fullmatch(r"[+-]?\d+(\.\d+)?", folded) else folded


def plainly(name: str) -> str:
    """For matching a heading whatever its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))
