"""Arithmetic over sensors. Python's parser reads it, but only what is listed here is ever run."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from bayesd.notation.values import Reading, fold, plain_meaning
from bayesd_engine import unknown

Term = Callable[[Sequence[Any]], Any]  # from the inputs' readings

# A term is unknown if it returns None or raises one of these. Arithmetic on None raises TypeError, so
# only the operators that can have a result despite an unknown operand need a check.
_UNKNOWN_ERRORS = (ArithmeticError, ValueError, TypeError)

LONGEST, DEEPEST = 2000, 50

_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
}
_UNARY: dict[type, Callable[[float], float]] = {
    ast.USub: operator.neg,
    ast.UAdd: float,
    ast.Not: operator.not_,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_OF_ONE: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "log10": math.log10,
    "round": round,
}
_OF_MANY: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": lambda values: math.fsum(values) / len(values),
}


class Expression:
    def __init__(self, text: str, sensors: Collection[str]) -> None:
        self.text = " ".join(text.split())
        self.inputs: list[str] = []
        self.words: dict[str, set[str]] = {}  # the text that each input is compared with
        self._sensors = sensors
        if len(text) > LONGEST:
            raise ValueError(f"an expression may have at most {LONGEST} characters")
        try:
            tree = ast.parse(self.text, mode="eval")
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError(
                f"not a valid expression: {getattr(error, 'msg', 'nested too deeply')}"
            ) from None
        self._term = self._compile(tree.body, 0)
        if not self.inputs:
            raise ValueError("the expression uses no sensor")

    def evaluate(self, readings: Sequence[Reading | None]) -> float | None:
        """Return None if the result is unknown: it depends on a missing reading or an arithmetic error."""
        try:
            value = self._term(readings)
            return value if type(value) is bool else _number(value)
        except _UNKNOWN_ERRORS:
            return None

    def _compile(self, node: ast.expr, depth: int) -> Term:
        if depth > DEEPEST:
            raise ValueError(f"an expression may be nested at most {DEEPEST} deep")

        def compiled(*children: ast.expr) -> list[Term]:
            return [self._compile(child, depth + 1) for child in children]

        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return lambda _: value
            case ast.Name(name):
                return self._name(name)
            case ast.UnaryOp(sign, operand) if type(sign) in _UNARY:
                unary, [a] = _UNARY[type(sign)], compiled(operand)
                return lambda given: unary(_number(a(given)))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                binary, [a, b] = _ARITHMETIC[type(sign)], compiled(left, right)
                return lambda given: binary(_number(a(given)), _number(b(given)))
            case ast.BoolOp(word, operands):
                return _compile_logic(compiled(*operands), deciding_value=isinstance(word, ast.Or))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str(word))]) if (
                names := _get_text_inputs(left)
            ):
                for name in names:
                    self.words.setdefault(name, set()).add(fold(word))
                compare, [a], wanted = _COMPARISONS[type(test)], compiled(left), plain_meaning(fold(word))
                return lambda given: None if (reading := a(given)) is None else compare(reading, wanted)
            case ast.Compare(left, signs, rights) if all(type(sign) in _COMPARISONS for sign in signs):
                tests, terms = [_COMPARISONS[type(sign)] for sign in signs], compiled(left, *rights)
                links = list(map(_compile_comparison, tests, terms[:-1], terms[1:], strict=True))
                return links[0] if len(links) == 1 else _compile_logic(links, deciding_value=False)
            case ast.IfExp(condition, chosen, otherwise):
                return _compile_conditional(*compiled(condition, chosen, otherwise))
            case ast.Call(ast.Name(name), arguments, []):
                return _call(name, compiled(*arguments))
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError("write a power as **, not ^")
        raise ValueError(f'"{ast.unparse(node):.60}" is not arithmetic or a comparison over sensors')

    def _name(self, name: str) -> Term:
        if name not in self._sensors:
            if name in ("true", "false"):
                return lambda _: name == "true"
            raise ValueError(unknown("sensor", name, self._sensors))
        if name not in self.inputs:
            self.inputs.append(name)
        return operator.itemgetter(self.inputs.index(name))


def canonicalize_expression(text: str, inputs: Mapping[str, str]) -> str:
    """Return one string for all spellings of an `Expression.text`. `inputs` replaces each sensor's name.

    Spacing, redundant parentheses, number formats and the order of commutative operands have no effect.
    """

    def format_call(name: str, operands: Sequence[ast.expr], is_commutative: bool = False) -> str:
        arguments = [format_node(operand) for operand in operands]
        return f"{name}({','.join(sorted(arguments) if is_commutative else arguments)})"

    def format_node(node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return f"${inputs[name]!r}" if name in inputs else repr(float(name == "true"))
            case ast.Constant(str() | int() | float() as value):
                reading = plain_meaning(fold(value)) if isinstance(value, str) else value
                return repr(reading if isinstance(reading, str) else float(reading))
            case ast.UnaryOp(ast.UAdd(), operand):
                return format_node(operand)
            case ast.UnaryOp(sign, operand):
                return format_call(type(sign).__name__, [operand])
            case ast.BinOp(left, sign, right):
                return format_call(type(sign).__name__, [left, right], isinstance(sign, ast.Add | ast.Mult))
            case ast.BoolOp(word):
                return format_call(type(word).__name__, _flatten_logic(node, type(word)), True)
            case ast.Compare(left, [ast.Gt() | ast.GtE() as test], [right]):
                return format_call("Lt" if isinstance(test, ast.Gt) else "LtE", [right, left])
            case ast.Compare(left, tests, rights):
                is_equality = len(tests) == 1 and isinstance(tests[0], ast.Eq | ast.NotEq)
                return format_call(" ".join(type(t).__name__ for t in tests), [left, *rights], is_equality)
            case ast.IfExp(condition, if_true, if_false):
                return format_call("If", [condition, if_true, if_false])
            case ast.Call(ast.Name(name), arguments):
                return format_call(name, arguments, name in _OF_MANY)
        return ast.dump(node)

    return format_node(ast.parse(text, mode="eval").body)


def _flatten_logic(node: ast.expr, word: type) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, word):
        return [operand for child in node.values for operand in _flatten_logic(child, word)]
    return [node]


def _get_text_inputs(node: ast.expr) -> list[str]:
    """Return the sensors whose reading `node` passes on unchanged, so that it can be text."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Call(ast.Name("coalesce"), arguments, []):
            return [name for argument in arguments for name in _get_text_inputs(argument)]
    return []


