"""Reaching a running daemon. Nothing here imports the engine, so these commands start at once."""

import http.client
import json
import socket
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bayesd.errors import InputError, Unreachable
from bayesd.notation.addresses import DEFAULT_LISTEN, Address, control_socket, format_listen, parse_listen
from bayesd.notation.files import read_toml

PATIENCE_S = 12.0


def address_of(daemon: str) -> Address:
    """From its configuration file, or from the address of its page."""
    try:
        if ":" in daemon and not Path(daemon).exists():
            return parse_listen(daemon.removeprefix("http://").rstrip("/"))
        section = read_toml(Path(daemon)).get("http", {})
        return parse_listen(str(section["listen"])) if "listen" in section else DEFAULT_LISTEN
    except (ValueError, TypeError) as error:
        raise InputError(f"{daemon}: {error}") from None


def fetch(address: Address, path: str, **query: object) -> Any:
    try:
        with closing(http.client.HTTPConnection(*address, timeout=PATIENCE_S)) as connection:
            connection.request(
                "GET", f"{path}?{urlencode(query, errors='replace')}", headers={"Host": "localhost"}
            )
            answer = json.load(response := connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _unreachable(address, error) from None
    if response.status != http.client.OK:
        raise InputError(str(answer["error"]))
    return answer


def send(address: Address, command: dict[str, Any]) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE_S)
        try:
            connection.connect(control_socket(address))
        except OSError as error:
            raise _unreachable(address, error) from None
        try:
            connection.sendall(json.dumps(command).encode() + b"\n")
            with connection.makefile("rb") as reply:
                return json.load(reply)
        except OSError, ValueError:
            raise Unreachable(
                "the daemon gave no answer, so the command may or may not have been carried out"
            ) from None


def _unreachable(address: Address, error: Exception) -> Unreachable:
    return Unreachable(
        f"no bayesd answers at {format_listen(address)}: {getattr(error, 'strerror', None) or error}"
    )
