"""message → route → reading → window → finding → belief → alarm → event"""

from bayesd.core.census import Census
from bayesd.core.commands import Command, Reply
from bayesd.core.core import Core, Moment
from bayesd.core.events import Event
from bayesd.core.intake.inlet import Message
from bayesd.core.reports import Histogram, Notice
from bayesd.core.trace import Trace
from bayesd.core.work import Work, finish

__all__ = [
    "Census",
    "Command",
    "Core",
    "Event",
    "Histogram",
    "Message",
    "Moment",
    "Notice",
    "Reply",
    "Trace",
    "Work",
    "finish",
]
