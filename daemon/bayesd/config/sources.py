"""A self-contained copy of a configuration, under which the journal can be replayed after an edit."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

MAX_FILE_BYTES = 64 * 2**20


class Sources(Struct):
    """This is a stored format. It has no `[mqtt]` section, and so no password."""

    settings: str  # the TOML tables that affect the diagnosis, as JSON
    files: dict[str, bytes]  # models, inventory and weights, by their names in `settings`

    def add_file(self, name: str, path: Path) -> None:
        with suppress(OSError, ValueError):  # the file's own reader reports these
            if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                self.files[name] = path.read_bytes()

    @contextmanager
    def extract_files(self) -> Iterator[dict[str, Path]]:
        """Write the files to a temporary directory, and yield their paths by name."""
        with tempfile.TemporaryDirectory() as directory:
            paths = {name: Path(directory, f"{i}-{Path(name).name}") for i, name in enumerate(self.files)}
            for name, path in paths.items():
                path.write_bytes(self.files[name])
            yield paths
