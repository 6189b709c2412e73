"""The command line. A command's module is imported only when it runs, so that --help is instant."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from bayesd.cli.arguments import make_parser
from bayesd.errors import InputError, Unreachable
from bayesd.notation.text import printable

FAILED, FAULTY_INPUT, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status: int = import_module(f"bayesd.cli.{options.module}").run(options)
        sys.stdout.flush()
    except InputError as error:
        print(error, file=sys.stderr)
        return FAULTY_INPUT
    except Unreachable as error:
        print(printable(str(error)), file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as with `| head`; Python would complain again while flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
