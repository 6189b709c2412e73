"""bayesd export"""

import json
import math
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bayesd.cli.kinds import chosen_kind
from bayesd.config import load_site
from bayesd.core.feedback import amended
from bayesd.errors import InputError
from bayesd.learning.export import write_cases
from bayesd.notation.text import counted
from bayesd.store import journal
from bayesd.store.casebook import CASES, read_cases
from bayesd.store.folder import JOURNAL, state_folder
from bayesd.store.records import Received, Record, decode_records
from bayesd_engine import parse_duration


def run(options: Namespace) -> int:
    return (_export_cases if options.cases else _export_messages)(options)


def _export_cases(options: Namespace) -> int:
    site = load_site(options.config)
    path = (options.state or state_folder(site)) / CASES
    if options.last:
        raise InputError("--last is for messages, and does not go with --cases")
    kind = chosen_kind(site, options.kind)
    if not os.access(path, os.R_OK):
        raise InputError(
            f"{path.parent}: no cases can be read here; name the daemon's state folder with --state"
        )
    inspections, samples = write_cases(amended(read_cases(path)), kind, sys.stdout)
    print(f"exported {counted(inspections, 'inspection')} and {counted(samples, 'sample')}", file=sys.stderr)
    return 0


def _export_messages(options: Namespace) -> int:
    try:
        length = parse_duration(options.last) if options.last else math.inf
    except ValueError as error:
        raise InputError(f"--last: {error}") from None
    folder = options.state or state_folder(load_site(options.config))
    try:
        if not (paths := list(journal.segments(folder / JOURNAL).values())):
            raise InputError(
                f"{folder}: no journal can be read here; name the daemon's state folder with --state"
            )
        # The core's own time, which no step of the wall clock disturbs.
        end = next(
            (times[-1] for path in paths[::-1] if (times := [r.moment.monotonic for r in _records(path)])), 0
        )
        count = sum(_print(r) for path in paths for r in _records(path) if r.moment.monotonic >= end - length)
    except PermissionError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    print(f"exported {count} messages from {folder}", file=sys.stderr)
    return 0


def _records(path: Path) -> Iterator[Record]:
    with suppress(FileNotFoundError):  # the daemon has just dropped it
        yield from (record for _, record in decode_records(journal.entries(path)))


def _print(record: Record) -> int:
    messages = record.messages if isinstance(record, Received) else []
    for topic, payload, retained in messages:
        texts = {
            "topic": topic.decode(errors="surrogateescape"),
            "payload": payload.decode(errors="surrogateescape"),
        }
        print(json.dumps({"tst": round(record.moment.wall, 6), "retain": int(retained), **texts}))
    return len(messages)
