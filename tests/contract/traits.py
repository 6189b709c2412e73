"""How brokers differ on stock settings. `test_traits.py` measures each field on the selected broker."""

from dataclasses import dataclass, field

DISCONNECTED, REFUSED, DROPPED = "<disconnected>", "<refused>", "<dropped>"
MAX_BACKLOG_SIZE = 5000


@dataclass(frozen=True)
class Traits:
    """The defaults describe a broker with no limitation. The mappings list only deviations from MQTT."""

    sends_retained_to_wildcards: bool = True
    # Whether a session's backlog precedes a message that is published later on another topic.
    orders_across_topics: bool = True
    # QoS 1 messages queued for a disconnected session; None if at least MAX_BACKLOG_SIZE.
    queue_limit: int | None = None
    # Whether a session, its queued messages and retained messages survive SIGTERM of the broker.
    persists_sessions: bool = True
    persists_retained: bool = True
    # Whether a message that matches two filters arrives twice: both at QoS 1, or at QoS 1 and QoS 0.
    duplicates_on_overlap: bool = False
    duplicates_on_mixed_qos_overlap: bool = False
    # Whether clients can exchange messages on a topic that starts with `$`, other than `$SYS`.
    routes_dollar_topics: bool = True
    # By published topic: the topic that a subscriber receives, DISCONNECTED or DROPPED.
    altered_topics: dict[str, str] = field(default_factory=dict)
    # By filter without MQTT wildcards: REFUSED, DISCONNECTED, or the other topics that it matches.
    altered_filters: dict[str, str | list[str]] = field(default_factory=dict)
    rejected_client_ids: tuple[str, ...] = ()

    @property
    def backlog_size(self):
        """A large message count that leaves queue capacity for the subscriber's own messages."""
        return self.queue_limit - 100 if self.queue_limit else MAX_BACKLOG_SIZE
