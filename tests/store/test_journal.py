import random

from bayesd.store import journal


def written(folder, entries):
    """The position before each entry."""
    log, positions = journal.Journal(folder), []
    for entry in entries:
        positions.append(log.position)
        log.append(entry)
        log.write(log.take_chunks())
        log.sync(log.position)
    return positions


def test_entries_of_any_length_are_read_back_from_any_position(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "SEGMENT_BYTES", 4096)
    rng = random.Random(1)
    lengths = rng.choices([1, 40, 1024, 1025, 5000], [5, 20, 3, 1, 1], k=100)
    entries = [rng.choice([rng.randbytes, bytes])(length) for length in lengths]
    for index, position in enumerate(written(tmp_path, entries)):
        assert [entry for _, entry in journal.read(tmp_path, position)] == entries[index:]


def test_a_quiet_sites_entries_take_a_fraction_of_their_length(tmp_path):
    entries = [b'sites/north/s1/ups {"status": "OL", "battery_charge": %d}' % n for n in range(100)]
    assert written(tmp_path, entries)[-1].offset < sum(map(len, entries)) / 3
