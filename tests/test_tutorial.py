"""The tutorial, typed as it stands, against a real broker."""

import os
import re
import subprocess

from networks import ROOT
from programs import BAYESD, LOOPBACK, PATIENCE_S, free_port, program, until

TEXT = (ROOT / "docs/tutorial.md").read_text()


async def test_every_command_prints_what_the_tutorial_shows(tmp_path, mosquitto):
    (tmp_path / "scenarios").mkdir()
    for name, content in re.findall(r"```toml\n# (\S+)\n(.*?)```", TEXT, re.DOTALL):
        (tmp_path / name).write_text(content.replace(":1883", f":{mosquitto.port}"))
    with (tmp_path / "bayesd.toml").open("a") as config:
        config.write(f'[http]\nlisten = "{LOOPBACK}:{free_port()}"')
    program("mosquitto_pub")
    environment = os.environ | {
        "PATH": f"{BAYESD.parent}:{os.environ['PATH']}",
        "XDG_STATE_HOME": str(tmp_path),
    }
    place, log = {"cwd": tmp_path, "env": environment, "text": True}, tmp_path / "log"
    assert "warning" not in subprocess.check_output(
        [BAYESD, "check", "bayesd.toml"], stderr=subprocess.STDOUT, **place
    )

    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", TEXT, re.MULTILINE)
    assert len(steps) == 7
    with (
        log.open("w") as output,
        subprocess.Popen([BAYESD, "run", "bayesd.toml"], stderr=output, **place) as daemon,
    ):
        try:
            await until(lambda: "connected to the broker" in log.read_text())
            for command, shown in steps:
                command = re.sub(r"^mosquitto_\w+", rf"\g<0> -h {LOOPBACK} -p {mosquitto.port}", command)
                printed = subprocess.check_output(command, shell=True, timeout=PATIENCE_S, **place)
                assert re.fullmatch(re.escape(shown).replace("…", ".*"), printed), printed
        finally:
            daemon.terminate()
