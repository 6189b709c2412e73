"""A reboot after which no clock can say how long the daemon was stopped."""

import pytest

from bayesd.core import Moment
from brokerless import Gateway
from gateways import MODEL

CONFIG = """
[sensors]
bad = { topic = "sites/{asset}", field = "bad", max_age = "never" }
used = { topic = "sites/{asset}", field = "used", max_age = "1d" }
[evidence]
Bad = { sensor = "bad", stat = "duration", bins = [600] }
Used.sensor = "used"
[alarms]
fault = { when.Fault = true, raise_at = 0.7, raise_after = "0s" }
worn = { when.Worn = true, raise_at = 0.7, raise_after = "0s" }
"""


def reboot(gateway, ending):
    getattr(gateway, ending)()
    gateway.boot, gateway.wall_is_set = f"{gateway.boot}+", False
    gateway.now = Moment(20.0, gateway.now.wall)
    return gateway.start()


def inspect_asset(gateway):
    return gateway.service.core.inspect("s1", gateway.service.core.moment)


async def list_transitions_after(gateway, seconds):
    gateway.wait(seconds).service.driver.answered()
    return [transition[1:] for transition in (await gateway.write()).transitions()]


@pytest.mark.parametrize("ending", ["kill", "stop"])
async def test_reading_without_max_age_survives_and_its_duration_omits_the_downtime(
    tmp_path, monkeypatch, ending
):
    gateway = Gateway(tmp_path, monkeypatch, CONFIG, MODEL).send_reading("s1", bad=True, used=False)
    reboot(reboot(gateway, ending), ending)
    assert inspect_asset(gateway).readings == {"bad": True, "used": None}
    assert await list_transitions_after(gateway, 590) == []
    assert await list_transitions_after(gateway, 20) == [("fault", "raised")]
    gateway.stop()


@pytest.mark.parametrize("ending", ["kill", "stop"])
async def test_manual_finding_keeps_its_remaining_time(tmp_path, monkeypatch, ending):
    gateway = Gateway(tmp_path, monkeypatch, CONFIG, MODEL).send_reading("s1", bad=False)
    gateway.run_command("enter", "s1", node="Used", state=True, lasts="1h")
    assert await list_transitions_after(reboot(gateway, ending), 3590) == [("worn", "raised")]
    assert inspect_asset(gateway).findings["Used"] == "true"
    await list_transitions_after(gateway, 20)
    assert inspect_asset(gateway).findings["Used"] is None
    gateway.stop()


async def test_active_alarm_on_a_duration_without_max_age_does_not_clear(tmp_path, monkeypatch):
    gateway = Gateway(tmp_path, monkeypatch, CONFIG, MODEL).send_reading("s1", bad=True)
    assert await list_transitions_after(gateway, 700) == [("fault", "raised")]
    reboot(gateway, "kill")
    for _ in range(3):
        assert ("fault", "cleared") not in await list_transitions_after(gateway, 300)
    assert [alarm.degraded for _, alarm in gateway.stop().service.core.standing_alarms()] == [False]
