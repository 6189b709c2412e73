"""Alarms and status on the selected broker."""

import json

from contract.daemon_process import BAD, GOOD, list_transitions, wait_for_retained, wait_for_transition


async def test_alarm_raises_and_clears_and_its_latest_event_is_retained(stock_broker, daemon, observer):
    await daemon.start()
    for payload, event_type, is_active in ((BAD, "raised", True), (GOOD, "cleared", False)):
        await observer.publish("sites/s1", payload)
        await wait_for_transition(observer, "s1", event_type)
        retained_event = await wait_for_retained(stock_broker, "bayesd/alarms/s1/fault", active=is_active)
        assert retained_event == json.loads(observer.get_payloads("bayesd/events/s1/fault")[-1])
    assert list_transitions(observer, "s1") == ["raised", "cleared"]
    assert daemon.errors() == []


async def test_status_is_online_while_running_and_offline_after_sigterm_or_sigkill(stock_broker, daemon):
    topic = "bayesd/status/gw"
    for stop_daemon in (daemon.stop, daemon.kill):
        await daemon.start()
        assert await wait_for_retained(stock_broker, topic, status="online") == {"status": "online"}
        stop_daemon()
        assert await wait_for_retained(stock_broker, topic, status="offline") == {"status": "offline"}
