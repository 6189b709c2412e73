"""Requests that survive a lost answer.

Mosquitto discards any outgoing packet, acknowledgements included, while a client's queue is full. A broker
handles a client's packets in order, so an answer is known to be lost once a later probe has been answered.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import aiomqtt

from bayesd.mqtt.client import BatchClient, BrokerError

ANSWER_TIMEOUT_S = 10.0
RETRY_INTERVAL_S = 1.0
MAX_ATTEMPTS = 5
PROBE_FILTER = "bayesd/probe"  # never subscribed to, so unsubscribing changes nothing


async def send_request[T](client: BatchClient, request: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Call `request` again each time that its answer is lost, and return the first answer."""
    attempts: list[asyncio.Task[Any]] = []
    probes: list[asyncio.Task[Any]] = []
    try:
        for _ in range(MAX_ATTEMPTS):
            attempts.append(asyncio.create_task(request()))
            if not await _wait_for_any(client, attempts, RETRY_INTERVAL_S):
                probes = [asyncio.create_task(probe_broker(client))]
                await _wait_for_any(client, attempts + probes, timeout=None)
            if answered := next((attempt for attempt in attempts if attempt.done()), None):
                answer: T = answered.result()
                return answer
    finally:
        _discard_tasks(attempts + probes)
    raise BrokerError(f"the broker did not answer a request that was sent {MAX_ATTEMPTS} times")


async def probe_broker(client: BatchClient) -> None:
    """Make a round trip that no other client sees. It may take any time while data keeps arriving."""
    attempts: list[asyncio.Task[Any]] = []
    try:
        while len(attempts) * RETRY_INTERVAL_S < ANSWER_TIMEOUT_S or client.idle_s < ANSWER_TIMEOUT_S:
            attempts.append(asyncio.create_task(client.unsubscribe(PROBE_FILTER)))
            if await _wait_for_any(client, attempts, RETRY_INTERVAL_S):
                return
    finally:
        _discard_tasks(attempts)
    raise _create_timeout_error()


async def send_once(client: BatchClient, request: Coroutine[Any, Any, None]) -> None:
    """Await a step of the handshake, which cannot be repeated."""
    task = asyncio.create_task(request)
    try:
        if not await _wait_for_any(client, [task], ANSWER_TIMEOUT_S):
            raise _create_timeout_error()
    finally:
        _discard_tasks([task])


async def _wait_for_any(client: BatchClient, tasks: list[asyncio.Task[Any]], timeout: float | None) -> bool:
    """Return whether a task succeeded within `timeout`. Raise if one failed, or the connection ended."""
    outcomes: list[asyncio.Future[Any]] = [*tasks, client.ended]
    await asyncio.wait(outcomes, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    try:
        if [task.result() for task in tasks if task.done()]:
            return True
    except aiomqtt.MqttError as error:
        if not client.ended.done():
            raise BrokerError(str(error)) from error
    if client.ended.done():
        raise client.ended.result()
    return False


def _discard_tasks(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        if not task.cancel() and not task.cancelled():
            task.exception()  # asyncio logs one that was never retrieved


def _create_timeout_error() -> BrokerError:
    return BrokerError(f"the broker did not answer within {ANSWER_TIMEOUT_S:g} s")
