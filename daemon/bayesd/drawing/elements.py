"""What every SVG picture needs."""

from xml.etree.ElementTree import Element, SubElement

from bayesd.notation.text import printable


def add(
    parent: Element, tag: str, text: str | None = None, style_class: str = "", **attributes: object
) -> Element:
    """An attribute's underscores are hyphens. XML has no way to write most control characters."""
    spelt = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = SubElement(parent, tag, {"class": style_class} | spelt if style_class else spelt)
    element.text = text and printable(text)
    return element


def clipped(text: str, letters: int) -> str:
    text = printable(text)
    return text if len(text) <= letters else f"{text[: letters - 1]}…"
