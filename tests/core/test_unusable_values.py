"""Values that are present but unusable, and laboratory values, from payload to reading."""

import json

import pytest

from bayesd.config import load_site
from bayesd.core.intake.converter import uses_of
from bayesd.core.intake.reader import Reader
from bayesd.errors import ConfigError, Unreadable, UnusableValueError
from commands import bayesd
from sites import write_site

CONFIG = '[sensors.s]\ntopic = "s"\nmax_age = "1m"\n%s\n[evidence.A]\nsensor = "s"\n%s'
BINS = "bins = [1]"
COUNT = 'stat = "count"\nwindow = "1h"\nbins = [3]'
COMPARED = "[sensors.derived]\nexpr = \"s == 'OB'\""

ERROR_TEXTS = [
    "Error: Data stale",
    "ERR DATA-STALE",
    "Error: Driver not connected",
    "upsc: Error: Unknown UPS",
    "I/O Timeout",
    "Bad Input",
    "Comm Fail",
    "Pt Created",
    "Intf Shut",
    "Scan Off",
    "Calc Failed",
    "No Data",
    "Bad",
    "BadCommunicationError",
    "Bad_NotConnected",
    "[-11059] No Good Data For Calculation",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#NAME?",
    "#WERT!",
    "Err:502",
    "503 Service Unavailable",
    "HTTP/1.1 504 Gateway Time-out",
    "HTTP 500",
    "timeout",
    "Read timed out",
    "ERROR",
    "connection refused",
    "[Errno 111] Connection refused",
    "111 Connection refused",
    "ECONNREFUSED",
    "[ERROR] code 7",
    "java.net.SocketTimeoutException: 30",
    "Traceback (most recent call last):",
    "No response",
    "Unknown error",
]


def make_reader(tmp_path, sensor_keys="", evidence_keys=""):
    [kind] = load_site(write_site(tmp_path, CONFIG % (sensor_keys, evidence_keys))).kinds
    return Reader(kind.sensors[0], uses_of(kind.sensors[0], kind))


def read_payload(reader, payload):
    [sample] = reader.samples(reader.decode(payload.encode()))
    return reader.read(sample)


@pytest.mark.parametrize(
    ("sensor_keys", "evidence_keys", "template"),
    [
        ("", BINS, None),
        ("", "", None),
        ("", COMPARED, None),
        ("", 'stat = "silence"\nbins = [60]', None),
        ('token = "OB"', "", None),
        ('token = "OB"\nfalse_token = "OL"', "", None),
        ("pattern = '\\d+'", BINS, None),
        ('field = "v"\ntoken = "OB"', "", '{"v": %s}'),
        ("field = \"v == 'OB'\"", "", '{"v": %s}'),
        ('field = "abs(v)"', BINS, '{"v": %s}'),
        ('field = "to_number(v)"', BINS, '{"v": %s}'),
        ('format = "influx"\nfield = "fields.v"', BINS, "ups v=%s"),
        ('format = "senml"\ntoken = "OB"', "", '[{"n": "v", "vs": %s}]'),
    ],
)
def test_an_error_text_is_unusable(tmp_path, sensor_keys, evidence_keys, template):
    reader = make_reader(tmp_path, sensor_keys, evidence_keys)
    for text in ERROR_TEXTS:
        with pytest.raises(UnusableValueError):
            pytest.fail(
                f"{text} reads {read_payload(reader, template % json.dumps(text) if template else text)}"
            )


@pytest.mark.parametrize(
    ("sensor_keys", "evidence_keys", "payload", "cause"),
    [
        ("", 'map = { open = "true" }', "closed", "'closed' is not a state's name"),
        ("", "", "7", "7.0 is not a state's name"),
        ("", "", "<2", "'<2' is not a state's name"),
        ("", BINS, "ND", "'nd' is not a number"),
        ("", BINS, "1,234", '"1,234" could mark'),
        ("", BINS, "<1,234", '"1,234" could mark'),
        ("", BINS, '{"v": 1}', "expected one value"),
        ("", COMPARED, '{"v": 1}', "expected one value"),
        ("bit = 1", "", "2.5", "2.5 is not a whole number"),
        ("bit = 1", "", "<4", "'<4' is not"),
        ("pattern = 'v=(.*)'", BINS, "w=1", "'w=1' does not match"),
        ('token = "on"', "", "Error on line 3", "is an error text"),
        ('token = "input"', "", "Bad Input", "is an error text"),
        ('token = "connected"', "", "Driver not connected", "is an error text"),
        ('token = "error"', "", "I/O Timeout", "is an error text"),
        ('token = "OB"\nfalse_token = "OL"', "", "BYPASS", "'bypass' has neither token"),
        ("", COUNT, "I/O Timeout", "is an error text"),
    ],
)
def test_the_cause_describes_the_unusable_value(tmp_path, sensor_keys, evidence_keys, payload, cause):
    with pytest.raises(UnusableValueError, match=cause):
        read_payload(make_reader(tmp_path, sensor_keys, evidence_keys), payload)


