"""Topic patterns: MQTT filters whose levels may also capture names, as in `sites/{region}/{asset}/ups`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product, zip_longest

MAX_NAME_LENGTH = 200

_CAPTURE = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")

Filter = tuple[str, ...]
Choices = Mapping[str, Sequence[str]]  # the only values that some captures may have


def topic_level(name: str) -> str:
    """Return the name if it can stand as one level of a topic that we publish."""
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or any(mark in name for mark in "/+#"):
        raise ValueError(
            f"{name!r:.60} must be 1 to {MAX_NAME_LENGTH} printable characters, without /, + or #"
        )
    return name


def is_same_topic(received: bytes, published: str) -> bool:
    """RabbitMQ treats a dot as a level separator, and delivers it as a slash."""
    return received.replace(b".", b"/") == published.replace(".", "/").encode()


class Pattern:
    def __init__(self, text: str) -> None:
        levels = text.split("/")
        self.text = text
        self.captures: tuple[str, ...] = tuple(_CAPTURE.findall(text))
        if not text or not text.isprintable() or len(text) > 4096:
            raise ValueError("a topic is 1 to 4,096 printable characters")
        if levels[0] == "$share":
            raise ValueError("a shared subscription would split a sensor's messages between consumers")
        if len(set(self.captures)) < len(self.captures):
            raise ValueError("each {name} may appear only once")
        if "#" in levels[:-1] or any(len(level) > 1 and {"+", "#"} & set(level) for level in levels):
            raise ValueError("+ and # must each be a whole level, and # the last")
        if {"{", "}"} & set(_CAPTURE.sub("", text)):
            raise ValueError("braces must enclose a name, as in {asset}")
        self.filter: Filter = tuple("+" if "{" in level else level for level in levels)
        body = "/".join(map(_level_regex, levels)).replace("/.*", "(?:/.*)?")
        # As in MQTT, a leading wildcard does not reach the broker's own $ topics.
        self._regex = re.compile(body if text.startswith("$") else r"(?!\$)" + body, re.DOTALL)

    def match(self, topic: str) -> dict[str, str] | None:
        found = self._regex.fullmatch(topic)
        return found.groupdict() if found else None

    def filters(self, choices: Choices) -> Iterator[Filter]:
        """The narrowest that bring every topic with those values."""
        names = [name for name in self.captures if name in choices]
        for values in product(*(choices[name] for name in names)):
            text = self.text
            for name, value in zip(names, values, strict=True):
                text = text.replace(f"{{{name}}}", value)
            yield tuple("+" if _CAPTURE.search(level) else level for level in text.split("/"))


def is_chosen(captures: Mapping[str, str], choices: Choices) -> bool:
    return all(name not in captures or captures[name] in values for name, values in choices.items())


def _level_regex(level: str) -> str:
    if level in ("+", "#"):
        return "[^/]*" if level == "+" else ".*"
    pieces = _CAPTURE.split(level)
    return "".join(
        f"(?P<{piece}>[^/]{{1,{MAX_NAME_LENGTH}}}?)" if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    )


def disjoint_filters(patterns: Sequence[Pattern], choices: Choices) -> list[str]:
    """Filters that cover the patterns. Any two that overlap are merged, or a message could come twice."""
    return [
        "/".join(levels)
        for wide in _merged(pattern.filter for pattern in patterns)
        for levels in _merged(
            f for each in patterns if _overlap(wide, each.filter) for f in each.filters(choices)
        )
    ]


def merge_filters(filters: Iterable[str]) -> list[str]:
    """Return `filters`, with any two that overlap replaced by one that covers both."""
    return ["/".join(levels) for levels in _merged(tuple(each.split("/")) for each in filters)]


def is_covered(topic: str, filters: Iterable[str]) -> bool:
    """Whether any of `filters` matches `topic`."""
    levels = tuple(topic.split("/"))
    return any(_overlap(levels, tuple(each.split("/"))) for each in filters)


def _merged(overlapping: Iterable[Filter]) -> list[Filter]:
    filters = list(dict.fromkeys(overlapping))
    while pair := next((pair for pair in combinations(filters, 2) if _overlap(*pair)), None):
        filters = list(dict.fromkeys(_cover(*pair) if each in pair else each for each in filters))
    return filters


def _overlap(a: Filter, b: Filter) -> bool:
    if a[0].startswith("$") != b[0].startswith("$"):
        return False
    for x, y in zip_longest(a, b):
        if "#" in (x, y):
            return True
        if None in (x, y) or (x != y and "+" not in (x, y)):
            return False
    return True


def _cover(a: Filter, b: Filter) -> Filter:
    levels: list[str] = []
    for x, y in zip_longest(a, b):
        if "#" in (x, y):
            return (*levels, "#")
        levels.append(x if x == y else "+")
    return tuple(levels)
