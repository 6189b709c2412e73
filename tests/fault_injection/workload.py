"""The readings and commands that both daemons receive, and the transitions that they must cause."""

import asyncio
import inspect
import itertools
import random
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from fault_injection.daemon_process import COMMAND_TOPIC, DELAY_S, LONG_OUTAGE_S
from gateways import WORN_AT
from programs import PATIENCE_S as TIMEOUT_S

METER_COUNT, STORM_ASSET_COUNT = 20, 8
PADDING = "x" * 400  # so that a snapshot is due about every 500 messages
MAX_BACKLOG = 700  # stock Mosquitto queues 1,000 messages for a client, and drops the rest
COMMAND_RETRY_S = 0.5


class AssetType(NamedTuple):
    topic: str
    alarm: str
    normal_fields: dict
    abnormal_fields: dict


STORM = AssetType("sites/north/{}/ups", "transformer_damage", {"status": "OL"}, {"status": "OB DISCHRG"})
THERMOSTAT = AssetType("thermostats/{}", "overheating", {"hot": False}, {"hot": True})
METER = AssetType("meters/{}", "fault", {"bad": False}, {"bad": True})
BEACON = AssetType("beacons/{}", "silent", {"noisy": False}, {"noisy": True})


@dataclass(eq=False)
class Asset:
    name: str
    type: AssetType
    is_abnormal: bool = False
    is_compared: bool = True
    expected: list[tuple[str, str]] = field(default_factory=list)  # (alarm, event)


