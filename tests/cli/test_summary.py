import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from ridgepde.plotting.bars import with_bar

NOTCH = """
domain: {polygon: [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]}
equation: {kind: poisson, source: 1}
boundary:
  - dirichlet: 0
solve: {tolerance: 1e-3}
report:
  hottest: {max: u}
  steepest: {max: u_y}
  average: {mean: u}
  slope: {value: [-0.5, 0.5], of: u_x}
"""


@pytest.mark.parametrize(
    ("value", "bar", "text"),
    [
        (105.8734, 0.72, "105.9 ± 0.8"),
        (105.84, 0.79, "105.8 ± 0.9"),
        (105.8734, 0.95, "106 ± 2"),
        (12345.6, 24, "12350 ± 30"),
        (-1.23456e-7, 2e-10, "-1.235e-07 ± 3e-10"),
        (-1e-14, 2e-9, "0 ± 3e-09"),
        ([0.00004, -0.41852], 0.0021, "[0.000, -0.419] ± 0.003"),
        (0.0, 0.0, "0 ± 0"),
        (0.17234 - 0.03149j, 0.0012, "(0.172 - 0.031j) ± 0.002"),
        (2.2391e8, 1.4e6, "2.24e+08 ± 2e+06"),
    ],
)
def test_a_bar_covers_the_digits_that_are_dropped(value, bar, text):
    assert with_bar(value, bar) == text


def test_the_summary_and_the_json_give_bars_places_and_infinities(ridgepde):
    Path("notch.yaml").write_text(NOTCH)
    status, out, err = ridgepde("solve", "notch.yaml", "--no-plot")
    lines = dict(line.split(maxsplit=1) for line in out.splitlines())
    assert status == 0 and "re-entrant corner" in err
    assert (
        lines["steepest"] == "infinite at (0, 0)" and lines["hottest"].startswith("0.149") and "±" in lines["average"]
    )
    result = json.loads(Path("results/notch/result.json").read_text())
    assert result["status"] == "converged" and result["formulation"] != "auto" and result["coefficients"] > 0
    assert result["report"]["steepest"] is result["report_errors"]["steepest"] is None
    assert abs(result["report"]["average"] - 0.2140758027 / 3) <= result["report_errors"]["average"]
    assert set(result["report_points"]) == {"hottest", "steepest"}


def test_compare_says_what_the_elements_leave_out(ridgepde):
    Path("notch.yaml").write_text(NOTCH)
    status, out, _ = ridgepde("compare", "notch.yaml", "--no-plot", "--json")
    result = json.loads(out)
    ours, theirs = result["runs"][0]["report"], result["runs"][-1]["report"]
    assert status == 0 and theirs["hottest"] is None and any("'hottest'" in note for note in result["notes"])
    assert [theirs["average"], theirs["slope"]] == pytest.approx([ours["average"], ours["slope"]], rel=0.05)


def test_a_study_tabulates_the_bars(ridgepde):
    Path("notch.yaml").write_text(NOTCH)
    assert ridgepde("study", "notch.yaml", "--vary", "equation.source=1,2", "--jobs", "1").status == 0
    assert "report_errors.hottest" in Path("results/notch/study.csv").read_text()


def test_a_sweep_of_frequency_gives_a_complex_response(ridgepde):
    """u = cos(κ(1 − x))/cos κ."""
    Path("duct.yaml").write_text("""
domain: {box: [[0, 0], [1, 0.2]]}
define: {k: 1}
equation: {kind: helmholtz, wavenumber: k*(1 + 0.1j)}
boundary: [{tag: xmin, dirichlet: 1}]
report: {end: {value: [1, 0.1]}}
""")
    true = 1 / np.cos(np.array([1, 2]) * (1 + 0.1j))
    value, bar = re.search(r"end +\((.*)\) ± (\S+)", ridgepde("solve", "duct.yaml", "--no-plot").out).groups()
    assert abs(complex(value.replace(" ", "")) - true[0]) <= float(bar) < 1e-4
    assert ridgepde("study", "duct.yaml", "--vary", "define.k=1,2", "--jobs", "1").status == 0
    rows = csv.DictReader(Path("results/duct/study.csv").read_text("utf-8-sig").splitlines())
    found = [complex(float(row["report.end.real"]), float(row["report.end.imag"])) for row in rows]
    assert found == pytest.approx(true, rel=1e-5)
