"""Reads the password and the certificates. Each connection does so afresh, so they can be rotated."""

import ssl
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from bayesd.config import Broker

MAX_PASSWORD_BYTES = 65_535  # MQTT's limit


class Unusable(Exception):
    """Says which file is at fault, and never quotes it."""


def read_password(broker: Broker) -> str | None:
    if not broker.password_file:
        return broker.password
    password = _read("the password", broker.password_file).rstrip(b"\r\n")
    with suppress(UnicodeDecodeError):
        if 0 < len(password) <= MAX_PASSWORD_BYTES:
            return password.decode("utf-8-sig")
    raise Unusable(f"the password in {broker.password_file} is empty, too long or not UTF-8 text")


def tls_context(broker: Broker) -> ssl.SSLContext:
    """Verifies the certificate and its host name, trusting `ca_file` alone or else the system."""
    files = {"ca_file": broker.ca_file, "cert_file": broker.cert_file, "key_file": broker.key_file}
    for key, path in files.items():
        if path:
            _read(key, path)  # OpenSSL does not say which file it could not open
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
    except ssl.SSLError:
        raise Unusable(f"ca_file {broker.ca_file} holds no PEM certificate") from None
    # Strict mode adds RFC 5280's profile checks, which a CA from plain `openssl req -x509` fails
    # (no keyUsage). Signatures, dates, CA constraints and the host name are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if broker.cert_file:
        try:
            context.load_cert_chain(broker.cert_file, broker.key_file, password=_refuse_passphrase)
        except ssl.SSLError:
            raise Unusable("cert_file and key_file are not a PEM certificate and its private key") from None
    return context


def _read(what: str, path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(2 * MAX_PASSWORD_BYTES)
    except OSError as error:
        raise Unusable(f"cannot read {what} from {path}: {error.strerror}") from None


def _refuse_passphrase() -> NoReturn:
    """Without this, OpenSSL would ask on the terminal."""
    raise Unusable("the client's private key has a passphrase; give it without one")
