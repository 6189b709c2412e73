"""Fails unless constraints.txt pins exactly what the extras need, with wheels for x86-64 and aarch64."""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS_PATH = ROOT / "constraints.txt"
MACHINES = ("x86_64", "aarch64")
# pip takes each tag literally, so name every glibc up to 2.28, as deploy/bundle does.
PLATFORM_PREFIXES = ("manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 29)))


def normalize_pin(pin: str) -> str:
    name, separator, version = pin.partition("==")
    return re.sub(r"[-_.]+", "-", name).lower() + separator + version


def read_requirements() -> list[str]:
    """The dependencies, every extra, and pip, which the bundle includes."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [["pip"], project["dependencies"], *project["optional-dependencies"].values()]
    return [requirement for group in groups for requirement in group if not requirement.startswith("bayesd[")]


def resolve_wheels(machine: str) -> set[str]:
    """The pins that pip selects for `machine` from wheels alone. Exits if there is no solution."""
    with tempfile.TemporaryDirectory() as target_directory:
        command = [
            *(sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--report=-"),
            *("--ignore-installed", "--only-binary=:all:", "--python-version=3.15"),
            *(f"--target={target_directory}", f"--constraint={CONSTRAINTS_PATH}"),
            *(f"--platform={prefix}_{machine}" for prefix in PLATFORM_PREFIXES),
            *read_requirements(),
        ]
        result = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if result.returncode:
        sys.exit(f"constraints.txt cannot be satisfied with wheels for Python 3.15 on {machine}")
    packages = [item["metadata"] for item in json.loads(result.stdout)["install"]]
    return {normalize_pin(f"{package['name']}=={package['version']}") for package in packages}


def main() -> None:
    lines = CONSTRAINTS_PATH.read_text().splitlines()
    pins = {normalize_pin(line) for line in lines if line and not line.startswith("#")}
    for machine in MACHINES:
        resolved = resolve_wheels(machine)
        if resolved != pins:
            missing, unused = sorted(resolved - pins), sorted(pins - resolved)
            sys.exit(f"constraints.txt on {machine}: missing pins {missing}, unused pins {unused}")
        print(f"constraints.txt: all {len(pins)} pins have wheels for {machine}")


if __name__ == "__main__":
    main()
