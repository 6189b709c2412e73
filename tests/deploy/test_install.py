"""The installer, under a scratch root. The bundle's bayesd is a stand-in, since the real one must compile."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from networks import ROOT
from programs import PATIENCE_S
from storm_site import STORM

BASE_PYTHON = Path(sys._base_executable).resolve()
INSTALLER_PROGRAMS = (
    "basename cat chmod cp dirname env find flock install ln mkdir mktemp realpath rm sed sha256sum sync tail"
    " uname"
)

STAND_IN = """
import sys, tomllib
def main():
    with open(sys.argv[2], "rb") as file:
        tomllib.load(file)
    print("checked by", VERSION)
"""


def write_bundle(folder, version):
    pip = Path(pytest.importorskip("pip").__file__).parent
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    shutil.copytree(STORM, folder / "config" / "storm")
    (wheels := folder / "wheels").mkdir()
    with zipfile.ZipFile(wheels / "pip-0-py3-none-any.whl", "w") as wheel:
        for path in pip.rglob("*"):
            wheel.write(path, path.relative_to(pip.parent))
    with zipfile.ZipFile(wheels / f"bayesd-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stand_in.py", f"VERSION = {version}{STAND_IN}")
        for name, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: bayesd\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nbayesd = stand_in:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"bayesd-{version}.dist-info/{name}", text)
    (folder / "MACHINE").write_text(f"{platform.machine()}\n")
    subprocess.run("sha256sum wheels/* >SHA256SUMS", shell=True, cwd=folder, check=True)
    return folder


def install(bundle, root):
    command, environment = [bundle / "deploy" / "install", root], os.environ | {"PYTHON": sys.executable}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE_S)


def installed(root):
    """What answers to the name bayesd, and how many environments there are."""
    output = subprocess.check_output(
        [root / "usr/local/bin/bayesd", "check", STORM / "bayesd.toml"], text=True
    )
    return output.strip(), len(list(root.glob("opt/bayesd/venv.*")))


def test_an_upgrade_keeps_the_configuration_and_a_failed_one_changes_nothing(tmp_path):
    root, old, new = tmp_path / "root", write_bundle(tmp_path / "1", 1), write_bundle(tmp_path / "2", 2)
    config, model = root / "etc/bayesd/bayesd.toml", root / "etc/bayesd/storm.toml"
    assert install(old, root).returncode == 0
    assert installed(root) == ("checked by 1", 1)
    assert config.read_text() == (STORM / "bayesd.toml").read_text()
    assert (root / "usr/local/lib/systemd/system/bayesd.service").exists()
    assert (root / "usr/local/lib/systemd/system/bayesd@.service").exists()

    config.write_text("not TOML")
    model.write_text("# mine")
    refused = install(new, root)
    assert (refused.returncode, "was not installed" in refused.stderr) == (1, True)
    assert installed(root) == ("checked by 1", 1)

    config.write_text("# mine too")
    (enabled := root / "etc/systemd/system/multi-user.target.wants").mkdir(parents=True)
    (enabled / "bayesd@coast.service").symlink_to("/usr/local/lib/systemd/system/bayesd@.service")
    (coast := config.with_name("coast.toml")).write_text("not TOML")
    assert "cannot use " + str(coast) in install(new, root).stderr

    coast.write_text("")
    assert install(new, root).returncode == 0
    assert installed(root) == ("checked by 2", 1)
    assert (config.read_text(), model.read_text()) == ("# mine too", "# mine")


def test_a_damaged_bundle_is_refused(tmp_path):
    root, bundle = tmp_path / "root", write_bundle(tmp_path / "1", 1)
    os.truncate(bundle / "wheels" / "bayesd-1-py3-none-any.whl", 100)
    refused = install(bundle, root)
    assert (refused.returncode, "the bundle is damaged" in refused.stderr) == (1, True)
    assert list((root / "opt/bayesd").iterdir()) == []


def install_without_python_on_path(source, root, **environment):
    """Run the installer with a PATH that has no interpreter, unless the test put one in `root/path`."""
    (path_directory := root / "path").mkdir(parents=True, exist_ok=True)
    for name in INSTALLER_PROGRAMS.split():
        if not (path_directory / name).exists():
            (path_directory / name).symlink_to(shutil.which(name))
    return subprocess.run(
        [source / "deploy/install", root],
        env={"PATH": str(path_directory), **environment},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("bundle"), 1)


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_mock_python(path, setup_code):
    """An interpreter that runs `setup_code` before the installer's `-I -c PROBE ARGUMENTS`."""
    prefix = shlex.quote(f"import sys; {setup_code}")
    return write_script(path, f'probe=$3; shift 3; exec {BASE_PYTHON} -c {prefix}"$probe" "$@"')


