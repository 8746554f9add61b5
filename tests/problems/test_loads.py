"""Convection, radiation, total flux, pressure and force, against closed forms."""

import numpy as np
import pytest
import ufl
from scipy.optimize import brentq

import ridgepde as rp
from ridgepde.estimation.level import level_of
from ridgepde.law.subdomains import Subdomains

FORMULATIONS = pytest.mark.parametrize("formulation", ["least-squares", "variational"])
SIGMA = 5.670374419e-8
BAR = rp.Domain.box([0, 0], [0.1, 0.01])
ROD = rp.Domain.box([0, 0], [1, 2], axisymmetric=True)
STEEL = {"young": 200.0, "poisson": 0.3}
END = {"end": {"mean": "u", "tag": "xmax"}, "flux": {"flux": "xmax"}}


@FORMULATIONS
@pytest.mark.parametrize("ambient", [0, 300])
def test_a_body_that_only_radiates_needs_no_guess(check_bars, formulation, ambient):
    boundary = [rp.Radiation(0.8, ambient, tag="xmax")]
    problem = rp.Poisson(BAR, diffusion=20, source=1e6, boundary=boundary, report=END, tolerance=1e-6)
    check_bars(problem, formulation, end=(1e5 / (0.8 * SIGMA) + ambient**4) ** 0.25, flux=-1e3)


def test_a_cold_insulator_in_a_furnace(check_bars):
    boundary = [rp.Dirichlet(4, tag="xmin"), rp.Radiation(1, 3000, tag="xmax")]
    end = brentq(lambda u: 0.1 * (4 - u) + SIGMA * (3000**4 - u**4), 0, 4000, xtol=1e-13)
    check_bars(rp.Poisson(BAR, diffusion=0.01, boundary=boundary, report=END), "variational", end=end)


@FORMULATIONS
def test_one_entry_of_a_file_combines_a_total_with_both_exchanges(check_bars, tmp_path, formulation):
    (tmp_path / "tube.yaml").write_text(
        """
        domain: {box: [[0.01, 0], [0.02, 0.1]], axisymmetric: true}
        equation: {kind: poisson, diffusion: 15}
        boundary:
          - {tag: xmin, total_flux: 3000}
          - tag: xmax
            total_flux: 2000
            convection: {coefficient: 10, ambient: 290}
            radiation: {emissivity: 0.5, ambient: 250}
        solve: {tolerance: 1e-6}
        report: {end: {mean: u, tag: xmax}, flux: {flux: xmax}}
        """
    )
    gain = 5000 / (2 * np.pi * 0.02 * 0.1)
    end = brentq(lambda u: gain + 10 * (290 - u) + 0.5 * SIGMA * (250**4 - u**4), 0, 4000, xtol=1e-13)
    check_bars(rp.read_problem(tmp_path / "tube.yaml"), formulation, end=end, flux=-3000)


@pytest.mark.parametrize(
    "boundary",
    [
        [rp.Neumann(1e3) + rp.Radiation(1, 300)],
        [rp.Dirichlet(300, point=[0, 0])],
        [rp.Dirichlet(300, tag="xmin"), rp.Floating(-1, tag="xmax")],
    ],
)
def test_the_level_counts_ambients_and_pins_but_no_conductor(boundary):
    subdomains = Subdomains.of(rp.Poisson(BAR, boundary=boundary).law)
    assert [level_of(subdomains, np.array([mean]))[0] for mean in (250, 350)] == [300, 300]


def test_a_flux_from_the_exact_solution_makes_up_for_an_exchange():
    boundary = [rp.Neumann("exact") + rp.Convection(50, 0)]
    problem = rp.Poisson(BAR, exact="1 + x*y", boundary=boundary)
    assert problem.solve()([[0.1, 0.01]])[0] == pytest.approx(1.001)


def test_a_total_is_spread_over_facets_that_a_form_loads_apart(square):
    space = rp.RidgeSpace(square)
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    form = ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx == 5 * v * square.ds("ymax")
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.TotalFlux(2, tag=["xmax", "ymax"])]
    solution = rp.solve(form, boundary, tolerance=1e-3, formulation="variational")
    assert [solution.flux(tag) for tag in ("xmax", "ymax")] == pytest.approx([1, 6])


@FORMULATIONS
@pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")
def test_a_force_on_a_body_of_revolution_is_that_on_the_whole_face(check_bars, formulation):
    boundary = [rp.Symmetry(tag="ymin"), rp.Force([0, np.pi], tag="ymax"), rp.Pressure(2, tag="xmax")]
    problem = rp.Elasticity(ROD, boundary=boundary, report={"rim": {"value": [1, 2]}}, **STEEL)
    check_bars(problem, formulation, rim=[(-2 * 0.7 - 0.3) / 200, 2 * (1 + 4 * 0.3) / 200])


def test_the_rest_of_the_boundary_leaves_out_the_axis():
    u = rp.Poisson(ROD, source=4, boundary=[rp.Symmetry(tag=["ymin", "ymax"]), rp.Dirichlet(0)]).solve(max_unknowns=999)
    assert u.converged and u([[0, 1]])[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("boundary", "message"),
    [
        (rp.Pressure(1), "pressure is a condition on a displacement"),
        (rp.Convection(-1, 0), "convection coefficient must be zero or positive"),
        (rp.Neumann(1) + rp.Radiation(80, 300), "radiation emissivity must be from 0 to 1"),
        (rp.Radiation(1, -20), "ambient must be in kelvin"),
        ([rp.Radiation(1, 20, tag="xmax"), rp.Dirichlet(-50, tag="ymin")], "radiation needs temperatures in kelvin"),
        (rp.TotalFlux("x"), "cannot vary"),
        (rp.Convection(1, 0, tag="xmin"), "on the axis"),
        (rp.Dirichlet(0, tag=["xmin", "xmax"]), "on the axis"),
        ([rp.Convection(1, 0, tag="xmax"), rp.Radiation(1, 0, tag="xmax")], "put both in one entry"),
    ],
)
def test_mistakes_with_heat(boundary, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Poisson(ROD, boundary=boundary).solve(tolerance=1e-2)


@pytest.mark.parametrize(
    ("boundary", "message"), [(rp.Force([1, 0]), "no radial part"), (rp.Convection(1, 0), "a condition on a scalar")]
)
def test_mistakes_with_a_body(boundary, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Elasticity(ROD, boundary=boundary, **STEEL)


def test_only_exchanges_add_and_only_on_the_same_facets():
    with pytest.raises(rp.InputError, match="neumann and total_flux cannot go together"):
        rp.Neumann(1) + rp.Convection(1, 0) + rp.TotalFlux(1)
    with pytest.raises(rp.InputError, match="share their facets"):
        rp.Neumann(1, tag=1) + rp.Convection(1, 0, tag=2)
