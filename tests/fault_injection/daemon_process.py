"""A real daemon on the storm example, with shortened durations and a few independent alarms."""

from gateways import WORN_AT, Gateway
from storm_site import write_config

LONG_OUTAGE_S = 0.3
DELAY_S = 2  # every `raise_after` and `clear_after` that is not 0
COMMAND_TOPIC = "bayesd/commands/gw1"

EXTRA_NODES = "".join(
    f"[nodes.{cause}]\ntable = [0.9, 0.1]\n"
    f'[nodes.{symptom}]\nparents = ["{cause}"]\ntable = [[0.999, 0.001], [0.01, 0.99]]\n'
    for cause, symptom in (("Fault", "Bad"), ("Worn", "Used"), ("Overheating", "Hot"), ("Jammed", "Noisy"))
)
EXTRA_CONFIG = f"""
[sensors]
bad = {{ topic = "meters/{{asset}}", field = "bad", max_age = "1h" }}
used = {{ topic = "meters/{{asset}}", field = "used", max_age = "1h" }}
hot = {{ topic = "thermostats/{{asset}}", field = "hot", max_age = "5m" }}
noisy = {{ topic = "beacons/{{asset}}", field = "noisy", max_age = "1s" }}
[evidence]
Bad.sensor = "bad"
Used = {{ sensor = "used", stat = "sum", window = "2h", bins = [{WORN_AT}] }}
Hot.sensor = "hot"
Noisy.sensor = "noisy"
[alarms.worn]
when.Worn = true
raise_at = 0.7
[alarms.overheating]
when.Overheating = true
raise_at = 0.7
raise_after = "{DELAY_S}s"
clear_after = "{DELAY_S}s"
[alarms.fault]
when.Fault = true
raise_at = 0.7
raise_after = "0s"
summary = "Fault"
"""


class DaemonProcess(Gateway):
    def __init__(self, directory, broker, broker_url):
        super().__init__(directory, broker)
        self.config = write_config(directory, broker_url, self.http_port, LONG_OUTAGE_S, f"{DELAY_S}s")
        self.revision = 0
        self._replace_in_config("[mqtt]\n", "[mqtt]\ncommands = true\n")
        self._replace_in_config("[state]\n", "[state]\njournal_mib = 4\n")
        self._replace_in_config('max_age = "2m"', 'max_age = "5m"')
        self._replace_in_config("clear_at = 0.3\n", f'clear_at = 0.3\nclear_after = "{DELAY_S}s"\n')
        self._replace_in_config("[http]\n", f"{EXTRA_CONFIG}[http]\n")
        self._replace_in_config('summary = "', 'summary = "Revision 0: ')
        with (directory / "storm.toml").open("a") as model_file:
            model_file.write(EXTRA_NODES)

    def edit_summaries(self):
        """Change the configuration's fingerprint, but not the diagnosis."""
        self._replace_in_config(f"Revision {self.revision}:", f"Revision {self.revision + 1}:")
        self.revision += 1

    async def has_metric(self, name, expected):
        """False also while the process is starting, and does not yet answer over HTTP."""
        assert self.process.poll() is None, f"the daemon exited with status {self.process.returncode}"
        try:
            return await self.metric(name) == expected
        except ConnectionError:
            return False

    async def is_live(self):
        return await self.has_metric("mqtt_connected", 1) and await self.has_metric("mqtt_catching_up", 0)

    def _replace_in_config(self, old, new):
        text = self.config.read_text()
        assert old in text, f"{self.config} does not contain {old!r}"
        self.config.write_text(text.replace(old, new))