def _compile_comparison(test: Callable[[float, float], bool], left: Term, right: Term) -> Term:
    return lambda given: test(_number(left(given)), _number(right(given)))


def _compile_logic(terms: list[Term], deciding_value: bool) -> Term:
    """Kleene's `or` if `deciding_value` is true, and otherwise `and`."""

    def evaluate_logic(given: Sequence[Any]) -> bool | None:
        result: bool | None = not deciding_value
        for term in terms:
            try:
                if bool(_number(term(given))) is deciding_value:
                    return deciding_value
            except _UNKNOWN_ERRORS:
                result = None
        return result

    return evaluate_logic


def _compile_conditional(condition: Term, if_true: Term, if_false: Term) -> Term:
    def evaluate_conditional(given: Sequence[Any]) -> Any:
        try:
            branch = if_true if _number(condition(given)) else if_false
        except _UNKNOWN_ERRORS:
            # The condition does not matter if both branches agree.
            return value if (value := if_true(given)) == if_false(given) else None
        return branch(given)

    return evaluate_conditional


def _compile_coalesce(terms: list[Term]) -> Term:
    def evaluate_coalesce(given: Sequence[Any]) -> Any:
        for term in terms:
            try:
                if (value := term(given)) is not None and (type(value) is str or math.isfinite(value)):
                    return value
            except _UNKNOWN_ERRORS:
                continue
        return None

    return evaluate_coalesce


def _call(name: str, terms: list[Term]) -> Term:
    if name == "coalesce" and terms:
        return _compile_coalesce(terms)
    if name in _OF_MANY and terms:
        return lambda given: _OF_MANY[name]([_number(term(given)) for term in terms])
    if name in _OF_ONE and len(terms) == 1:
        return lambda given: _OF_ONE[name](_number(terms[0](given)))
    if name in (functions := [*_OF_ONE, *_OF_MANY, "coalesce"]):
        raise ValueError(f"{name} takes {'one argument' if name in _OF_ONE else 'one argument or more'}")
    raise ValueError(unknown("function", name, functions))


def _number(value: Any) -> float:
    """Everything is a finite float, so no operation can grow without bound or hide a NaN."""
    if not math.isfinite(value):
        raise ArithmeticError
    return float(value)
