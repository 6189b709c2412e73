import pytest
from structlog.testing import capture_logs

from bayesd.outputs import topic_index
from bayesd.outputs.topic_index import MAX_SPARE_LINES, TopicIndex


@pytest.fixture
def path(tmp_path):
    return tmp_path / "index.jsonl"


def test_changes_persist_and_the_file_size_is_bounded(path):
    index = TopicIndex(path)
    index.add(["kept", "line\nbreak"], "e1")
    for _ in range(MAX_SPARE_LINES):
        index.add(["flapping"], "e1")
        index.remove(["flapping"])
    index.add(["kept"], "e2")
    assert TopicIndex(path).epochs == {"kept": "e2", "line\nbreak": "e1"}
    assert path.read_bytes().count(b"\n") <= MAX_SPARE_LINES + 6


def test_corrupt_and_partial_lines_affect_no_other_entry(path):
    path.write_bytes(b'["a","e"]\n\0\xff\n["b","e"]\n["partial')
    TopicIndex(path).add(["c"], "e")
    assert TopicIndex(path).epochs == dict.fromkeys("abc", "e")


def test_a_write_error_is_logged_and_the_next_write_restores_the_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(topic_index, "RETRY_INTERVAL_S", 0)
    path = tmp_path / "absent/index.jsonl"
    index = TopicIndex(path)
    with capture_logs() as lines:
        index.add(["a"], "e")
    path.parent.mkdir()
    index.add(["b"], "e")
    assert [line["event"] for line in lines] == ["cannot write an output's topic index"]
    assert TopicIndex(path).epochs == dict.fromkeys("ab", "e")