def test_other_text_without_the_token_is_false(tmp_path):
    reader = make_reader(tmp_path, 'token = "OB"')
    texts = ["OL CHRG", "no error", "NO_ERROR", "Error: none", "OL error=0", "mains failure", "fault"]
    texts += ["Shutdown", "Bad battery", "failed to start", "Errand", "OL timeout=30", "disconnected"]
    assert {text: read_payload(reader, text) for text in texts} == dict.fromkeys(texts, False)


@pytest.mark.parametrize(
    ("sensor_keys", "evidence_keys", "payload", "expected"),
    [
        ('token = "error"', "", "Error: disk full", True),
        ('token = "OB"', "", "OB fan error", True),
        ('token = "good"\nfalse_token = "bad"', "", "Bad", False),
        ("", 'map = { "Comm Fail" = "true" }', "comm fail", "comm fail"),
        ("pattern = '^\\w+'", 'map = { error = "true" }', "Error: 12", "error"),
        ("pattern = 'error (\\d+)'", BINS, "Error 12", 12),
        ("field = \"v == 'error'\"", "", '{"v": "error"}', True),
        ("", COUNT, "Error: disk full", "error: disk full"),
        ("", BINS, "500 ms timeout", 500),
        ('text_values = { ND = "<1", none = 0 }\nscale = 10', BINS, "nd", 5),
        ('text_values = { ND = "<1", none = 0 }', BINS, "None", 0),
    ],
)
def test_text_that_the_configuration_selects_is_a_reading(
    tmp_path, sensor_keys, evidence_keys, payload, expected
):
    assert read_payload(make_reader(tmp_path, sensor_keys, evidence_keys), payload) == expected


@pytest.mark.parametrize(
    ("sensor_keys", "evidence_keys", "payload"),
    [('field = "v"', BINS, '{"v": "Error'), ("", BINS, '["error", '), ('pattern = "disk"', COUNT, "started")],
)
def test_malformed_json_and_a_filtered_event_do_not_withdraw(tmp_path, sensor_keys, evidence_keys, payload):
    with pytest.raises(Unreadable) as raised:
        read_payload(make_reader(tmp_path, sensor_keys, evidence_keys), payload)
    assert raised.type is Unreadable


def test_a_censored_value_reads_as_half_its_limit_or_as_the_limit(tmp_path):
    reader = make_reader(tmp_path, "", BINS)
    expected = {"<1": 0.5, "< 0.5 ppm": 0.25, "≤1": 0.5, "<=1": 0.5, "<0,5": 0.25, "<1e-2": 0.005}
    expected |= {">1000": 1000, "≥ 5": 5, "<0": 0, "<-40": -40, ">-3": -3}
    assert {text: read_payload(reader, text) for text in expected} == expected


@pytest.mark.parametrize("entries", ['{ ND = "low" }', '{ ND = "1,234" }', "{ 999 = 0 }", '["ND"]'])
def test_invalid_text_values_are_rejected(tmp_path, entries):
    with pytest.raises(ConfigError, match="text_values"):
        make_reader(tmp_path, f"text_values = {entries}", BINS)


def test_read_explains_the_withdrawal(tmp_path):
    output = bayesd("read", write_site(tmp_path, CONFIG % ('token = "OB"', "")), "s", "Comm Fail").out
    assert "withdraws the reading as unreadable: 'comm fail' is an error text" in output


@pytest.mark.parametrize(
    ("mapping", "expected_states"),
    [
        ('{ open = "true" }', ["false"]),
        ('{ true = "false" }', ["true"]),
        ('{ open = "true", closed = "false" }', []),
        ('{ on = "true" }', []),
        ('{ offline = "true" }', []),
    ],
)
def test_check_warns_of_a_state_that_no_reading_maps_to(tmp_path, mapping, expected_states):
    _, out, err = bayesd("check", write_site(tmp_path, CONFIG % ("", f"map = {mapping}")))
    warned = [state for state in ("false", "true") if f'no reading maps to the state "{state}"' in out + err]
    assert warned == expected_states
