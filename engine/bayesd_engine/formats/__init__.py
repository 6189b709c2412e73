"""Model files. A name's ending gives the format, and may be followed by `.gz`."""

import gzip
import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

from bayesd_engine.errors import ModelError, OverBudget
from bayesd_engine.formats.draws import DRAWS_SUFFIX, attach_draws, draws_content
from bayesd_engine.formats.reading import bif, hugin, native, netica, uai, xdsl, xmlbif
from bayesd_engine.formats.reading.markup import parse_xml
from bayesd_engine.formats.writing.bif import write_bif
from bayesd_engine.formats.writing.native import write_native
from bayesd_engine.formats.writing.xdsl import write_xdsl
from bayesd_engine.network import Network

MAX_FILE_BYTES = 32 * 2**20


def _as_text(read: Callable[[str], Network]) -> Callable[[bytes], Network]:
    """A byte that is not UTF-8 does no harm in a comment or a label, and a name that has one is refused."""

    def decoding(content: bytes) -> Network:
        if b"\0" in content:
            raise ModelError("line 1: this is not UTF-8 text; save the file as UTF-8")
        return read(content.decode("utf-8-sig", errors="replace"))

    return decoding


def _read_xml(content: bytes) -> Network:
    root = parse_xml(content)
    return (xdsl.read if root.tag == "smile" else xmlbif.read)(root)


READERS: dict[str, Callable[[bytes], Network]] = {
    ".toml": _as_text(native.read),
    ".bif": _as_text(bif.read),
    ".net": _as_text(hugin.read),
    **dict.fromkeys((".dne", ".dnet"), _as_text(netica.read)),
    ".uai": _as_text(uai.read),
    **dict.fromkeys((".xdsl", ".xml", ".bifxml", ".xmlbif"), _read_xml),
}
MODEL_SUFFIXES = tuple(READERS)
WRITERS: dict[str, Callable[[Network], str]] = {".toml": write_native, ".bif": write_bif, ".xdsl": write_xdsl}


def load(path: str | os.PathLike[str]) -> Network:
    """Raises ModelError. The network's `remarks` say what the file holds that was not applied."""
    try:
        read = _handler(path, READERS, "a model file's name")
        with gzip.open(path) if _is_gzipped(path) else Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ModelError(f"the file holds more than the limit of {MAX_FILE_BYTES >> 20} MiB")
        if not content.strip():
            raise ModelError("the file is empty, so the model has no nodes")
        attach_draws(network := read(content), Path(f"{path}{DRAWS_SUFFIX}"))
        return network
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise ModelError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Raises ModelError, and then leaves any file of that name as it was."""
    try:
        content = _handler(path, WRITERS, "the name of a file to write")(network).encode()
        if len(content) > MAX_FILE_BYTES:
            raise ModelError(f"it would hold more than the limit of {MAX_FILE_BYTES >> 20} MiB")
        _replace(Path(path), gzip.compress(content, 6, mtime=0) if _is_gzipped(path) else content)
        _replace(Path(f"{path}{DRAWS_SUFFIX}"), draws_content(network))
    except (ModelError, OverBudget) as error:
        raise ModelError(f"{path}: {error}") from None
    except OSError as error:
        raise ModelError(f"{path}: cannot be written: {error.strerror}") from None


def _replace(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        return
    draft = Path(f"{path}.{os.getpid()}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_gzipped(path: str | os.PathLike[str]) -> bool:
    return str(path).lower().endswith(".gz")


def _handler[Handler](path: str | os.PathLike[str], handlers: Mapping[str, Handler], subject: str) -> Handler:
    if "\0" in str(path):
        raise ModelError("a file's name cannot hold a NUL")
    if (suffix := Path(str(path).lower().removesuffix(".gz")).suffix) not in handlers:
        raise ModelError(f"{subject} ends in one of {' '.join(handlers)}, or in that and .gz")
    return handlers[suffix]
