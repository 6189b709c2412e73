"""Injects an episode's faults into one daemon, its link, its broker and its disk."""

import asyncio
import math
import random
import shutil
import signal
import time
from collections import Counter
from functools import partial

from fault_injection.kill_phases import KILL_PHASES, kill_in_phase
from fault_injection.schedule import DISK_FAULTS, OUTAGE_FAULTS, ROLLBACK_FAULTS, STOP_FAULTS, Fault
from fault_injection.workload import METER
from gateways import retains

RELOAD_COUNTER = 'reloads_total{result="ok"}'
MAX_FILLER_MESSAGES = 200  # of 50 kB; the journal reserves 1 MiB at a time


class Injector:
    def __init__(self, seed, workload, deployment):
        self.timeline, self.fault_counts = [], Counter()
        self.seq_gap_indexes = set()  # of the events whose `seq` need not follow that of the previous one
        self._rng, self._workload, self._deployment = random.Random(seed), workload, deployment
        self._daemon, self._client = deployment.daemon, deployment.client
        self._proxy, self._disk = deployment.proxy, deployment.disk
        self._started_at, self._allowed_error_count = time.monotonic(), 0

    async def run_episode(self, faults):
        """Starts and ends with the daemon live, and with no fault in effect."""
        self._record(f"episode: {' + '.join(faults)}")
        await self._workload.start_episode()
        first_event_index = len(self._client.events)
        if Fault.SESSION_LOSS in faults:
            await self._lose_session()
        elif ROLLBACK_FAULTS.intersection(faults):
            await self._roll_back_store(*faults)
        else:
            await self._inject_under_load(faults)
        await self._workload.synchronize()
        self._workload.is_load_enabled = True

        summary = self._client.events_by_asset[self._workload.marker.name][-1]["summary"]
        expected_prefix = f"Revision {self._daemon.revision}:"
        assert summary.startswith(expected_prefix), f"summary is {summary!r}, expected {expected_prefix!r}"
        if (DISK_FAULTS | ROLLBACK_FAULTS).intersection(faults):
            self._allowed_error_count = len(self._daemon.errors())
            self.seq_gap_indexes.update(range(first_event_index, len(self._client.events)))
        self.check_error_log()

    def check_error_log(self):
        errors = self._daemon.errors()[self._allowed_error_count :]
        assert not errors, f"the daemon logged errors with no disk fault in effect: {errors}"

    async def check_retained_alarms(self):
        self._record("checking that the retained alarms equal the latest events")
        await retains(self._deployment.broker, self._client.events)

    async def _inject_under_load(self, faults):
        if Fault.DISK_FULL in faults:
            await self._fill_disk()
        if has_outage := bool(OUTAGE_FAULTS.intersection(faults)):
            await self._workload.prepare_glitches()
        self._workload.start_timers()
        if has_outage:
            await self._inject_outage(faults)
        else:
            self._throttle_link(faults)
            self._workload.change_states()
            await self._reload_config(faults)
        await self._wait_until_live()
        self._proxy.latency_s, self._proxy.bytes_per_s = 0.0, math.inf
        if DISK_FAULTS.intersection(faults):
            await self._workload.synchronize()
            self._disk.repair()
            self._record("disk repaired")
            await self._wait_for_metric("store_ok", 1)

    async def _inject_outage(self, faults):
        """Keep the daemon from the broker until the running delays are overdue and contradicted."""
        stops_daemon = bool(STOP_FAULTS.intersection(faults))
        delays_expire_at = await self._workload.start_glitches()
        self._throttle_link(faults)
        self._proxy.stall_new_connections()
        if stops_daemon:
            await self._reload_config(faults, waits=False)
        await self._disconnect_daemon(faults)
        await self._workload.end_glitches()
        self._workload.change_states()
        if Fault.BROKER_RESTART in faults:
            await self._start_broker()
        await self._flush_publisher()
        if not stops_daemon:
            await self._reload_config(faults)
        remaining_s = max(delays_expire_at - time.monotonic(), 0)
        asyncio.get_running_loop().call_later(remaining_s, self._proxy.resume_new_connections)
        if stops_daemon:
            # A start takes about a second, so the delays expire before some starts and after others.
            await asyncio.sleep(remaining_s - self._rng.uniform(0.5, 1.5))
            await self._restart_daemon(faults)

    async def _disconnect_daemon(self, faults):
        if Fault.LINK_CUT in faults:
            self._record_fault(Fault.LINK_CUT)
            self._proxy.cut_connections()
        if Fault.SIGKILL in faults:
            self._record_fault(Fault.SIGKILL)
            self._daemon.kill()
        if Fault.SIGTERM in faults:
            self._record_fault(Fault.SIGTERM)
            await asyncio.to_thread(self._daemon.stop)
        if Fault.BROKER_RESTART in faults:
            await self._stop_broker(Fault.BROKER_RESTART)
        if STOP_FAULTS.isdisjoint(faults):
            await self._wait_for_metric("mqtt_connected", 0)

    async def _restart_daemon(self, faults):
        if Fault.RELOAD not in faults:
            self._edit_config(faults)
        if Fault.READ_ONLY_START in faults:
            self._record_fault(Fault.READ_ONLY_START)
            self._disk.remount_read_only()
        phases = [fault for fault in faults if fault in KILL_PHASES]
        for phase in self._rng.sample(phases, len(phases)):
            self._launch_daemon()
            await asyncio.to_thread(kill_in_phase, self._daemon, phase, self._rng)
            self._record_fault(phase)
        self._launch_daemon()

    def _edit_config(self, faults):
        if Fault.EDIT in faults:
            self._record_fault(Fault.EDIT)
            self._daemon.edit_summaries()

    async def _reload_config(self, faults, waits=True):
        if Fault.RELOAD in faults:
            reload_count = await self._daemon.metric(RELOAD_COUNTER)
            self._edit_config(faults)
            self._record_fault(Fault.RELOAD)
            self._daemon.process.send_signal(signal.SIGHUP)
            if waits:
                await self._wait_for_metric(RELOAD_COUNTER, reload_count + 1)

    def _throttle_link(self, faults):
        if Fault.SLOW_LINK in faults:
            self._record_fault(Fault.SLOW_LINK)
            self._proxy.latency_s = self._rng.uniform(0.01, 0.03)
            self._proxy.bytes_per_s = self._rng.uniform(150_000, 300_000)

    async def _fill_disk(self):
        """Send large messages until the space that the store has reserved is used up too."""
        self._record_fault(Fault.DISK_FULL)
        for _ in range(MAX_FILLER_MESSAGES // 10):
            self._disk.fill()
            for _ in range(10):
                self._workload.report_state(self._workload.marker, padding=self._rng.randbytes(25_000).hex())
            await self._workload.synchronize()
            if await self._daemon.has_metric("store_ok", 0):
                return
        raise AssertionError(f"bayesd_store_ok is 1 after {MAX_FILLER_MESSAGES} messages on a full disk")

    async def _stop_broker(self, fault):
        # A reading that was resent because its PUBACK was lost would be a new message, and count twice.
        self._client.pause_publishing()
        await self._flush_publisher()
        self._record_fault(fault)
        await asyncio.to_thread(self._deployment.broker.stop)
        await self._workload.wait_until(lambda: not self._client.is_subscribed, "the observer to disconnect")

    async def _start_broker(self):
        await self._deployment.start_broker()
        await self._workload.wait_until(lambda: self._client.is_subscribed, "the observer to subscribe")
        self._client.resume_publishing()
        self._record("broker started")

    async def _lose_session(self):
        await self._workload.quiesce()
        self._proxy.stall_new_connections()
        await self._stop_broker(Fault.SESSION_LOSS)
        await self._wait_for_metric("mqtt_connected", 0)
        self._deployment.broker_database.unlink()
        await self._start_broker()
        self._proxy.resume_new_connections()
        await self._wait_until_live()
        await self.check_retained_alarms()
        self._workload.change_states()

    async def _roll_back_store(self, fault):
        """Start from a store that lacks two published events, with a backlog that causes another."""
        workload, state_directory = self._workload, self._daemon.state
        backup_directory = state_directory.with_name("backup")
        await workload.quiesce()
        self._daemon.kill()
        if fault is Fault.BACKUP_RESTORE:
            shutil.copytree(state_directory, backup_directory)
        else:
            self._disk.remount_read_only()
        self._launch_daemon()
        await self._wait_until_live()
        unstored_asset = workload.add_asset("unstored", METER)
        for _ in ("raised", "cleared"):
            workload.toggle_state(unstored_asset)
            await workload.wait_for_transitions([unstored_asset])
        self._record_fault(fault)
        self._daemon.kill()
        if fault is Fault.BACKUP_RESTORE:
            for path in state_directory.iterdir():  # a mount point cannot be replaced
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            for path in backup_directory.iterdir():
                path.move_into(state_directory)
            backup_directory.rmdir()
        else:
            self._disk.repair()
        workload.toggle_state(workload.marker)
        workload.change_states()
        await self._flush_publisher()
        self._launch_daemon()
        await self._wait_until_live()
        workload.toggle_state(unstored_asset)  # so that the store has the latest event of every alarm

    def _launch_daemon(self):
        self._daemon.launch()
        self._record("daemon launched")

    async def _flush_publisher(self):
        await self._workload.wait_until(self._client.create_flush_condition(), "the broker's PUBACKs")

    async def _wait_until_live(self):
        await self._workload.wait_until(self._daemon.is_live, "the daemon to connect and read its backlog")
        self._record("daemon live")

    async def _wait_for_metric(self, name, expected):
        condition = partial(self._daemon.has_metric, name, expected)
        await self._workload.wait_until(condition, f"bayesd_{name} to be {expected}")

    def _record_fault(self, fault):
        self.fault_counts[fault] += 1
        self._record(f"  fault {self.fault_counts.total()}: {fault}")

    def _record(self, text):
        self.timeline.append(f"{time.strftime('%T')} {time.monotonic() - self._started_at:7.2f} s  {text}")