class Workload:
    def __init__(self, seed, disturbed, undisturbed):
        self.assets, self.message_count = [], 0
        self.is_load_enabled = True
        self.glitch_counts = Counter()
        self._clients, self._undisturbed = (disturbed, undisturbed), undisturbed
        self._rng, self._load_rng = random.Random(seed), random.Random(seed + 1)
        self.meters = [self.add_asset("meter", METER) for _ in range(METER_COUNT)]
        self.marker, self._beacon = self.add_asset("marker", METER), self.add_asset("beacon", BEACON)
        storm_assets = [self.add_asset("site", STORM) for _ in range(STORM_ASSET_COUNT)]
        # The groups alternate, so that one's delays are still running during the other's faults.
        self._groups, self._group = itertools.cycle((storm_assets[::2], storm_assets[1::2])), []
        self._glitch_assets, self._glitch_started_at = [], 0.0
        self._totals = Counter()
        self._checkpoints = deque()  # (message_count, meter, transition count), for each meter transition
        self._applied_count = 0  # a lower bound on the messages that both daemons have applied

    def add_asset(self, prefix, asset_type):
        self.assets.append(asset := Asset(f"{prefix}{len(self.assets)}", asset_type))
        return asset

    def publish(self, topic, fields):
        self.message_count += 1
        for client in self._clients:
            client.publish(topic, fields)

    def report_state(self, asset, is_inverted=False, **extra_fields):
        fields = asset.type.abnormal_fields if asset.is_abnormal != is_inverted else asset.type.normal_fields
        self.publish(asset.type.topic.format(asset.name), fields | extra_fields)

    def toggle_state(self, asset, **extra_fields):
        asset.is_abnormal = not asset.is_abnormal
        asset.expected.append((asset.type.alarm, "raised" if asset.is_abnormal else "cleared"))
        self.report_state(asset, **extra_fields)

    async def wait_until(self, condition, description):
        """Poll `condition`, which may be async. Fail at once on any transition that is not expected."""
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            result = await condition() if inspect.iscoroutinefunction(condition) else condition()
            self._check_transitions()
            if result:
                return
            assert time.monotonic() < deadline, f"timeout after {TIMEOUT_S} s waiting for {description}"
            await asyncio.sleep(0.02)

    async def wait_for_transitions(self, assets, clients=None):
        for asset, client in itertools.product(assets, clients or self._clients):
            await self.wait_until(
                lambda asset=asset, client=client: _has_transitions(client, asset, len(asset.expected)),
                f"{asset.name} in the {client.name} run to have {asset.expected[-1:]}",
            )

    async def synchronize(self):
        """Return once both daemons have applied every message so far."""
        counts = [len(meter.expected) for meter in self.meters]
        self.toggle_state(self.marker)
        await self.wait_for_transitions([self.marker])
        for (meter, count), client in itertools.product(zip(self.meters, counts, strict=True), self._clients):
            assert _has_transitions(client, meter, count), (
                f"{client.name} run lost a message: {meter.name} has "
                f"{len(client.events_by_asset[meter.name])} transitions, expected {count}"
            )

    async def quiesce(self):
        """Stop the load, and wait until no message or transition is outstanding."""
        self.is_load_enabled = False
        await self.wait_for_transitions([asset for asset in self.assets if asset.is_compared])
        await self.synchronize()

    async def generate_load(self):
        """Each message adds its own amount to a sum, so that a loss and a duplicate cannot cancel out."""
        rng = self._load_rng
        while True:
            await asyncio.sleep(0.06)
            while self._checkpoints and all(
                _has_transitions(client, *self._checkpoints[0][1:]) for client in self._clients
            ):
                self._applied_count = self._checkpoints.popleft()[0]
            for _ in range(10 if self.is_load_enabled else 0):
                is_backlog_full = self.message_count - self._applied_count >= MAX_BACKLOG
                if is_backlog_full and self._checkpoints:
                    break
                meter, amount = rng.choice(self.meters), rng.randrange(1, 1000)
                self._totals[meter] += amount
                if rng.random() < 0.05 or is_backlog_full:
                    self.toggle_state(meter, used=amount, padding=PADDING)
                    self._checkpoints.append((self.message_count, meter, len(meter.expected)))
                else:
                    self.report_state(meter, used=amount, padding=PADDING)

    async def audit_sums(self):
        """`worn` is each meter's last transition, unless its sum is off by as little as 1."""
        await self.quiesce()
        for meter, total in self._totals.items():
            self.report_state(meter, used=WORN_AT - total - 1)
            self.toggle_state(meter)
            self.report_state(meter, used=1)
            meter.expected.append(("worn", "raised"))
        await self.synchronize()

    async def start_episode(self):
        """With both daemons live: renew readings, acknowledge an alarm, and start one state change."""
        self._group = self._rng.sample(group := next(self._groups), len(group))
        await self.wait_for_transitions([*self._group, self._beacon])
        self.publish("weather/north/alert", {"active": True})
        # The other group is not renewed: its last state change must have no second report.
        for asset in (*self._group, *self._glitch_assets):
            self.report_state(asset)
        if raised := [asset for asset in self._group if asset.expected[-1:] == [(STORM.alarm, "raised")]]:
            await self._acknowledge_alarm(raised[0])

    def start_timers(self):
        """Start a delay and a `max_age` that nothing contradicts. Both daemons must be live."""
        self.toggle_state(self._group[0])
        self.report_state(self._beacon)
        if self._beacon.expected:
            self._beacon.expected.append(("silent", "cleared"))
        self._beacon.expected.append(("silent", "raised"))

    def change_states(self):
        for asset in self._group[1:3]:
            self.toggle_state(asset)

    async def prepare_glitches(self):
        """Provide an inactive alarm and an acknowledged one, unless those of the last glitch are usable."""
        if not self._glitch_assets:
            self._glitch_assets = [self.add_asset("site", STORM), self.add_asset("thermostat", THERMOSTAT)]
            self.toggle_state(thermostat := self._glitch_assets[1])
            await self.wait_for_transitions([thermostat])
            await self._acknowledge_alarm(thermostat)

    async def start_glitches(self):
        """Start a `raise_after` and a `clear_after`. Return the monotonic time by which both would expire."""
        self._glitch_started_at = time.monotonic()
        for asset in self._glitch_assets:
            asset.is_compared = False
            self.report_state(asset, is_inverted=True)
        await self.synchronize()
        await asyncio.sleep(LONG_OUTAGE_S)
        return time.monotonic() + DELAY_S

    async def end_glitches(self):
        """Contradict both delays. The disturbed daemon must be stopped or disconnected."""
        for asset in self._glitch_assets:
            self.report_state(asset)
        self.toggle_state(self.marker)
        await self.wait_for_transitions([self.marker], [self._undisturbed])
        # If this machine took longer than the delay, either result is correct for these two assets.
        is_conclusive = time.monotonic() - self._glitch_started_at < DELAY_S
        self.glitch_counts[is_conclusive] += 1
        for asset in self._glitch_assets:
            asset.is_compared = is_conclusive
        if not is_conclusive:
            self._glitch_assets = []

    async def _acknowledge_alarm(self, asset):
        asset.expected.append((asset.type.alarm, "acknowledged"))
        command_id, retry_at = f"{asset.name}-{len(asset.expected)}", 0.0
        command = {"id": command_id, "command": "ack", "asset": asset.name, "alarm": asset.type.alarm}

        def retry_command():
            # Commands are delivered at QoS 0, and their id makes a retry idempotent.
            nonlocal retry_at
            if time.monotonic() >= retry_at:
                retry_at = time.monotonic() + COMMAND_RETRY_S
                self.publish(COMMAND_TOPIC, command)
            return all(_has_transitions(client, asset, len(asset.expected)) for client in self._clients)

        await self.wait_until(retry_command, f"the acknowledgement of {asset.name}")

    def _check_transitions(self):
        for client, asset in itertools.product(self._clients, self.assets):
            client.collect_events()
            actual = [(event["alarm"], event["event"]) for event in client.events_by_asset[asset.name]]
            assert not asset.is_compared or actual == asset.expected[: len(actual)], (
                f"{client.name} run: {asset.name} has transitions {actual}, expected {asset.expected}"
            )


def _has_transitions(client, asset, count):
    client.collect_events()
    return len(client.events_by_asset[asset.name]) >= count
