"""The benchmark of random parts: its generator repeats, its judge catches what is false, and its reference is right."""

import importlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp

SCRIPTS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module


@pytest.mark.parametrize("seed", [24, 29])
def test_a_seed_always_gives_the_same_part(load, tmp_path, seed):
    for name, each in [("first", seed), ("other", seed + 6), ("again", seed)]:
        load("parts.drawing").write_part(each, tmp_path / name)
    for file in ("part.msh", "part.yaml"):
        first, other, again = ((tmp_path / name / file).read_bytes() for name in ("first", "other", "again"))
        assert first == again != other


@pytest.mark.parametrize(
    ("status", "error", "heat", "bar", "false_claims", "failed_bars"),
    [
        ("converged", 5e-4, 10.004, 0.005, [], []),
        ("converged", 1.05e-3, 10.0055, 0.005, [], []),  # within the reference's uncertainty
        ("converged", 2e-3, 10.004, 0.005, ["field"], []),
        ("converged", np.nan, 10.004, 0.005, ["field"], []),
        ("converged", 5e-4, 10.004, 0.001, [], ["heat"]),
        ("converged", 5e-4, 10.05, 0.1, ["heat"], []),
        ("converged", 5e-4, None, None, ["heat"], ["heat"]),
        ("max_seconds", 2e-3, 10.05, 0.01, [], ["heat"]),
    ],
)
def test_the_judge_catches_what_is_false(load, tmp_path, status, error, heat, bar, false_claims, failed_bars):
    judging = load("parts.judging")
    quantities = {"heat": {"value": 10, "uncertainty": 1e-3, "size": 10, "tolerance": 1e-3}}
    values, about = np.array([[298.0], [302.0]]), {"family": "fins 2D", "physics": "heat", "order": 1}
    judging.Reference(np.eye(2), np.full(2, 0.5), values, 2, 1e-3, 1e-4, quantities, about).save(tmp_path / "a.npz")
    reference = judging.Reference.load(tmp_path / "a.npz")
    run = judging.Run.beside(0, reference)
    run.status, run.estimate = status, 8e-4
    run.judge(reference, values[:, 0] + 2 * error, {"heat": heat}, {"heat": bar})
    assert (run.false_claims, run.failed_bars) == (false_claims, failed_bars)
    assert ("FALSE CLAIM" in str(run), "BAR FAILS" in str(run)) == (bool(false_claims), bool(failed_bars))
    assert judging.summarise([run]) == (not false_claims and not failed_bars)


def test_a_crash_does_not_lose_the_next_run(load):
    call = load("random_parts").Worker()
    with pytest.raises(RuntimeError, match="died"):
        call(60, os._exit, 1)
    assert call(60, abs, -2) == 2


@pytest.fixture
def ring(load, tmp_path):
    """The reference on a tube of radii 1 and 2 with curved cells, or on its section."""

    def compute(dimension, equation, boundary, report):
        shapes, meshing = load("parts.shapes"), load("parts.meshing")
        with meshing.session():
            sketch = shapes.Sketch(np.random.default_rng(0), dimension)
            shapes.cut(sketch.rod(0, 0, (0, 0.5), 2), sketch.rod(0, 0, (0, 0.5), 1))
            meshing.generate(dimension, 2, 600, per_circle=24)
            tags = {"inner": shapes.around((0, 0), 1), "outer": shapes.around((0, 0), 2)}
            meshing.name_groups(shapes.Shape(tags), dimension)
            meshing.write(tmp_path / "ring.msh", np.eye(dimension), np.zeros(dimension))
        problem = {"domain": {"mesh": "ring.msh"}, "equation": equation, "boundary": boundary, "report": report}
        (tmp_path / "ring.yaml").write_text(json.dumps(problem | {"solve": {"tolerance": 1e-3}}))
        found = load("parts.reference").compute(tmp_path / "ring.yaml")
        return found, {name: quantity["value"] for name, quantity in found.quantities.items()}

    return compute


@pytest.mark.peers
def test_the_reference_has_the_heat_through_a_tube(ring):
    boundary = [{"tag": "inner", "dirichlet": 310}, {"tag": "outer", "robin": {"coefficient": 3, "value": 900}}]
    report = {"in": {"flux": "inner"}, "out": {"flux": "outer"}, "probe": {"value": [0, 1.98, 0.2]}}
    report |= {"peak": {"max": "u"}, "mean": {"mean": "u", "tag": "outer"}}
    found, values = ring(3, {"kind": "poisson", "diffusion": 2}, boundary, report)
    slope = 10 / (np.log(2) + 2 / (3 * 2))
    heat, (probe, mean) = 2 * np.pi * slope, 310 - slope * np.log([1.98, 2])
    assert values == pytest.approx({"in": heat, "out": -heat, "probe": probe, "peak": 310, "mean": mean}, abs=3e-3)
    assert found.values[:, 0] == pytest.approx(310 - slope * np.log(np.hypot(*found.points.T[:2])), abs=3e-3)
    assert found.size < 10  # from the level, not from zero


@pytest.mark.peers
def test_the_reference_has_the_stress_at_a_pulled_bush(ring):
    """The outer wall is moved by one unit along x, in plane strain."""
    equation = {"kind": "elasticity", "young": 2.6, "poisson": 0.3, "plane": "strain"}
    boundary = [{"tag": "inner", "dirichlet": [0, 0]}, {"tag": "outer", "dirichlet": [1, 0]}]
    _, values = ring(2, equation, boundary, {"force": {"flux": "outer"}, "peak": {"max": "von_mises", "tag": "inner"}})
    kolosov = 3 - 4 * 0.3
    a = 1 / (kolosov * np.log(2) - 3 / (5 * kolosov))  # Muskhelishvili's φ = a log z + b z², with a shear modulus of 1
    force, b = 2 * np.pi * (kolosov + 1) * a, a / (5 * kolosov)
    assert values["force"] == pytest.approx([force, 0], abs=1e-4 * force)
    assert values["peak"] == pytest.approx(3**0.5 * (kolosov * a + (3 * kolosov - 2) * b), rel=2e-3)


def test_heat_that_spreads_from_round_pins_along_a_plate_is_within_its_bar(load, tmp_path):
    load("parts.drawing").write_part(2092, tmp_path)
    problem = rp.read_problem(tmp_path / "part.yaml")
    u = problem.solve()
    assert u.converged and abs(problem.report(u)["mean"] - 58.342) <= problem.report_errors(u)["mean"]  # by NGSolve
