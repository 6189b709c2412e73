"""The service as a process: its port, its signals and its exit status."""

import asyncio
import signal
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from bayesd.config import Site
from bayesd.errors import InputError
from bayesd.logs import log
from bayesd.notation.addresses import format_listen
from bayesd.service import heap
from bayesd.service.service import Service
from bayesd.store.folder import InUse, state_folder
from bayesd.store.store import Store, StoreBusyError


def run(site: Site, reload: Callable[[], Site]) -> int:
    """Serve until SIGTERM or SIGINT, and return the exit status. SIGHUP calls `reload`."""
    try:
        store = Store(state_folder(site), site.journal_bytes)
    except InUse as folder:
        log.error(
            "another bayesd is using the state folder; stop it, or give this one another instance and folder",
            folder=str(folder),
        )
        return 1
    address = format_listen(site.listen)
    try:
        listener = socket.create_server(
            site.listen, family=socket.AF_INET6 if ":" in site.listen[0] else socket.AF_INET
        )
    except OSError as error:
        log.error(
            "cannot listen for HTTP; free the port or change [http] listen", listen=address, reason=str(error)
        )
        return 1
    with listener:
        try:
            asyncio.run(until_signalled(_serve(site, store, listener, address, reload)))
        except InputError:
            raise
        except StoreBusyError as error:
            log.error("cannot open the store; close any program that has it open", reason=str(error))
            return 1
        except Exception:
            log.exception("stopped by an internal error")
            return 1
    log.info("stopped")
    return 0


async def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Run `work`. SIGTERM or SIGINT cancels it, and this returns once it has cleaned up."""
    task = asyncio.create_task(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def _serve(
    site: Site, store: Store, listener: socket.socket, address: str, reload: Callable[[], Site]
) -> None:
    heap.set_survivors_aside()
    service = Service(site, store, listener, reload=reload)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, service.reloader.request)
    log.info("started", instance=site.instance, http=address, state=str(store.path))
    await service.serve()
