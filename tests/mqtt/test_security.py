"""From the [mqtt] section to a login on real Mosquitto."""

import shutil
import subprocess
import traceback
from urllib.parse import quote

import pytest

from bayesd.config.endpoints import read_broker
from bayesd.config.section import Section
from bayesd.mqtt import BrokerError, Publication
from brokers import subscriber
from certificates import Authority
from programs import program, until

PASSWORD = "hunter2 \N{SNOWMAN} "
TLS_SCHEMES = ["mqtts", pytest.param("wss", id="websocket")]


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "ours")


@pytest.fixture
def configured(tmp_path):
    return lambda url, **keys: read_broker(Section({"url": str(url), **keys}, "mqtt", []), tmp_path)


@pytest.fixture
async def guarded(idle_mosquitto, tmp_path):
    """The address of a broker that wants gw1's password."""
    passwords = tmp_path / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, "gw1", PASSWORD], check=True)
    await idle_mosquitto.start(f"password_file {passwords}", anonymous=False)
    return idle_mosquitto.address


async def works(broker):
    async with subscriber(broker, "t") as (connection, inbox):
        await connection.publish(Publication("t", b"1"))
        return await until(lambda: inbox.payloads("t")) == [b"1"]


async def refusal(broker):
    with pytest.raises(BrokerError) as caught:
        await works(broker)
    assert "hunter" not in "".join(traceback.format_exception(caught.value)) + repr(broker)
    return str(caught.value)


@pytest.mark.parametrize("scheme", TLS_SCHEMES)
async def test_only_the_right_authority_is_trusted(scheme, idle_mosquitto, authority, configured, tmp_path):
    url = await idle_mosquitto.start_listener(scheme, authority.issue("broker"))
    Authority(tmp_path / "theirs")
    assert "certificate verify failed" in await refusal(configured(url))
    assert "certificate verify failed" in await refusal(configured(url, ca_file="theirs/ca.crt"))
    assert await works(configured(url, ca_file="ours/ca.crt"))


async def test_a_ca_file_replaces_the_systems_authorities(
    idle_mosquitto, authority, configured, tmp_path, monkeypatch
):
    url = await idle_mosquitto.start_listener("mqtts", authority.issue("broker"))
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
    Authority(tmp_path / "theirs")
    assert await works(configured(url))
    assert "certificate verify failed" in await refusal(configured(url, ca_file="theirs/ca.crt"))


async def test_a_certificate_for_another_host_is_refused(idle_mosquitto, authority, configured):
    url = await idle_mosquitto.start_listener("mqtts", authority.issue("broker"))
    broker = configured(f"mqtts://localhost:{url.port}", ca_file="ours/ca.crt")
    assert "Hostname mismatch" in await refusal(broker)


async def test_an_expired_certificate_is_refused(idle_mosquitto, authority, configured):
    url = await idle_mosquitto.start_listener("mqtts", authority.issue("broker", expired=True))
    assert "certificate has expired" in await refusal(configured(url, ca_file="ours/ca.crt"))


@pytest.mark.parametrize("issue", [Authority.issue, Authority.issue_minimal])
async def test_a_ca_without_key_usage_is_trusted_and_chain_and_host_name_are_verified(
    issue, idle_mosquitto, configured, tmp_path, monkeypatch
):
    authority = Authority(tmp_path / "ours", extension=None)
    url = await idle_mosquitto.start_listener("mqtts", issue(authority, "broker"))
    assert await works(configured(url, ca_file="ours/ca.crt"))

    (tmp_path / "other").mkdir()
    Authority(tmp_path / "other/ours", extension=None)  # the same subject name, with another key
    assert "certificate verify failed" in await refusal(configured(url, ca_file="other/ours/ca.crt"))
    wrong_host = configured(f"mqtts://localhost:{url.port}", ca_file="ours/ca.crt")
    assert "Hostname mismatch" in await refusal(wrong_host)

    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
    assert await works(configured(url))


