"""The benchmark of trial spaces really puts other functions in place of the prescribed features."""

import importlib
import sys
from pathlib import Path

import pytest

import ridgepde as rp

SCRIPTS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def spaces(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("trial_spaces")


def error_of(solve, exact, dimension=2, **options):
    domain = rp.Domain.box([-1] * dimension, [1] * dimension)
    problem = rp.Poisson(domain, source="exact", boundary=[rp.Dirichlet("exact")], exact=exact)
    return problem.errors(solve(problem, **options))["l2"]


@pytest.mark.parametrize(
    ("formulation", "dimension", "exact"),
    [
        ("least-squares", 2, "x^3 + x*y^2 - y^2"),
        ("least-squares", 3, "x^3 + x*y*z - z^2"),
        ("variational", 2, "x^4 + x*y^3 - y^2"),
    ],
)
def test_only_polynomials_reproduce_a_polynomial(spaces, formulation, dimension, exact):
    options = {"formulation": formulation, "space": {"resolution": 2, "patches": 4, "corners": False}}
    # Ridges come before and after, so that a cache which mixed the spaces would show.
    before, polynomials, after = (
        error_of(solve, exact, dimension, **options)
        for solve in (spaces.prescribed, spaces.polynomials, spaces.prescribed)
    )
    assert polynomials < 1e-13
    assert min(before, after) > 30 * polynomials


def test_the_lean_space_has_the_polynomials_of_degree_2m_less_1(spaces):
    options = {"is_lean": True, "space": {"resolution": 3, "corners": False}}
    assert error_of(spaces.polynomials, "(x + 2*y)^5", **options) < 1e-13
    assert error_of(spaces.polynomials, "(x + 2*y)^6", **options) > 1e-3


def test_each_seed_has_its_own_ridges(spaces):
    runs = spaces.fixed(spaces.CASES["smooth"], 3, seeds=(0, 1))
    assert len({f"{run['error']:.3e}" for run in runs["prescribed"] + runs["random"]}) == 3


def test_corner_functions_alone_solve_the_slit_but_not_a_smooth_part(spaces):
    slit, l_shape = (spaces.CASES[name].problem() for name in ("slit", "L-shape"))
    assert slit.errors(spaces.corners_alone(slit, space={"resolution": 4}))["l2"] < 1e-12
    assert l_shape.errors(spaces.corners_alone(l_shape, space={"resolution": 4}))["l2"] > 1e-2


def test_the_tables(spaces, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["trial_spaces.py", "smooth", "slit", "--quick", "--out", str(tmp_path)])
    spaces.main()
    printed = capsys.readouterr().out
    tables = [block.splitlines() for block in printed.split("\n\n") if block.startswith("|")]
    assert [len(table) for table in tables] == 4 * [4]
    assert all(len({line.count("|") for line in table}) == 1 for table in tables)
    assert printed.endswith("Every run met its tolerance.\n")
