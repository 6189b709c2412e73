"""A seeded mix of faults changes no transition that a subscriber sees.

Two real daemons get the same messages, each through its own Mosquitto. One is disturbed by the faults of
`fault_injection/schedule.py`. Its transitions must equal the other's, and those that the workload predicts.

- Storm sites report each state change once, mostly during an outage, and keep that state until both
  daemons have published the transition. A slow machine therefore changes no result.
- Each outage starts with a glitch: a `raise_after` and a `clear_after` are running, the backlog contradicts
  them, and the outage outlasts them. If the machine is too slow to end the glitch within the delay, either
  result is correct. Its two assets are then not compared, and the summary counts it as inconclusive.
- Meters send a steady load, whose exact sums detect one lost or duplicated message.
- A beacon's reading expires during the faults, and raises `silent`.

`BAYESD_TEST_SEED` selects the schedule, and `BAYESD_TEST_FULL=1` extends it to 200 faults. A user who
cannot mount a tmpfs gets no disk faults.

Excluded, because no daemon could match the undisturbed run:

- Event times and evidence ages, and the order of delayed transitions among assets. An outage shifts them.
- An outage longer than `max_age`, or a state that both starts and ends within one. A queued reading has no
  timestamp. For the same reason the `clear_after` glitch is on `overheating`: on `transformer_damage`, the
  contradicting reading would restart the outage's duration only at its arrival.
- A backlog of over 1,000 messages, which stock Mosquitto drops. The load pauses before that.
- SIGKILL of the broker, and traffic while it loses its sessions. It loses messages that it has acknowledged.
- A reading that is unacknowledged when the broker stops. QoS 1 lets its retry count as a second message.
- A restart on a full disk, which loses the readings since the last write. A read-only crash and a restored
  backup lose only an alarm that was raised and cleared meanwhile. `seq` may skip or repeat in these episodes.
- Commands during an outage, which the daemon refuses because their age is unknown.

A read-only remount under a running daemon is missing too: Linux refuses it while files are open for writing.
"""

import asyncio
import os
from collections import Counter
from pathlib import Path

import pytest

from fault_injection.deployment import deploy
from fault_injection.injector import Injector
from fault_injection.schedule import create_schedule
from fault_injection.workload import METER_COUNT, Workload
from gateways import assert_numbered_in_order, full_only, retains, size

SEED = int(os.environ.get("BAYESD_TEST_SEED", "1"))
MIN_FAULT_COUNT = size(14, 200)
STOCK_SETTINGS = "persistence true"  # Debian's file sets nothing else but paths
SHIPPED_SETTINGS = (Path(__file__).parents[2] / "deploy" / "mosquitto.conf").read_text()
COMPARED_FIELDS = ("asset", "alarm", "event", "active", "attention", "acknowledged", "degraded")


def list_transitions(events, asset_names):
    return [tuple(event[key] for key in COMPARED_FIELDS) for event in events if event["asset"] in asset_names]


def assert_same_transitions(workload, actual_events, expected_events):
    excluded_names = {asset.name for asset in workload.assets if not asset.is_compared}
    for name in {event["asset"] for event in (*actual_events, *expected_events)} - excluded_names:
        assert list_transitions(actual_events, {name}) == list_transitions(expected_events, {name})
    # Meters have no delays, so their order is defined across assets too.
    meter_names = {meter.name for meter in workload.meters}
    assert list_transitions(actual_events, meter_names) == list_transitions(expected_events, meter_names)


def assert_consecutive_seq(events, gap_indexes):
    assert len({event["epoch"] for event in events}) == 1
    previous_seq = 0
    for index, event in enumerate(events):
        assert event["seq"] == previous_seq + 1 or index in gap_indexes
        previous_seq = event["seq"]


@pytest.mark.parametrize(
    ("broker_settings", "suite_index"),
    [
        pytest.param(STOCK_SETTINGS, 0, id="stock"),
        pytest.param(SHIPPED_SETTINGS, 1, id="shipped", marks=full_only),
    ],
)
async def test_mixed_faults_give_the_transitions_of_an_undisturbed_run(
    tmp_path, broker_settings, suite_index
):
    async with (
        deploy(tmp_path / "disturbed", broker_settings, is_disturbed=True) as disturbed,
        deploy(tmp_path / "undisturbed", broker_settings, is_disturbed=False) as undisturbed,
    ):
        workload = Workload(SEED, disturbed.client, undisturbed.client)
        injector = Injector(SEED, workload, disturbed)
        for deployment in (disturbed, undisturbed):
            await workload.wait_until(deployment.daemon.is_live, "the first connection")
        load_task = asyncio.create_task(workload.generate_load())
        try:
            for faults in create_schedule(SEED, suite_index, MIN_FAULT_COUNT, disturbed.disk is not None):
                await injector.run_episode(faults)
            assert not load_task.done(), load_task.exception()
            await workload.audit_sums()

            actual_events, expected_events = disturbed.client.events, undisturbed.client.events
            await injector.check_retained_alarms()
            await retains(undisturbed.broker, expected_events)
            await workload.synchronize()  # so that a late duplicate transition is seen too
            assert_same_transitions(workload, actual_events, expected_events)
            assert_consecutive_seq(actual_events, injector.seq_gap_indexes)
            assert_numbered_in_order(expected_events)
            injector.check_error_log()
            assert undisturbed.daemon.errors() == []
            assert list(disturbed.daemon.state.glob("damaged-*")) == []
            counts = Counter((event["alarm"], event["event"]) for event in expected_events)
            assert counts["transformer_damage", "raised"] >= 3
            assert counts["transformer_damage", "cleared"] >= 3
            assert counts["worn", "raised"] == METER_COUNT
        except BaseException:
            print(f"BAYESD_TEST_SEED={SEED}, log: {disturbed.daemon.log}", *injector.timeline, sep="\n")
            raise
        finally:
            load_task.cancel()

    fault_counts = ", ".join(f"{count} {fault}" for fault, count in sorted(injector.fault_counts.items()))
    print(
        f"seed {SEED}, {injector.fault_counts.total()} faults ({fault_counts}), "
        f"{workload.message_count} messages, {len(actual_events)} events, "
        f"{workload.glitch_counts[False]} of {workload.glitch_counts.total()} glitches inconclusive"
    )
