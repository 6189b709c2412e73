"""Opening and writing a command's files, and remarking on them."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from bayesd.errors import InputError
from bayesd.notation.text import printable
from bayesd_engine import MODEL_SUFFIXES, ModelError, Network, load, save

_STARTS_A_MODEL = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*+\[?[ \t]*+nodes\b", re.MULTILINE)


def is_model(path: Path) -> bool:
    if path.suffix.lower() == ".toml":
        with suppress(OSError), path.open("rb") as file:
            return bool(_STARTS_A_MODEL.search(file.read(2**20)))
        return False
    return path.suffix.lower() in (*MODEL_SUFFIXES, ".gz")


def open_model(path: Path) -> Network:
    try:
        network = load(path)
    except ModelError as error:
        raise InputError(printable(str(error))) from None
    for remark in network.remarks:
        note(path, remark)
    return network


def check_destination(path: Path, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists already, so nothing was written; --force replaces it")


def write_model(network: Network, path: Path) -> None:
    try:
        save(network, path)
    except ModelError as error:
        raise InputError(printable(str(error))) from None


def write_file(path: Path, content: bytes, make_folder: bool = False) -> None:
    try:
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def note(path: Path, remark: str) -> None:
    print(printable(f"{path}: note: {remark}"), file=sys.stderr)
