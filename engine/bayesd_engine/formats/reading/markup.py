"""XML as a small tree with line numbers, within limits. It expands no entity and opens no other file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

from bayesd_engine.errors import ModelError
from bayesd_engine.formats.reading.tokens import MAX_DEPTH, MAX_PARTS

MAX_DECLARED_ATTRIBUTES = 200  # the parser visits each for every element

# Not well-formed, but written: JavaBayes's declaration in capitals, and pyAgrum's comments with one dash.
_MALFORMED = re.compile(rb"<(?:\?XML [^<>\n]*+>|!- [^<>\n]*+>)")
# pyAgrum does not escape a state's name.
_BARE_IN_ID, _LOOSE = re.compile(rb'<state id="([^"<&]*+[<&][^"]*+)'), re.compile(rb"<|&(?!#?\w++;)")


@dataclass(slots=True)
class Element:
    tag: str  # in lower case, like the attributes' names
    attributes: dict[str, str]
    line: int
    children: list[Element]
    text: str = ""

    def place(self) -> str:
        return f"line {self.line}"

    def all(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def texts(self, *tags: str) -> list[str]:
        return [child.text for child in self.children if child.tag in tags]

    def text_of(self, tag: str, default: str | None = None) -> str:
        """Of the only child with this tag. With no default, it is required."""
        if len(texts := self.texts(tag)) == 1:
            return texts[0]
        if texts or default is None:
            raise ModelError(f"expected one <{tag}> here, not {len(texts)}")
        return default

    def descendants(self) -> Iterator[Element]:
        for child in self.children:
            yield child
            yield from child.descendants()


class _Tree:
    def __init__(self, parser: expat.XMLParserType) -> None:
        self.path = [Element("", {}, 0, [])]
        self._texts: list[list[str]] = [[]]
        self._parser, self._elements, self._declared = parser, 0, 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        if len(self.path) > MAX_DEPTH or self._elements > MAX_PARTS:
            raise ModelError(f"XML may have at most {MAX_PARTS:,} elements, nested at most {MAX_DEPTH} deep")
        named = attributes and {name.lower(): value for name, value in attributes.items()}
        self.path[-1].children.append(
            element := Element(tag.lower(), named, self._parser.CurrentLineNumber, [])
        )
        self.path.append(element)
        self._texts.append([])

    def characters(self, text: str) -> None:
        self._texts[-1].append(text)

    def end(self, _: str) -> None:
        self.path.pop().text = "".join(self._texts.pop()).strip()

    def refuse_entity(self, name: str, *_: object) -> None:
        raise ModelError(f"the XML entity {name:.40} is not expanded; write its text in its place")

    def declare_attribute(self, *_: object) -> None:
        self._declared += 1
        if self._declared > MAX_DECLARED_ATTRIBUTES:
            raise ModelError(f"the DTD declares more than {MAX_DECLARED_ATTRIBUTES} attributes")


def _mended(content: bytes) -> bytes:
    """Blank lines above the declaration move below it, so that the other lines keep their numbers."""
    content = _BARE_IN_ID.sub(
        lambda found: b'<state id="' + _LOOSE.sub(_reference, found[1]), _MALFORMED.sub(b"", content)
    )
    rest = content.lstrip()
    end = rest.find(b"?>") + 2 if rest.startswith(b"<?") else 0
    return rest[:end] + content[: len(content) - len(rest)] + rest[end:]


def _reference(found: re.Match[bytes]) -> bytes:
    return b"&#%d;" % found[0][0]


def parse_xml(content: bytes) -> Element:
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    tree = _Tree(parser)
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler, parser.AttlistDeclHandler = tree.characters, tree.declare_attribute
    parser.EntityDeclHandler = parser.SkippedEntityHandler = tree.refuse_entity
    try:
        parser.Parse(_mended(content), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = str(error)
        if isinstance(error, expat.ExpatError):
            cause = f"not well-formed XML: {expat.ErrorString(error.code)}"
            cause += f", inside <{tree.path[-1].tag:.40}>" if len(tree.path) > 1 else ""
        raise ModelError(f"line {parser.CurrentLineNumber}: {cause}") from None
    return tree.path[0].children[0]
