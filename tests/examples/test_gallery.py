"""Each problem of the gallery gives its known value."""

import re

import numpy as np
import pytest
from scipy.optimize import brentq

import ridgepde as rp

HOOP = 2e5 * 1.2e-5 * 200 / (2 * 0.7)
RADIATING_END = brentq(lambda t: 556 * (1000 - t) - 0.98 * 5.670374419e-8 * (t**4 - 300**4), 300, 1000)
# The file, its report, the known value, and what that may be off.
KNOWN = [
    ("nafems-le1", "stress", 92.7, 0.05),
    ("nafems-t2", "end", RADIATING_END, 1e-9),
    ("pressure-vessel", "peak", 3 * 20 * 1.2**3 / (2 * (1.2**3 - 1)), 1e-3),
    ("thermal-stress", "bore", HOOP * (1 / np.log(2) - 8 / 3), 0),
    ("crack", "K", [2.8246 * 100 * np.sqrt(20 * np.pi), 0], 0.1),
    ("unit-cell", "effective", np.sqrt(61 / 23), 0),
    ("cad-bracket", "peak", 106.3, 0.5),
    ("cylinder", "force", [-5.57953523384 / 500, -0.010618948146 / 500], 0),
    ("cavity", "centre", [-0.0620561, 0.0257995], 0),
]


def test_the_page_shows_these(root):
    shown = re.findall(r"problems/([\w-]+)\.yaml\)", (root / "docs/gallery.md").read_text(encoding="utf-8"))
    assert shown == [row[0] for row in KNOWN]


@pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")
@pytest.mark.parametrize(("file", "name", "value", "doubt"), KNOWN, ids=[row[0] for row in KNOWN])
def test_the_known_value_is_within_the_bar(root, file, name, value, doubt):
    problem = rp.read_problem(root / f"problems/{file}.yaml")
    u = problem.solve()
    bar = problem.report_errors(u)[name]
    assert u.converged and bar < 0.02 * np.linalg.norm(value)
    assert np.linalg.norm(np.subtract(problem.report(u)[name], value)) <= bar + doubt
