"""Expressions over sensors that have no reading."""

import pytest

from bayesd.notation.expressions import Expression
from sites import Scenario

READINGS = {"high": 4, "zero": 0.0, "missing": None, "word": "on line"}


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "missing or high": True,
        "missing or zero": None,
        "missing and zero": False,
        "high and missing": None,
        "not missing": None,
        "not (missing and zero)": True,
        "high / zero > 1 or high": True,
        "missing == 'on line'": None,
        "missing != 'on line'": None,
        "missing < high < 1": False,
        "1 < high < missing": None,
        "high if high else missing": 4,
        "1 if missing else 2": None,
        "high if missing else 4": 4,
        "max(high, missing)": None,
        "coalesce(missing, zero, high)": 0,
        "coalesce(high / zero, high * 1e299 * 1e299, 7)": 7,
        "coalesce(missing, missing + 1)": None,
        "coalesce(missing, word) == 'On Line'": True,
    }.items(),
)
def test_the_result_is_known_if_the_unknown_operands_cannot_change_it(text, expected):
    expression = Expression(text, READINGS)
    assert expression.evaluate([READINGS[name] for name in expression.inputs]) == expected


def test_a_derived_sensor_follows_the_inputs_that_have_a_reading(tmp_path):
    config = """
    sensors.a = { topic = "a", max_age = "1m" }
    sensors.b = { topic = "b", max_age = "1m" }
    sensors.either.expr = "a or b"
    evidence.A.sensor = "either"
    """
    site = Scenario(tmp_path, config)
    assert site.send("a", "on").finding("A") == "true"
    assert site.send("a", "off").finding("A") is None
    assert site.at(30).send("b", "off").finding("A") == "false"
    assert site.at(61).finding("A") is None
    assert site.send("b", "on").finding("A") == "true"
    assert site.at(122).finding("A") is None
