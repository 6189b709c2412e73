import numpy as np

from bayesd.learning.cases import read_cases
from bayesd.learning.report import as_csv
from bayesd_engine import Network, Node


def test_a_state_that_looks_like_a_formula_is_written_as_text_and_read_back(tmp_path):
    states = ("=1+1", "-5 to 3", "@home", "-5")
    (path := tmp_path / "cases.csv").write_text(as_csv([["Level"], *([state] for state in states)]))
    assert path.read_text().splitlines() == ["Level", "'=1+1", "'-5 to 3", "'@home", "-5"]
    network = Network([Node("Level", states, (), np.full(4, 0.25))])
    assert read_cases(path, network).columns["Level"].tolist() == [0, 1, 2, 3]
