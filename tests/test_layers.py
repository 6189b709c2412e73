"""What may import what, as docs/architecture.md has it."""

import re
import subprocess
import sys

from networks import ROOT, STORM

DAEMON = ROOT / "daemon/bayesd"


def sources(part):
    return [*(DAEMON / part).rglob("*.py"), *DAEMON.glob(f"{part}.py")]


def test_each_part_imports_only_from_those_above_it_in_the_table():
    rows = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert set(rows) == {path.stem for path in DAEMON.iterdir() if path.stem[0] != "_"} - {"py"}
    for place, part in enumerate(rows):
        for path in sources(part):
            imported = set(re.findall(r"from bayesd(?:\.| import )(\w+)", path.read_text()))
            assert imported <= set(rows[: place + 1]), path


def test_the_core_has_no_io_and_no_clock():
    for path in sources("core"):
        assert not re.search(r"^(import|from) (asyncio|socket|time|os|pathlib)\b", path.read_text(), re.M), (
            path
        )


def test_the_daemon_uses_the_engines_public_names_and_the_engine_knows_no_daemon():
    assert not [path for path in DAEMON.rglob("*.py") if "from bayesd_engine." in path.read_text()]
    assert not [
        path for path in (ROOT / "engine").rglob("*.py") if re.search(r"from bayesd\b", path.read_text())
    ]


def test_with_a_warm_cache_a_site_loads_without_numbas_compiler():
    script = (
        "import sys, pathlib, bayesd.config; bayesd.config.load_site(pathlib.Path(sys.argv[1]));"
        "print('numba.np.linalg' in sys.modules)"
    )
    command = [sys.executable, "-c", script, STORM.with_name("bayesd.toml")]
    assert [subprocess.check_output(command, text=True) for _ in range(2)][-1] == "False\n"
