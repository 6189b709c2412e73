"""SIGHUP: check and compile the new configuration aside, and only then swap it in."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from bayesd.config import Site
from bayesd.errors import InputError
from bayesd.logs import log
from bayesd.service.driver import Driver
from bayesd.service.systemd import Notifier

NEED_A_RESTART = {
    "instance": "instance",
    "prefix": "[mqtt]",
    "broker": "[mqtt]",
    "takes_mqtt_commands": "[mqtt]",
    "listen": "[http]",
    "state_dir": "[state]",
    "journal_bytes": "[state]",
}


class Reloader:
    def __init__(self, load: Callable[[], Site], driver: Driver, notifier: Notifier) -> None:
        self.results = {"ok": 0, "failed": 0}
        self.config_ok = True
        self.followers: list[Callable[[], None]] = []  # told once a new configuration is in use
        self._load, self._driver, self._notifier = load, driver, notifier
        self._requested = asyncio.Event()

    def request(self) -> None:
        self._requested.set()

    async def serve(self) -> NoReturn:
        while True:
            await self._requested.wait()
            self._requested.clear()
            self._notifier.reloading()
            try:
                await self._swap(await asyncio.to_thread(self._load))
            except InputError as faults:
                log.error(
                    "the configuration was not reloaded, and nothing has changed",
                    faults=str(faults).splitlines(),
                )
                self.config_ok = False
            else:
                log.info("reloaded the configuration")
                self.config_ok = True
            self.results["ok" if self.config_ok else "failed"] += 1
            self._notifier.ready()

    async def _swap(self, site: Site) -> None:
        running = self._driver.core.site
        for attribute, key in NEED_A_RESTART.items():
            if getattr(site, attribute) != getattr(running, attribute):
                raise InputError(f"{key} has changed, which takes a restart")
        await self._driver.reconfigure(site)
        for follow in self.followers:
            follow()
