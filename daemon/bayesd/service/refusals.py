"""Finds the publication on which a broker disconnects, and a form of it that the broker accepts.

MQTT 3.1.1 has no negative acknowledgement, so a broker refuses a publication by closing the connection
(MQTT-3.3.5-2): for its size, for a character in its topic, or because the access list denies it.
"""

import math
import re
from collections.abc import Sequence

import msgspec

from bayesd.core import Event
from bayesd.logs import log
from bayesd.mqtt import Publication
from bayesd.service.clock import uptime

# Consecutive disconnections with anything in flight, and then with one publication in flight.
DISCONNECTS_TO_ISOLATE, DISCONNECTS_TO_BLAME = 2, 3
LEARNED_LIMITS_S = 3600.0  # the broker may be reconfigured

_UNPORTABLE = re.compile(r"[^A-Za-z0-9_/-]")
_DETAILS = {
    **dict.fromkeys(("evidence", "missing", "held", "causes", "disagrees"), ()),
    **dict.fromkeys(("explanation", "check_next", "decision", "doubt")),
}


def is_portable(topic: str) -> bool:
    """Whether every known broker accepts all characters of `topic`."""
    return not _UNPORTABLE.search(topic)


def escape_topic(topic: str) -> str:
    """Percent-encode the characters that some broker refuses."""
    return _UNPORTABLE.sub(lambda found: "%" + found[0].encode().hex("%").upper(), topic)


def remove_details(payload: bytes) -> bytes:
    """Return the event in `payload` without evidence and advice. Its `omitted` names the removed fields."""
    if not payload:
        return payload
    event = msgspec.json.decode(payload, type=Event)
    omitted = (*event.omitted, *(name for name in _DETAILS if getattr(event, name)))
    return msgspec.json.encode(msgspec.structs.replace(event, **_DETAILS, omitted=omitted))


class RefusalDetector:
    def __init__(self) -> None:
        self._disconnect_count = 0
        self._isolated_count = 0  # publications that must still be sent one at a time
        self._suspect: Publication | None = None
        self._suspect_forms: list[Publication] = []  # yet to be tried; the first is in use
        self._strike_count = 0
        self._refused_characters: set[str] = set()
        self._refused_bytes = math.inf
        self._learned_at = -math.inf

    @property
    def is_isolating(self) -> bool:
        """Whether at most one publication may be in flight."""
        return self._isolated_count > 0

    def cancel_isolation(self) -> None:
        """A connection ended with nothing in flight, so the link explains the earlier ones too."""
        self._disconnect_count = self._isolated_count = 0
        self._suspect = None

    def adapt_publication(self, branch: str, publication: Publication) -> Publication:
        """Return the form in which to send `publication`. Its topic stays unchanged up to `branch`."""
        if publication == self._suspect:
            return self._suspect_forms[0]
        if uptime() - self._learned_at > LEARNED_LIMITS_S:
            return publication
        if not self._refused_characters.isdisjoint(publication.topic.removeprefix(branch)):
            publication = _escape_publication(branch, publication)
        if len(publication.payload) >= self._refused_bytes:
            publication = publication._replace(payload=remove_details(publication.payload))
        return publication

    def record_delivery(self, publication: Publication, sent: Publication) -> None:
        if not self._isolated_count:
            self._disconnect_count = 0
            return
        self._isolated_count -= 1
        if publication == self._suspect:
            if sent != publication:
                self._learn_limits(publication, sent)
            self._suspect = None

    def record_disconnect(self, in_flight: Sequence[tuple[str, Publication]]) -> bool:
        """`in_flight` has each publication with its branch. Return whether its only one has no form left."""
        if not in_flight:
            return False
        if not self.is_isolating:
            self._disconnect_count += 1
            has_precedent = uptime() - self._learned_at <= LEARNED_LIMITS_S
            if has_precedent or self._disconnect_count >= DISCONNECTS_TO_ISOLATE:
                self._isolated_count = len(in_flight)
            return False
        branch, publication = in_flight[0]
        if publication != self._suspect:
            forms = _list_forms(branch, self.adapt_publication(branch, publication))
            self._suspect, self._suspect_forms, self._strike_count = publication, forms, 0
        self._strike_count += 1
        if self._strike_count >= DISCONNECTS_TO_BLAME:
            del self._suspect_forms[0]
        if self._suspect_forms:
            return False
        self._suspect, self._learned_at = None, uptime()
        self._isolated_count -= 1
        return True

    def _learn_limits(self, refused: Publication, accepted: Publication) -> None:
        if uptime() - self._learned_at > LEARNED_LIMITS_S:
            self._refused_characters, self._refused_bytes = set(), math.inf
        self._learned_at = uptime()
        if accepted.topic != refused.topic:
            self._refused_characters.update(_UNPORTABLE.findall(refused.topic))
            text = "the broker disconnects on a topic, so such topics are percent-encoded"
            log.error(text, topic=refused.topic, sent_as=accepted.topic)
        if accepted.payload != refused.payload:
            self._refused_bytes = min(self._refused_bytes, len(refused.payload))
            text = "the broker disconnects on a large event, so such events lose their evidence and advice"
            log.error(text, topic=refused.topic, payload_bytes=len(refused.payload))


def _escape_publication(branch: str, publication: Publication) -> Publication:
    return publication._replace(topic=branch + escape_topic(publication.topic.removeprefix(branch)))


def _list_forms(branch: str, publication: Publication) -> list[Publication]:
    """Most complete first. A topic that has been escaped stays as it is."""
    is_escaped = is_portable(publication.topic.removeprefix(branch).replace("%", ""))
    topics = [publication, publication if is_escaped else _escape_publication(branch, publication)]
    payloads = [publication.payload, remove_details(publication.payload)]
    return list(dict.fromkeys(each._replace(payload=payload) for payload in payloads for each in topics))
