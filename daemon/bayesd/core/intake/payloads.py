"""From a payload's bytes to a document: a JSON value, or plain text."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from bayesd.errors import Rejected, Unreadable
from bayesd.notation.error_texts import is_error_text
from bayesd.notation.values import UNAVAILABLE, fold

Decoder = Callable[[bytes], Any]

MAX_NESTING = 64

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKET_STEPS = bytes(1 if byte in b"{[" else 255 if byte in b"}]" else 0 for byte in range(256))
_decode_json = msgspec.json.Decoder().decode
# Firmware prints NaN, inf and zero-padded numbers where JSON allows none. Quoted, they are readable.
_STRING_OR_STRAY = re.compile(
    rb'"(?:[^"\\]++|\\.)*+"?|(?<![\w.+-])([+-]?(?:nan|inf(?:inity)?|0\d++(?:\.\d++)?))(?![\w.])',
    re.IGNORECASE,
)
_TAGGED_TEXT = re.compile(rb"\[(?:[\w :.+-]{1,40}\] *+[^\s\0]|(?i:error|timeout)\])")
_PADDING = b" \t\r\n\0\xef\xbb\xbf"


def decode_text(payload: bytes) -> Any:
    """For sensors that read the whole payload."""
    if payload[:1] in (b'"', b"{", b"[") and not _is_tagged_error(payload):
        return _decode_value(payload)
    try:
        return payload.decode()
    except UnicodeDecodeError:
        raise Unreadable("not UTF-8 text") from None


def decode_structure(payload: bytes) -> Any:
    """For sensors that look inside: a JSON object or array, or else a word for "no value"."""
    if len(payload) > 2 * MAX_NESTING:
        _check_nesting(payload)
    try:
        document = _decode_json(payload)
        if type(document) is dict or type(document) is list:
            return document
    except ValueError:
        pass
    if (word := no_value(payload)) is not None:
        return word
    if not isinstance(document := _decode_value(payload), dict | list):
        raise Unreadable("not a JSON object or array, so it has no fields")
    return document


def no_value(payload: bytes) -> str | None:
    """The whole payload, if it is a word for "no value"."""
    word = fold(payload.decode(errors="replace")).strip('"') if len(payload) < 32 else None
    return word if word in UNAVAILABLE else None


def _is_tagged_error(payload: bytes) -> bool:
    """Whether `payload` is text such as "[Errno 111] Connection refused", and not malformed JSON."""
    return bool(_TAGGED_TEXT.match(payload)) and is_error_text(fold(payload.decode(errors="replace")))


def _check_nesting(payload: bytes) -> None:
    if payload.count(b"{") + payload.count(b"[") > MAX_NESTING:
        steps = np.frombuffer(_STRING.sub(b"", payload).translate(_BRACKET_STEPS), np.int8)
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
            raise Rejected("too_deep")


def _decode_value(payload: bytes) -> Any:
    _check_nesting(payload)
    mended = _STRING_OR_STRAY.sub(lambda found: b'"%s"' % found[1] if found[1] else found[0], payload)
    try:
        return _decode_json(mended.strip(_PADDING))
    except ValueError as error:
        raise Unreadable(str(error)) from None
