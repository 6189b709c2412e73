"""The broker's address and our login, and the prefix that we publish under."""

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bayesd.config.section import Section, from_text, text
from bayesd.config.specs import Broker
from bayesd.notation.topics import topic_level

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
DEFAULT_BROKER = Broker("mqtt", "127.0.0.1", 1883)
PASSWORD_KEYS = ("password_file", "password_credential")
TLS_KEYS = ("ca_file", "cert_file", "key_file")
BROKER_KEYS = ("url", "username", *PASSWORD_KEYS, *TLS_KEYS)
CREDENTIALS = "$CREDENTIALS_DIRECTORY"


def read_broker(mqtt: Section, folder: Path) -> Broker:
    """No file is opened here, so a user who may not read the secrets can still check a configuration."""
    broker = mqtt.get("url", parse_broker, DEFAULT_BROKER)
    mqtt.exclude(*PASSWORD_KEYS)
    mqtt.depend("key_file", on="cert_file")
    if "username" in mqtt and broker.username:
        raise mqtt.fault("the URL has a user name too; keep one", "username")
    username = mqtt.get("username", text, broker.username)
    for key in PASSWORD_KEYS:
        if key in mqtt and broker.password:
            raise mqtt.fault("the URL has a password too; keep one", key)
        if key in mqtt and not username:
            raise mqtt.fault(f"{key} needs username beside it")
    for key in TLS_KEYS:
        if key in mqtt and not broker.tls:
            raise mqtt.fault(f"needs a URL with mqtts:// or wss://; {broker.scheme}:// is not encrypted", key)

    def file(key: str) -> Path | None:
        return mqtt.get(key, from_text(lambda name: _locate(name, folder)), None)

    return replace(
        broker,
        username=username,
        password_file=file("password_file") or mqtt.get("password_credential", from_text(_credential), None),
        ca_file=file("ca_file"),
        cert_file=file("cert_file"),
        key_file=file("key_file"),
    )


def _locate(name: str, folder: Path) -> Path:
    first, _, rest = name.partition("/")
    return _credential(rest) if first == CREDENTIALS else folder / name


def _credential(name: str) -> Path:
    """Outside systemd the variable stays in the path, which then explains why it cannot be read."""
    if not name or "/" in name:
        raise ValueError("expected the name of a systemd credential, which has no /")
    return Path(os.environ.get("CREDENTIALS_DIRECTORY") or CREDENTIALS, name)


def parse_broker(url: object) -> Broker:
    try:
        parts = urlsplit(str(url).strip())
        host, port = parts.hostname or "", parts.port or DEFAULT_PORTS[parts.scheme]
        websocket = parts.scheme.startswith("ws")
        usable = parts.scheme in DEFAULT_PORTS and host.encode("idna") and not parts.fragment
        usable = usable and "@" not in parts.path + parts.query and (websocket or parts.path in ("", "/"))
    except ValueError, KeyError:
        usable = False
    if not usable:  # the text may hold a password, so it is not repeated
        raise ValueError(
            'expected a URL such as "mqtt://host:1883", or mqtts://, ws:// or wss://, '
            "with any special character in a password percent-encoded"
        )
    path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "") if websocket else ""
    username, password = (part and unquote(part) for part in (parts.username, parts.password))
    return Broker(parts.scheme, host, port, path, username, password)


def parse_prefix(prefix: str) -> str:
    if prefix.startswith("$"):
        raise ValueError("topics that start with $ belong to the broker")
    return "/".join(map(topic_level, prefix.rstrip("/").split("/")))