async def test_a_certificate_signed_by_a_leaf_certificate_is_rejected(idle_mosquitto, configured, tmp_path):
    authority = Authority(tmp_path / "ours", extension=None)
    authority.issue_minimal("sensor")
    url = await idle_mosquitto.start_listener("mqtts", authority.issue_minimal("broker", issuer="sensor"))
    assert "certificate verify failed" in await refusal(configured(url, ca_file="ours/ca.crt"))


async def test_a_ca_whose_key_usage_excludes_signing_is_rejected(idle_mosquitto, configured, tmp_path):
    authority = Authority(tmp_path / "ours", extension="keyUsage=critical,digitalSignature")
    url = await idle_mosquitto.start_listener("mqtts", authority.issue("broker"))
    assert "certificate verify failed" in await refusal(configured(url, ca_file="ours/ca.crt"))


async def test_a_client_certificate_is_presented_and_can_be_rotated(
    idle_mosquitto, authority, configured, tmp_path, monkeypatch
):
    settings = f"require_certificate true\ncafile {authority.certificate}"
    url = await idle_mosquitto.start_listener("mqtts", authority.issue("broker"), settings)
    assert await refusal(configured(url, ca_file="ours/ca.crt"))

    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "ours"))
    key = "$CREDENTIALS_DIRECTORY/gw1.key"
    broker = configured(url, ca_file="ours/ca.crt", cert_file="ours/gw1.crt", key_file=key)
    authority.issue("gw1", expired=True)
    assert await refusal(broker)

    renewed = authority.issue("renewed")
    shutil.copy(renewed, broker.cert_file)
    assert "not a PEM certificate and its private key" in await refusal(broker)
    shutil.copy(renewed.with_suffix(".key"), broker.key_file)
    assert await works(broker)

    (tmp_path / "both.pem").write_text(renewed.read_text() + broker.key_file.read_text())
    assert await works(configured(url, ca_file="ours/ca.crt", cert_file="both.pem"))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"ca_file": "absent"}, "cannot read ca_file from "),
        ({"ca_file": "ours/gw1.key"}, "holds no PEM certificate"),
        ({"cert_file": "ours/gw1.crt", "key_file": "ours"}, "cannot read key_file from "),
        ({"cert_file": "ours/gw1.crt", "key_file": "ours/locked.key"}, "has a passphrase"),
    ],
)
async def test_an_unusable_tls_file_is_named(idle_mosquitto, authority, configured, keys, reason):
    authority.issue("gw1")
    authority.openssl("pkey -in gw1.key -aes128 -passout pass:phrase -out locked.key")
    assert reason in await refusal(configured(f"mqtts://127.0.0.1:{idle_mosquitto.port}", **keys))


async def test_a_password_file_is_read_at_each_connection(guarded, configured, tmp_path):
    broker, file = configured(guarded, username="gw1", password_file="secret"), tmp_path / "secret"
    assert await refusal(broker) == f"cannot read the password from {file}: No such file or directory"
    for unusable in (b"\n", b"hunter\xff", b"hunter" * 20_000):
        file.write_bytes(unusable)
        assert "empty, too long or not UTF-8" in await refusal(broker)
    file.write_text("hunter1\n")
    assert "refused the connection" in await refusal(broker)
    for ending in ("", "\n", "\r\n"):
        file.write_bytes((PASSWORD + ending).encode())
        assert await works(broker)


async def test_a_password_comes_from_a_credential(guarded, configured, tmp_path, monkeypatch):
    keys = {"username": "gw1", "password_credential": "mqtt"}
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    assert "from $CREDENTIALS_DIRECTORY/mqtt: No such file" in await refusal(configured(guarded, **keys))

    (credentials := tmp_path / "credentials").mkdir()
    (credentials / "mqtt").write_bytes(PASSWORD.encode())
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    assert await works(configured(guarded, **keys))


async def test_a_password_comes_from_the_url(guarded, configured):
    right, wrong = (f"mqtt://gw1:{each}@127.0.0.1:{guarded.port}" for each in (quote(PASSWORD), "hunter1"))
    assert await works(configured(right))
    assert "refused the connection" in await refusal(configured(wrong))
