"""The quick modes of the speed and scaling benchmarks: their accuracy and their tables, never their times."""

import importlib
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

SCRIPTS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def quick(tmp_path):
    """Runs a script's quick mode. Returns its results, and the rows of its tables below their headers."""

    def run(script, *chosen):
        command = [sys.executable, SCRIPTS / f"{script}.py", *chosen, "--quick", "--out", tmp_path]
        environment = os.environ | {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}  # ranks may have to share a core
        printed = subprocess.check_output(command, env=environment, encoding="utf-8")
        tables = [block.splitlines() for block in printed.split("\n\n") if block.startswith("|")]
        for table in tables:
            assert len({line.count("|") for line in table}) == 1
        (path,) = tmp_path.glob("*.json")
        return json.loads(path.read_text()), [table[2:] for table in tables]

    return run


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("speed")


@pytest.mark.parametrize("name", ["smooth", "corner", "oscillatory", "cube"])
def test_each_raced_problem_has_the_source_of_its_solution(speed, name):
    assert 0 < speed.measure("ridgepde", name, [1e-4], repeats=1)["error"] < 1e-4


def test_a_peer_has_its_fastest_accurate_run_and_ridgepde_only_the_one_asked_for(speed):
    lucky, asked, inaccurate = (
        {"settings": [tolerance], "error": error, "seconds": seconds}
        for tolerance, error, seconds in [(1e-6, 1e-9, 2), (1e-8, 1e-10, 3), (1e-4, 1e-7, 1)]
    )
    assert speed.at_target({"everyday": [inaccurate], "tuned": [asked, lucky]}, 1e-8) is lucky
    assert speed.at_target({"adaptive": [inaccurate, lucky, asked]}, 1e-8) is asked
    assert speed.at_target({"adaptive": [asked | {"error": 2e-8}]}, 1e-8) is None


@pytest.mark.peers
def test_speed(quick, tmp_path):
    results, tables = quick("speed", "corner", "cube")
    assert [len(table) for table in tables] == [2, 6, 4]
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
    for name, rates in {"corner": (1.3, 3), "cube": (2.7, 3.3)}.items():  # the corner slows order 2 toward 4/3
        assert results["ridgepde"][name]["adaptive"][0]["error"] < 1e-3
        for peer in ("dolfinx", "NGSolve"):
            coarse, fine = (run["error"] for run in results[peer][name]["everyday"])
            assert rates[0] < np.log2(coarse / fine) < rates[1]
            assert results[peer][name]["tuned"][0]["error"] < 1e-3


def test_patches(quick):
    (few, many), (table,) = quick("scaling", "patches")
    assert (few["patches"], many["patches"], len(table)) == (9, 36, 2)
    assert many["error"] < few["error"] / 2 < 1e-5
    assert 0.02 < many["idle"] <= many["gigabytes"] < 4


def test_preconditioners(quick):
    (row,), (table,) = quick("scaling", "preconditioners")
    blocks, two_level = row["block-jacobi"], row["two-level"]
    assert (two_level["patches"], len(table)) == (64, 1)
    assert 1 < two_level["iterations"] < blocks["iterations"]
    assert two_level["integral"] == pytest.approx(blocks["integral"], rel=1e-8)


def test_mesh(quick):
    run, (table,) = quick("scaling", "mesh")
    assert (run["triangles"], run["converged"], len(table)) == (2400, True, 1)
    assert run["error"] < 1e-8


@pytest.mark.skipif(
    find_spec("petsc4py") is None and "CI" not in os.environ, reason="an environment from pip has no PETSc or MPI"
)
def test_mpi(quick):
    runs, (table,) = quick("scaling", "mpi")
    assert [run["ranks"] for run in runs] == [1, 2]
    assert len(table) == 2
    for run in runs:
        assert run["error"] < 1e-5
        assert run["difference"] < 1e-9


def test_formulations(quick):
    rows, (table,) = quick("scaling", "formulations")
    assert [row["formulation"] for row in rows] == 2 * ["least-squares", "variational"]
    assert len(table) == 4
    for row in rows:
        assert row["run"]["converged"]
        assert row["run"]["error"] < 1e-4
    assert rows[0]["run"]["error"] != rows[1]["run"]["error"]


@pytest.mark.parametrize("part", ["fin", "beam"])
def test_slender_parts(monkeypatch, part):
    monkeypatch.syspath_prepend(SCRIPTS)
    _, _, count, stopped, _, false, low, _ = importlib.import_module("slender").row(part, "least-squares", 2)
    assert (count, stopped, false, low) == (2, 0, 0, 0)


def test_a_study_of_loads(quick):
    results, (table,) = quick("part_speed", "loads")
    assert len(table) == 1 and [run["converged"] for run in results["loads"]] == [True, True]
