"""The systemd unit, as systemd's own tools read it."""

import re
import subprocess

import pytest

from networks import ROOT
from programs import BAYESD, program

PLAIN, TEMPLATE = ((ROOT / "deploy" / name).read_text() for name in ("bayesd.service", "bayesd@.service"))


@pytest.fixture(params=["bayesd.service", "bayesd@coast.service"])
def unit(request, tmp_path):
    text = TEMPLATE if "@" in request.param else PLAIN
    (path := tmp_path / request.param).write_text(text.replace("/opt/bayesd/current/bin/bayesd", str(BAYESD)))
    return path


def analyze(*arguments):
    result = subprocess.run([program("systemd-analyze"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_systemd_understands_every_line(unit):
    assert unit.name not in analyze("verify", unit)


def test_the_exposure_is_at_most_2(unit):
    [exposure] = re.findall(
        r"Overall exposure level .*: ([\d.]+)", analyze("security", "--offline=true", unit)
    )
    assert float(exposure) <= 2.0


def test_the_template_differs_only_where_it_names_its_instance():
    plain, template = ({line for line in text.splitlines() if line[:1] != "#"} for text in (PLAIN, TEMPLATE))
    assert all("%i" in line for line in template - plain)
    assert {line.partition("=")[0] for line in plain - template} == {
        "Description",
        "ExecStart",
        "StateDirectory",
    }
