"""The MQTT adapter: the only code that knows aiomqtt and paho."""

from bayesd.mqtt.client import BrokerError
from bayesd.mqtt.connection import Connection, Refused, connect
from bayesd.mqtt.publisher import Publication
from bayesd.mqtt.splitter import Batch

__all__ = ["Batch", "BrokerError", "Connection", "Publication", "Refused", "connect"]
