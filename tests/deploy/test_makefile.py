"""How the Makefile selects an interpreter, and when it rebuilds .venv."""

import shutil
import subprocess
import sys

import pytest

from networks import ROOT
from programs import PATIENCE_S, program


@pytest.fixture
def checkout(tmp_path):
    """The Makefile's inputs, and an empty directory `path` that is the whole PATH."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "path").mkdir()
    return tmp_path


def write_old_python(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 11); $2"\n')
    path.chmod(0o755)


def dry_run_demo(checkout):
    return subprocess.run(
        [program("make"), "--dry-run", "demo"],
        cwd=checkout,
        env={"PATH": str(checkout / "path")},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


def test_without_python_3_15_it_says_how_to_get_it(checkout):
    write_old_python(checkout / "path/python3")
    result = dry_run_demo(checkout)
    assert result.returncode == 2
    assert "bayesd needs Python 3.15 or later, and found none (tried: python3 python3.15)" in result.stderr


@pytest.mark.parametrize("name", ["python3", "python3.15"])
def test_it_finds_python_under_either_name(checkout, name):
    (checkout / "path" / name).symlink_to(sys._base_executable)
    assert f"{checkout}/path/{name} -m venv" in dry_run_demo(checkout).stdout


@pytest.mark.parametrize("venv_python", ["current", "old", "removed"])
def test_it_rebuilds_only_a_stale_environment(checkout, venv_python):
    (checkout / "path/python3").symlink_to(sys._base_executable)
    python = checkout / ".venv/bin/python"
    write_old_python(python)
    if venv_python == "current":
        python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    elif venv_python == "removed":
        python.unlink()
        python.symlink_to(checkout / "missing")
    for name in ("pyvenv.cfg", "has-demo"):
        (checkout / ".venv" / name).touch()
    commands = dry_run_demo(checkout).stdout
    is_stale = venv_python != "current"
    assert ("-m venv --clear .venv" in commands, "pip install" in commands) == (is_stale, is_stale)
    assert "bayesd demo" in commands
