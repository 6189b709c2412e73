"""`learn` and `evaluate` read limits and error texts as the daemon does."""

import numpy as np

from bayesd.config import load_site
from bayesd.learning.findings import findings_in
from bayesd.learning.measurements import measurements_in
from bayesd.learning.records import read_records
from bayesd.progress import Progress
from networks import ROOT


def make_records(tmp_path, lines):
    (path := tmp_path / "records.csv").write_text("\n".join(lines))
    return read_records(path, "Fault", Progress())


def test_learn_reads_limits_as_numbers_and_error_texts_as_unknown(tmp_path):
    rows = ["<1,250;normal", "≤ 4;Comm Fail", ">1000;normal", "I/O Timeout;normal", "Bad Input;normal"]
    measurements, _ = measurements_in(make_records(tmp_path, ["gas;Fault", *rows * 2]), ())
    np.testing.assert_equal(measurements.columns[0].values[:5], [0.625, 2, 1000, np.nan, np.nan])
    assert measurements.fault.categories == ("Comm Fail", "normal")


def test_evaluate_finds_gassing_despite_a_missing_cell_or_column(tmp_path):
    [kind] = load_site(ROOT / "config/transformer-gas/bayesd.toml").kinds
    records = make_records(tmp_path, ["H2,CH4,C2H2,Fault", "500,Bad Input,ND,PD", "<1,3,<1,PD"])
    findings = findings_in(records, kind)
    assert findings.likelihoods["Gassing"].tolist() == [[0, 1], [1, 1]]
    assert "DuvalZone" in findings.without_column
