"""Recognizing the text that a driver, historian or poller sends when it could not get a value.

A failure of the monitored device, such as "mains failure" or "fault", is a status and no error text.
Every function takes folded text.
"""

import re

MAX_SEARCH_LENGTH = 1024

# What a script that polls a web service publishes when that fails.
# Reason phrases differ between servers, and between versions of `http.HTTPStatus`, while units are
# an open set too. So a status line is recognized by words that no unit has.
HTTP_STATUS_LINE = re.compile(
    r"""
      10[0-4] \s* (?: continue | switching | processing | early | upload ) \b
    | 2(?:0[0-8]|26) \s* (?: created | accepted | non-authoritative | no\ content | reset | partial
        | multi-status | already | im\ used ) \b
    | 200 \s* (?: ok | success ) \b
    | 30[0-8] \s* (?: multiple | moved | found | see | not | use | switch | temporary | permanent
        | redirect | object | resume ) \b
    | [45]\d\d (?: \.\d{0,2} | , )?+ (?! \d ) \s*+  # IIS adds a substatus, as in 403.14
      (?: # The phrase's first word:
          (?: a\ timeout | access | authentication | authorization | backend | bad | bandwidth | blocked
            | client | conflict | connection | content | enhance | expectation | file | gateway | gone
            | host | http | https | i'm | im\ a | insufficient | internal | invalid | length | locked
            | login | loop | maintenance | method | misdirected | network | no | not | origin | page
            | payload | payment | permission | precondition | proxy | range | rate | request | requested
            | resource | retry | server | service | site | ssl | the | token | too | unknown
            | unprocessable | unsupported | upgrade | upstream | uri | variant | web ) (?! [^\W_] )
          # Or a word for failure anywhere, unless a unit symbol comes first, as in "500 ms timeout":
        | (?! [^\W\d_]{1,3} \b ) .*? \b
          (?: denied | error | exceeded | expired | failed | failure | forbidden | overloaded | refused
            | required | time-?out | timed\ out | unauthori[sz]ed | unavailable | unreachable ) \b
      )
    """,
    re.VERBOSE,
)
# The patterns below match the result of `_normalize_text`.
_PLACEHOLDER = re.compile(
    r"""
      \# (?: n/a | nv | [^\W\d][\w/¡¿\ ]{1,14} (?: 0?! | \? ) | \#{2,} ) | err:\d{3}  # spreadsheets
    | (?: i/?o | scan ) \ ?timeout | bad\ ?(?: input | data | quality | total | value ) | set\ to\ bad
    | (?: comms? | calc ) \ ?fail(?: ed | ure )? | pt\ created | intf\ shut | (?: scan | calc ) \ off
    | arc\ off\ ?line | no\ (?: data | sample | result | value ) | not\ connect | out\ of\ serv
    | invalid\ data | inp\ outrange
    | (?: err(?:or)?:?\ )? (?: data\ stale | driver\ not\ connected )  # NUT
    """,
    re.VERBOSE,
)
_ERROR_MESSAGE = re.compile(
    r"""
    # The whole text:
      ^ (?: bad | invalid | stale | doubtful | uncertain | configure | undefined | nodata | not\ available
          | (?: over | under ) \ ?range | out\ of\ range ) \W* $
    # Its start, perhaps after a program's name:
    | ^ (?: [\w./]+:\ )? \W* (?: err(?:or)? | exception | traceback | time\ ?out ) (?! [^\W\d] | \ ?= )
    | ^ (?: bad | uncertain ) \W*
        (?: comm | conf | device | sensor | no | out | wait | last | time | session | server )
    | ^ < (?: !doctype\ html | html )
    | \b (?:
        \w{2,60} (?: error | exception ) (?: : | \( | $ ) | (?: win)?errno | winerror
      | e (?: conn(?: refused | reset | aborted ) | timedout | (?: host | net ) unreach | notfound ) \b
      | http (?: /[\d.]+ | \ error | \ status )? :?\ [45]\d\d \b | status\ code:?\ [45]\d\d \b
      | (?: comms? | communications? | connect(?: ion )? | i/?o | read | poll | query | request | response
          | sensor | driver | modbus | snmp | socket | crc | checksum | parse | authentication )
        \ ? (?: error | fail(?: ed | ure )? | fault | lost | loss | time\ ?out | refused | reset | closed
          | aborted ) \b (?! \ ?= )
      | (?: failed | unable ) \ to\ (?: connect | read | fetch | get | poll | query | parse | resolve )
      | (?: cannot | can't | could\ not | couldn't ) \ (?: connect | read | reach | get | resolve )
      | lost\ (?: comm | connection ) | timed\ ?out | deadline\ exceeded | broken\ pipe
      | data\ (?: is\ )? stale | stale\ data | bad\ (?: input | quality | gateway )
      | no\ (?: response | reply | route\ to\ host | such\ \w+ | good\ data | comm\w* | connection ) \b
      | not\ (?: connected | responding ) | unknown\ (?: ups | host )
      | service\ (?: unavailable | not\ known )
      | (?: host | network ) \ (?: is\ )? unreachable | (?: access | permission ) \ denied
      | (?: tag | point | device | sensor | command ) \ not\ found
    )
    """,
    re.VERBOSE,
)
_ERROR_WORD = re.compile(
    r"\b(?:err(?:or)?|exception|time ?out|unreachable|unavailable|unauthori[sz]ed|not found"
    r"|(?:failed|unable) to (?!start|stop|open|close)\w+)\b(?! ?=)"
)
_NEGATED_ERROR = re.compile(
    r"\b(?:(?:no|without) ?(?:error|timeout|exception)s?|err(?:or)?(?: ?[:=] ?| )(?:0|none|false|free))\b"
)
_FAILURE_TERM = re.compile(
    r"err(?:or|no|\b)|exception|fail|fault|time.?out|timed|stale|refused|denied|lost|bad\b|invalid"
    r"|unreachable|unavailable|^[45]\d\d$"
)


def is_error_placeholder(text: str) -> bool:
    """Whether `text` is a fixed substitute for a value, such as "i/o timeout", and so no log line."""
    return _PLACEHOLDER.fullmatch(_normalize_text(text)) is not None


def is_error_message(text: str) -> bool:
    """Whether `text` is an error text even if it also contains a token or a number."""
    if text.startswith(("4", "5")) and HTTP_STATUS_LINE.match(text):
        return True
    normalized = _normalize_text(text)
    return bool(_PLACEHOLDER.fullmatch(normalized) or _ERROR_MESSAGE.search(normalized))


def is_error_text(text: str) -> bool:
    """Whether `text`, in which the caller has found no value, reports an error."""
    return is_error_message(text) or bool(
        _ERROR_WORD.search(_normalize_text(text)) or HTTP_STATUS_LINE.match(text)
    )


def has_failure_term(selector: str) -> bool:
    """Whether `selector`, a configured token or pattern, is meant to match error texts."""
    return _FAILURE_TERM.search(selector) is not None or is_error_text(selector)


def _normalize_text(text: str) -> str:
    """Separate words by single spaces, and remove phrases such as "no error"."""
    words = text[:MAX_SEARCH_LENGTH].replace("_", " ").replace("-", " ").split()
    return _NEGATED_ERROR.sub("ok", " ".join(words))
