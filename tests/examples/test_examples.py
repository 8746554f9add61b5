"""Every example runs, and gives the known answer."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_bvp

import ridgepde as rp

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_each_example_has_a_test():
    assert {path.stem for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()} == set()


def test_poisson_form():
    lines = (EXAMPLES / "poisson_form.py").read_text(encoding="utf-8").splitlines()[1:]
    assert sum(map(bool, lines)) <= 10
    example = run("poisson_form")
    assert example["solution"].integral() == pytest.approx(0.2140758027, abs=1e-8)
    direct = rp.Poisson(example["domain"], source=1, boundary=[rp.Dirichlet(0)]).solve(tolerance=1e-8)
    points = [[0.5, 0.5], [-0.01, 0.01], [-0.7, -0.9]]
    np.testing.assert_allclose(example["solution"](points), direct(points), atol=1e-10)


def test_heat_equation():
    example = run("heat_equation")
    decay = 2 * np.pi**2 * example["dt"]  # the scheme acts on the one mode as on a number
    amplitudes = [1, 1 / (1 + decay)]
    while len(amplitudes) <= example["steps"]:
        amplitudes.append((2 * amplitudes[-1] - 0.5 * amplitudes[-2]) / (1.5 + decay))
    assert example["centre"] == pytest.approx(amplitudes[-1], rel=1e-5)
    assert example["centre"] == pytest.approx(np.exp(-2 * np.pi**2 * example["end"]), rel=1e-2)


def test_minimal_surface():
    height = run("minimal_surface")["height"]
    assert height([[0.5, 0.2]])[0] == pytest.approx(np.log(np.cos(0.2) / np.cos(0.5)), abs=1e-6)


def test_cooks_membrane():
    example = run("cooks_membrane")
    assert 23.96 <= example["deflection"] <= 23.97
    np.testing.assert_allclose(example["reaction"], [0, -1], atol=1e-2)


def test_perfectly_matched_layer():
    example = run("perfectly_matched_layer")
    assert example["scattered"].converged
    np.testing.assert_allclose(example["values"], example["series"], atol=1e-3)


def test_natural_convection():
    assert run("natural_convection")["nusselt"] == pytest.approx(2.2448, rel=2e-4)


def test_hyperelastic_beam():
    """Against Euler's elastica, which leaves out a shear of half a percent."""
    example = run("hyperelastic_beam")
    length, bending = example["length"], 12 * example["load"] / example["young"]

    def slopes(_, state):  # of the angle, the curvature, and the displacement along and across
        return [state[1], -bending * np.cos(state[0]), np.cos(state[0]) - 1, -np.sin(state[0])]

    along = np.linspace(0, length, 20)
    elastica = solve_bvp(slopes, lambda root, end: np.r_[root[[0, 2, 3]], end[1]], along, np.zeros((4, 20)))
    np.testing.assert_allclose(example["tip"][::2], elastica.y[2:, -1], rtol=1e-2)


@pytest.mark.peers
def test_with_dolfinx():
    assert run("with_dolfinx")["difference"] < 1e-5
