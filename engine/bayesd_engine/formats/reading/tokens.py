"""The tokeniser for BIF, NET and DNE, which are all `heading { statement; … }`, and for lists of numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesd_engine.errors import ModelError
from bayesd_engine.formats.reading.places import at
from bayesd_engine.model.node import Floats

MAX_PARTS, MAX_DEPTH = 1_000_000, 32

C_COMMENT = r"(?<!:)//[^\r\n]*+|/\*.*?\*/|/\*"
PLAIN_STRING = r'"[^"\n]*+"'
ESCAPED_STRING = r'"(?:[^"\\]++|\\.)*+"'

_WORD = re.compile(rf'{ESCAPED_STRING}|[^\s,()"]++', re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-cA-Ce-fE-F][0-9a-fA-F]{3}|\r?\n\s*|.)", re.DOTALL)
_SEPARATORS = str.maketrans("(),", "   ")


class Statement(NamedTuple):
    source: str
    start: int  # of the white space before it
    text: str

    def place(self) -> str:
        start = self.source.find(self.text[:1], self.start)
        return f"line {self.source.count(chr(10), 0, start) + 1}"


class Block(NamedTuple):
    heading: Statement
    statements: list[Statement]
    blocks: list[Block]

    def fields(self) -> dict[str, Statement]:
        """Of statements such as `name = value`, each with just its value as its text."""
        fields: dict[str, Statement] = {}
        for statement in self.statements:
            name, equals, value = statement.text.partition("=")
            if not equals or len(words := name.split()) != 1:
                raise ModelError(f'{statement.place()}: expected "name = value;", not "{statement.text:.40}"')
            if words[0] in fields:
                raise ModelError(f"{statement.place()}: {words[0]:.40} is given twice")
            fields[words[0]] = Statement(statement.source, statement.start + len(name), value.strip())
        return fields


class Syntax:
    def __init__(self, comment: str, string: str, opaque: str = "") -> None:
        """Within a string, and within what `opaque` matches, nothing is punctuation."""
        self._comment = re.compile(f'{string}|(?P<stray>")|(?P<comment>{comment})', re.DOTALL)
        plain = rf'[^"{{}};(]++|{opaque}|\(' if opaque else r'[^"{};]++'
        self._piece = re.compile(rf"((?:{plain}|{string})*+)([{{}};]|\Z)", re.DOTALL)

    def parse(self, text: str) -> Block:
        """The whole file, as a block with no heading."""
        source = self._comment.sub(_without_comment, text)
        path = [Block(Statement(source, 0, ""), [], [])]
        for statement, mark in self._pieces(source):
            if mark == "{":
                path[-1].blocks.append(block := Block(statement, [], []))
                path.append(block)
            elif statement.text:
                path[-1].statements.append(statement)
            if mark == "}":
                path.pop()
            if not 0 < len(path) <= MAX_DEPTH:
                cause = f"blocks are nested more than {MAX_DEPTH} deep" if path else "this } closes no block"
                raise ModelError(f"{statement._replace(text=mark).place()}: {cause}")
        if len(path) > 1:
            with at(path[-1].heading.place, path[-1].heading.text):
                raise ModelError("the file ends before this block does; is it cut off?")
        return path[0]

    def _pieces(self, source: str) -> Iterator[tuple[Statement, str]]:
        for count, piece in enumerate(self._piece.finditer(source)):
            if count > MAX_PARTS:
                raise ModelError(f"the file has more than the limit of {MAX_PARTS:,} statements")
            yield Statement(source, piece.start(), piece[1].strip()), piece[2]


def _without_comment(found: re.Match[str]) -> str:
    if found.lastgroup is None:
        return found[0]
    if found[0] in ('"', "/*"):
        raise ModelError(
            f"{Statement(found.string, found.start(), '').place()}: this {found[0]} is never closed"
        )
    return " " + "\n" * found[0].count("\n")


def words(text: str) -> list[str]:
    """The items of a list, however it is nested and separated."""
    return list(map(unquoted, _WORD.findall(text))) if '"' in text else text.translate(_SEPARATORS).split()


def unquoted(text: str) -> str:
    if len(text) < 2 or not (text[0] == text[-1] == '"'):
        return text
    return unescaped(text[1:-1])


def unescaped(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if escape[1][0] == "u" and len(escape[1]) == 5:
            return chr(int(escape[1][1:], 16))
        return "" if "\n" in escape[1] else {"n": "\n", '"': '"', "\\": "\\"}.get(escape[1], escape[0])

    return _ESCAPE.sub(meaning, text) if "\\" in text else text


def numbers(text: str, count: int, each: str) -> Floats:
    """Exactly `count` of them: one for `each`."""
    return as_numbers(text.translate(_SEPARATORS).split(maxsplit=count), count, each)


def as_numbers(items: list[str], count: int, each: str) -> Floats:
    if len(items) != count:
        found = len(items) if len(items) < count else "more"
        raise ModelError(f"expected a value per {each}: {count}, not {found}")
    try:
        return np.fromiter(map(float, items), np.float64, count)
    except ValueError as error:
        raise ModelError(f"expected a number, not {str(error).partition(': ')[2]:.40}") from None


def point(text: str) -> tuple[float, float] | None:
    """A position, or the centre of a rectangle. It bears on no probability, so a faulty one is None."""
    try:
        corners = list(map(float, words(text[:200])))
    except ValueError:
        return None
    if len(corners) not in (2, 4) or not all(abs(value) < 1e7 for value in corners):
        return None
    return (corners[0] + corners[-2]) / 2, (corners[1] + corners[-1]) / 2
