"""JMESPath over a decoded payload. A plain path is walked directly, and tells null from absent."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Final

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.visitor import TreeInterpreter

from bayesd.errors import Unreadable, UnusableValueError
from bayesd.notation.error_texts import has_failure_term, is_error_message, is_error_text
from bayesd.notation.values import UNAVAILABLE, fold

ABSENT: Final = object()

Path = Callable[[Any], Any]  # from a JSON object or array to a value, or ABSENT
Syntax = Any  # a node of jmespath's parse tree

_FUNCTIONS: dict[str, Any] = vars(jmespath.functions.Functions)["FUNCTION_TABLE"]
_INTERPRETER: Any = TreeInterpreter()
_TEXT_IN_DOUBLE_QUOTES = re.compile(r'[=!]=\s*"([^".]*)"(?!\s*[.\[])')
_LOGIC = ("and_expression", "or_expression", "not_expression")
_TEXT_TESTS = ("contains", "starts_with", "ends_with")


def whole(document: Any) -> Any:
    return document


def compile_path(expression: str) -> Path:
    syntax = _compiled(expression).parsed
    if (keys := _plain_keys(syntax)) is not None:
        return _walker(keys)
    if (
        syntax["type"] == "comparator"
        and syntax["value"] in ("eq", "ne")
        and (test := next(_tests(syntax)))
        and isinstance(test[1], str)
    ):
        # The usual `where`, at a tenth of the interpreter's cost.
        (walk, wanted), equal = test, syntax["value"] == "eq"
        return lambda document: (walk(document) == wanted) is equal

    def search(document: Any) -> Any:
        try:
            found = _INTERPRETER.visit(syntax, document)
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            if (
                isinstance(error, JMESPathTypeError) and error.current_value is None
            ):  # a function of a missing key
                return ABSENT
            raise Unreadable(f"{expression}: {error!s:.200}") from None
        return ABSENT if found is None else found

    return search


def canonicalize_path(expression: str) -> str:
    """Return one string for all spellings of `expression`: spacing, quoting, parentheses, 10 and 10.0."""
    return _format_syntax(_compiled(expression).parsed)


def _format_syntax(node: Syntax) -> str:
    if not isinstance(node, dict):  # a bound of a slice
        return repr(node)
    if (keys := _plain_keys(node)) is not None:
        return repr(keys)
    children, value = [_format_syntax(child) for child in node["children"]], node.get("value")
    if node["type"] == "comparator" and value in ("eq", "ne"):
        children.sort()
    if type(value) is float and value.is_integer():
        value = int(value)
    return f"{node['type']}({value!r},{','.join(children)})"


def holds(value: Any) -> bool:
    """JMESPath's truth, in which 0 is true."""
    return value is not ABSENT and (bool(value) or type(value) in (int, float))


def compile_field(expression: str) -> Path:
    """As `compile_path`, but a test such as `status == 'OB'` is not false for want of a status."""
    syntax = _compiled(expression).parsed
    search, tests = compile_path(expression), list(_tests(syntax))
    is_cast = syntax["type"] == "function_expression" and syntax["value"] == "to_number"
    if is_cast and (keys := _plain_keys(syntax["children"][0])):
        # to_number gives null for other text, which would be mistaken for a missing key.
        get_argument = _walker(keys)
        return lambda document: get_argument(document) if (found := search(document)) is ABSENT else found
    if not tests or None in tests:
        return search

    def guarded(document: Any) -> Any:
        if (found := search(document)) is ABSENT:
            return ABSENT
        values = [(test[0](document), test[1]) for test in tests if test]
        errors = [value for value, expected in values if _is_unexpected_error(value, expected)]
        if any(value == wanted or (_is_given(value) and value not in errors) for value, wanted in values):
            return found
        if errors:
            raise UnusableValueError(f"{errors[0]!r:.60} is an error text")
        return ABSENT if all(value is ABSENT for value, _ in values) else None

    return guarded


def _is_unexpected_error(value: Any, expected: Any) -> bool:
    """Whether `value` is an error text that a test against `expected` is not meant to match."""
    if type(value) is not str or value == expected or (text := fold(value)) in UNAVAILABLE:
        return False
    if type(expected) is str and expected in value:
        return is_error_message(text) and not has_failure_term(fold(expected))
    return is_error_text(text)


def _is_given(value: Any) -> bool:
    return (
        value is not ABSENT and value is not None and not (type(value) is str and fold(value) in UNAVAILABLE)
    )


def _tests(node: Syntax) -> Iterator[tuple[Path, Any] | None]:
    """Each plain path that is tested against a value, with that value. None for anything else."""
    children = node["children"]
    if node["type"] in _LOGIC:
        for child in children:
            yield from _tests(child)
    elif node["type"] == "comparator" or (
        node["type"] == "function_expression" and node["value"] in _TEXT_TESTS
    ):
        subject, other = sorted(children, key=lambda child: child["type"] == "literal")
        keys, wanted = _plain_keys(subject), other["value"] if other["type"] == "literal" else None
        yield (_walker(keys), wanted) if keys and wanted is not None else None
    else:
        yield None


def _compiled(expression: str) -> Any:
    if slip := _TEXT_IN_DOUBLE_QUOTES.search(expression):
        raise ValueError(f"in JMESPath, \"{slip[1]}\" is a key; write '{slip[1]}' to compare with text")
    try:
        compiled = jmespath.compile(expression)
        _check(compiled.parsed, "")
    except (JMESPathError, RecursionError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise ValueError(
            f'not valid JMESPath ({cause}); put "quotes" around a key with odd characters'
        ) from None
    return compiled


def _check(node: Syntax, parent: str) -> None:
    """JMESPath itself would find these faults only once a message reached them."""
    if not isinstance(node, dict):
        return
    if (
        node["type"] in ("subexpression", "index_expression")
        and node["children"][0]["type"] == "not_expression"
    ):
        raise ValueError("in JMESPath, !a.b means (!a).b; write !(a.b)")
    if node["type"] == "expref" and parent != "function_expression":
        raise JMESPathError("& belongs in a function's arguments")
    if node["type"] == "function_expression":
        if (name := node["value"]) not in _FUNCTIONS:
            raise JMESPathError(f"unknown function {name}")
        signature, given = _FUNCTIONS[name]["signature"], len(node["children"])
        if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
            raise JMESPathError(f"{name} takes {len(signature)} argument(s)")
    for child in node["children"]:
        _check(child, node["type"])


def _plain_keys(node: Syntax) -> list[str | int] | None:
    if node["type"] in ("field", "index"):
        return [node["value"]]
    if node["type"] not in ("subexpression", "index_expression", "identity", "current"):
        return None
    keys = []
    for child in node["children"]:
        if (more := _plain_keys(child)) is None:
            return None
        keys += more
    return keys


def _walker(keys: list[str | int]) -> Path:
    if len(keys) == 1 and isinstance(only := keys[0], str):
        return lambda value: value.get(only, ABSENT) if type(value) is dict else ABSENT
    steps: list[tuple[Any, Any]] = [(key, dict if isinstance(key, str) else list) for key in keys]

    def walk(value: Any) -> Any:
        try:
            for key, container in steps:
                if type(value) is not container:
                    return None if value is None else ABSENT
                value = value[key]
        except LookupError:
            return ABSENT
        return value

    return walk
