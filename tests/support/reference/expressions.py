"""The expressions of derived sensors in three-valued logic, where None is unknown."""


def evaluate_or(left, right):
    return True if left or right else None if None in (left, right) else False


def evaluate_and(left, right):
    return False if left is False or right is False else None if None in (left, right) else True


def is_above(value, limit):
    return None if value is None else value > limit


EXPRESSIONS = {
    "a + b * 2": lambda a, b: None if None in (a, b) else a + b * 2,
    "a / b": lambda a, b: None if a is None or not b else a / b,
    "max(a, b)": lambda a, b: None if None in (a, b) else max(a, b),
    "coalesce(a, b)": lambda a, b: b if a is None else a,
    "a > 2 or b > 2": lambda a, b: evaluate_or(is_above(a, 2), is_above(b, 2)),
    "a > 2 and b > 2": lambda a, b: evaluate_and(is_above(a, 2), is_above(b, 2)),
    "a if b > 2 else 0": lambda a, b: (0 if a == 0 else None) if b is None else a if b > 2 else 0,
}
