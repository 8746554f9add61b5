import csv
import json
from pathlib import Path

import matplotlib.image
import pytest

from ridgepde.errors import InputError
from ridgepde.problem_file import ProblemFile
from ridgepde.studies import series
from ridgepde.studies.compare import compare
from ridgepde.studies.fem.statement import InexpressibleError

PROBLEMS = Path(__file__).parents[2] / "problems"
SMOOTH = """
domain: {box: [[0, 0], [1, 1]]}
exact: exp(x)*sin(2*y + 1)
equation: {kind: poisson, source: exact}
boundary: [{dirichlet: exact}]
solve: {tolerance: 1e-6}
"""
# The L-shape with its corner function, r^(2/3) sin(2θ/3).
CORNER = """
domain: {polygon: [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]}
exact: (x^2 + y^2)^(1/3)*sin(2/3*(atan2(-x - y, y - x) + 3*pi/4))
equation: {kind: poisson}
boundary: [{dirichlet: exact}]
solve: {tolerance: 1e-2}
"""


@pytest.fixture(autouse=True)
def small_meshes(monkeypatch):
    monkeypatch.setattr(series, "MAX_UNKNOWNS", 4500)
    monkeypatch.setattr(series, "MAX_SECONDS", float("inf"))


@pytest.fixture
def compared(tmp_path):
    def run(text, plot=False, **keywords):
        (tmp_path / "problem.yaml").write_text(text)
        return compare(tmp_path / "problem.yaml", {}, tmp_path, plot, **keywords)

    return run


def test_a_smooth_problem_shows_the_textbook_rates_in_every_output(compared, tmp_path):
    seen = []
    result = compared(SMOOTH, plot=True, progress=seen.append)
    assert result["reference"] == "exact"
    assert [result["rates"][f"scikit-fem P{order}"] for order in (1, 2)] == pytest.approx([2, 3], abs=0.05)
    ridges = [run for run in result["runs"] if run["method"] == "ridgepde"]
    assert [run["tolerance"] for run in ridges] == [1e-2, 1e-4, 1e-6]
    assert all(run["l2"] <= run["tolerance"] for run in ridges)
    assert seen == result["runs"]
    assert json.loads((tmp_path / "compare.json").read_text()) == result
    rows = csv.DictReader((tmp_path / "compare.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["l2"]) for row in rows] == [run["l2"] for run in seen]
    for name in "error-unknowns.png", "error-time.png", "difference.png":
        assert matplotlib.image.imread(tmp_path / name)[..., :3].std() > 0.05


def test_the_size_axis_counts_coefficients(compared, monkeypatch, tmp_path):
    charts = {}
    monkeypatch.setattr(
        "ridgepde.studies.compare.draw_panels", lambda path, _, panels: charts.update({path.name: panels})
    )
    monkeypatch.setattr(series, "levels_for", lambda *_: [2])
    runs = compared(CORNER, plot=True)["runs"]
    solution = ProblemFile(tmp_path / "problem.yaml").problem().solve()
    (chart,) = charts["error-unknowns.png"]
    assert chart.x_label == "coefficients"
    assert chart.lines[0].x == [runs[0]["coefficients"]] == [solution.coefficients]
    assert runs[0]["unknowns"] == solution.unknowns != solution.coefficients
    assert runs[1]["coefficients"] == 45  # the vertices of the L-shape's four triangles, halved twice


def test_a_re_entrant_corner_holds_every_order_to_four_thirds(compared):
    rates = compared(CORNER)["rates"]
    assert [rates[f"scikit-fem P{order}"] for order in (1, 2)] == pytest.approx([4 / 3, 4 / 3], abs=0.15)


@pytest.mark.parametrize("name", ["cooled-plate", "wall", "cook"])
def test_finite_elements_agree_with_the_reports(tmp_path, name):
    (tmp_path / "difference.png").write_text("of an earlier run")
    result = compare(PROBLEMS / f"{name}.yaml", {"solve.tolerance": 1e-2, "exact": None}, tmp_path, plot=False)
    assert result["reference"] == "ridgepde"
    assert any("The reference is ridgepde at the tolerance 0.0001" in note for note in result["notes"])
    ridge = next(run for run in result["runs"] if run["method"] == "ridgepde")
    finest = [run for run in result["runs"] if run["method"] == "scikit-fem P3"][-1]
    assert finest["l2"] < 3e-3
    assert ridge["report"]
    for quantity, value in ridge["report"].items():
        assert finest["report"][quantity] == pytest.approx(value, rel=1e-2)
    assert not (tmp_path / "difference.png").exists()


def test_a_fixed_space_is_measured_against_an_adaptive_reference(compared):
    text = SMOOTH.replace("exact: exp(x)*sin(2*y + 1)", "space: {resolution: 2, patches: 1}")
    result = compared(text.replace("source: exact", "").replace("dirichlet: exact", "dirichlet: exp(3*x)*cos(3*y)"))
    (ridge,) = [run for run in result["runs"] if run["method"] == "ridgepde"]
    assert ridge["l2"] > 1e-4
    assert result["runs"][-1]["l2"] < 1e-6


def test_a_feature_that_finite_elements_lack_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise InexpressibleError("an oblique derivative")

    monkeypatch.setattr(series, "ElementProblem", refuse)
    (tmp_path / "problem.yaml").write_text(SMOOTH)
    result = compare(tmp_path / "problem.yaml", {"solve.tolerance": 1e-2}, tmp_path, plot=False)
    assert [run["method"] for run in result["runs"]] == ["ridgepde"]
    assert result["notes"].count("scikit-fem cannot express an oblique derivative, so there are no runs of it.") == 1


def test_mistakes_point_into_the_file(compared):
    with pytest.raises(InputError, match=r"problem\.yaml.*5"):
        compared(SMOOTH.replace("{dirichlet", "{tag: west, dirichlet"))


@pytest.mark.peers
def test_dolfinx_joins_in_and_gives_the_same_errors(compared):
    runs = compared(SMOOTH)["runs"]
    errors = [[run["l2"] for run in runs if run["method"] == f"{name} P2"] for name in ("dolfinx", "scikit-fem")]
    assert len(errors[0]) >= 3
    assert errors[0] == pytest.approx(errors[1], rel=1e-5)