def copy_python(prefix):
    """A relocated interpreter, whose real path is under `prefix`."""
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").symlink_to(Path(sys.base_prefix, "lib"))
    shutil.copy(BASE_PYTHON, prefix / "bin/python3.15")


@pytest.mark.parametrize(
    ("setup_code", "reason"),
    [
        ("sys.version_info = (3, 14, 2)", "it is Python 3.14, expected 3.15"),
        ("sys.version_info = (3, 16, 0)", "the bundle is for 3.15"),
        ("import platform; platform.machine = lambda: 'riscv64'", "it is Python 3.15 on riscv64"),
        ("sys.maxsize = 2**31 - 1", "32-bit"),
        ("sys.modules['_sqlite3'] = None", "it lacks the module _sqlite3"),
        ("sys._base_executable = sys.argv[1] + '/home/pi/python'", "the service cannot read"),
    ],
)
def test_an_unsuitable_interpreter_is_rejected_with_the_reason(tmp_path, bundle, setup_code, reason):
    root, python = tmp_path / "root", write_mock_python(tmp_path / "python", setup_code)
    result = install_without_python_on_path(bundle, root, PYTHON=str(python))
    assert result.returncode == 1
    assert reason in result.stderr
    assert list((root / "opt/bayesd").iterdir()) == []


def test_it_skips_an_unsuitable_interpreter_and_finds_the_next(tmp_path, bundle):
    root = tmp_path / "root"
    write_mock_python(root / "usr/bin/python3.15", "sys.maxsize = 2**31 - 1")
    copy_python(root / "opt/python3.15")
    result = install_without_python_on_path(bundle, root)
    assert result.returncode == 0, result.stderr
    assert (root / "opt/bayesd/current/bin/python").resolve() == root / "opt/python3.15/bin/python3.15"
    assert installed(root) == ("checked by 1", 1)


@pytest.mark.parametrize(
    ("is_bundle", "instruction"), [(True, "--with-python"), (False, "chmod +x /usr/local/bin/micromamba")]
)
def test_with_only_an_old_python_it_says_how_to_get_a_new_one(tmp_path, bundle, is_bundle, instruction):
    root, source = tmp_path / "root", bundle if is_bundle else ROOT
    write_mock_python(root / "path/python3", "sys.version_info = (3, 11, 2)")
    result = install_without_python_on_path(source, root)
    assert result.returncode == 1
    assert "it is Python 3.11, expected 3.15" in result.stderr
    assert instruction in result.stderr


def test_a_failed_download_of_python_installs_nothing(tmp_path):
    write_script(tmp_path / "path/micromamba", "exit 1")
    result = install_without_python_on_path(ROOT, tmp_path)
    assert result.returncode == 1
    assert "micromamba could not download Python 3.15" in result.stderr
    assert list((tmp_path / "opt/bayesd").iterdir()) == []


def test_a_bundled_interpreter_outlives_its_bundle_and_an_upgrade_without_one(tmp_path):
    root, old, new = tmp_path / "root", write_bundle(tmp_path / "1", 1), write_bundle(tmp_path / "2", 2)
    copy_python(old / "python")
    assert install_without_python_on_path(old, root).returncode == 0
    shutil.rmtree(old)
    assert installed(root) == ("checked by 1", 1)

    current = root / "opt/bayesd/current"
    result = install_without_python_on_path(new, root, PYTHON=str(current / "bin/python"))
    assert (result.returncode, "is deleted by the upgrade" in result.stderr) == (1, True)

    assert install_without_python_on_path(new, root).returncode == 0
    assert installed(root) == ("checked by 2", 1)
    assert (current / "bin/python").resolve() == current.resolve() / "python/bin/python3.15"
    command = [current / "bin/python", "-c", "import zoneinfo; print(zoneinfo.TZPATH[0])"]
    assert subprocess.check_output(command, env={}, text=True) == "/usr/share/zoneinfo\n"
