"""Errors, by whose fault they are. Of a user's input, each names the file, the place and the cause."""


class InputError(Exception):
    """Shown as it is, with exit status 2 and no traceback."""


class ConfigError(InputError):
    """The configuration is faulty. There is a line per fault."""


class RecordingError(InputError):
    """A recording cannot be replayed."""


class Rejected(Exception):
    """A message is of no use, for a reason that metrics count. It changes nothing."""

    def __init__(self, reason: str, cause: str = "") -> None:
        super().__init__(cause)
        self.reason = reason


class Unreadable(Rejected):
    """A payload, or a value in one, makes no sense."""

    def __init__(self, cause: str) -> None:
        super().__init__("unreadable", cause)


class UnusableValueError(Unreadable):
    """A sensor's value is present, but is no reading. Unlike other rejections, it withdraws the reading."""


class Unreachable(Exception):
    """A command got no answer from the daemon."""
