"""Remembers where we have left retained messages, so that an output turned off between runs is removed."""

from functools import partial
from pathlib import Path

import msgspec

from bayesd.logs import log
from bayesd.outputs.dialect import Place
from bayesd.outputs.file_writes import run_write


class PlacesFile:
    def __init__(self, folder: Path | None) -> None:
        self.places: list[Place] = []
        self._path = folder and folder / "outputs.json"
        try:
            if self._path and self._path.exists():
                self.places = msgspec.json.decode(self._path.read_bytes(), type=list[Place])
        except (OSError, ValueError) as error:
            log.warning("cannot read which outputs were on before", reason=str(error))

    def save(self, places: list[Place]) -> None:
        if self._path and places != self.places:
            run_write(partial(self._write_places, self._path, places))

    def _write_places(self, path: Path, places: list[Place]) -> None:
        try:
            draft = path.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode(places))
            draft.replace(path)
            self.places = places
        except OSError as error:
            log.warning("cannot record which outputs are on", reason=str(error))
