"""Fluxes and integrals that were not reported."""

import gc
import pickle
import re
import weakref

import meshio
import numpy as np
import pytest

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")

SQUARE = rp.Domain.box([0, 0], [1, 1])
WAVE, WAVE_FLUX = "x + sin(40*y)*exp(40*(x - 1))/40", 1 + (1 - np.cos(40)) / 40


def bar_in(caught):
    return float(re.search("±(\\S+)", str(caught[0].message))[1])


def as_it_is(u, _):
    return u


def reopened(u, folder):
    u.save(folder / "u.npz")
    return rp.load(folder / "u.npz")


def unpickled(u, _):
    return pickle.loads(pickle.dumps(u))


@pytest.mark.parametrize("passed", [as_it_is, reopened, unpickled])
def test_the_fluxes_of_the_l_shape_balance_its_source(root, tmp_path, passed):
    u = passed(rp.read_problem(root / "problems/lshape.yaml").solve(), tmp_path)
    assert u.flux("notch") + u.flux("outer") == pytest.approx(-3, abs=3e-6)
    assert u.integral("u_x^2 + u_y^2") == pytest.approx(0.2140758027, rel=1e-6)


@pytest.mark.parametrize("passed", [as_it_is, reopened])
@pytest.mark.parametrize("formulation", ["least-squares", "variational"])
def test_a_skin_that_the_solution_could_ignore_is_in_its_flux_and_energy(tmp_path, passed, formulation):
    problem = rp.Poisson(SQUARE, boundary=[rp.Dirichlet(WAVE)])
    u = passed(problem.solve(tolerance=1e-2, formulation=formulation), tmp_path)
    assert u.flux("xmax") == pytest.approx(WAVE_FLUX, rel=1e-2)
    assert u.integral("(u_x - 1)^2 + u_y^2") == pytest.approx(1 / 80, rel=1e-2)


def test_a_saved_python_function_cannot_be_solved_again_so_the_bar_is_given(tmp_path):
    wall = rp.Dirichlet(lambda x: x[:, 0] + np.sin(40 * x[:, 1]) * np.exp(40 * (x[:, 0] - 1)) / 40)
    u = rp.Poisson(SQUARE, boundary=[wall]).solve(tolerance=1e-2)
    assert u.flux("xmax") == pytest.approx(WAVE_FLUX, rel=1e-2)
    for copy in (reopened(u, tmp_path), unpickled(u, tmp_path)):
        with pytest.warns(rp.AccuracyWarning, match="flux through 'xmax' is good to") as caught:
            flux = copy.flux("xmax")
        assert abs(flux - WAVE_FLUX) < bar_in(caught) < 1


def test_data_that_have_changed_since_do_not_change_the_flux():
    height = [1.0]
    wall = rp.Dirichlet(lambda x: height[0] * np.exp(x[:, 0]) * np.cos(x[:, 1]))
    u = rp.Poisson(SQUARE, boundary=[wall]).solve(tolerance=1e-5)
    height[0] = 2.0
    with pytest.warns(rp.AccuracyWarning, match="good to"):
        assert u.flux("xmax") == pytest.approx(np.e * np.sin(1), rel=1e-4)


def test_a_solution_that_stopped_short_gives_a_bar():
    with pytest.warns(rp.AccuracyWarning, match="not reached"):
        u = rp.Poisson(SQUARE, boundary=[rp.Dirichlet(WAVE)]).solve(tolerance=1e-9, max_unknowns=200)
    with pytest.warns(rp.AccuracyWarning, match="good to") as caught:
        flux = u.flux("xmax")
    assert abs(flux - WAVE_FLUX) < bar_in(caught)


def test_a_time_loop_does_not_keep_its_earlier_steps():
    u, fields = 1.0, []
    for _ in range(4):
        u = rp.Poisson(SQUARE, source=u, boundary=[rp.Dirichlet(0)]).solve(tolerance=1e-2)
        fields.append(weakref.ref(u.piecewise))
    gc.collect()
    assert [field() is None for field in fields] == [True, True, False, False]


def test_one_side_of_a_finely_drawn_outline_has_its_own_flux():
    """Its sides share a face in the solve. They are alike, so each takes the same part of the source."""
    sides = 600
    angles = 2 * np.pi * np.arange(sides) / sides
    domain = rp.Domain.polygon(np.c_[np.cos(angles), np.sin(angles)])
    share, half = -np.sin(2 * np.pi / sides) / 2, list(range(1, 301))
    problem = rp.Poisson(domain, source=1, boundary=[rp.Dirichlet("x")], report={"half": {"flux": half}})
    u = problem.solve(tolerance=1e-3)
    assert problem.report(u)["half"] == pytest.approx(300 * share, rel=1e-3)
    assert u.flux(half[:150]) == pytest.approx(150 * share + 1, rel=1e-3)


def test_a_reopened_solution_knows_the_doubt_of_its_shape(tmp_path):
    """An ellipse is recovered from 24 facets. The integral cancels, so that doubt exceeds its tolerance."""
    angles = 2 * np.pi * np.arange(24) / 24
    mesh = rp.Domain.polygon(np.c_[2 * np.cos(angles), np.sin(angles)]).mesh
    ellipse = rp.Domain.from_meshio(meshio.Mesh(mesh.points, [("triangle", mesh.cells)]), smooth=40)
    u = reopened(rp.Poisson(ellipse, source=2.5, boundary=[rp.Dirichlet(0)]).solve(tolerance=2e-2), tmp_path)
    with pytest.warns(rp.AccuracyWarning, match="good to") as caught:
        excess = u.integral("u_y^2 - 0.999")
    assert abs(excess - 0.002 * np.pi) < bar_in(caught)


def test_a_reopened_domain_keeps_its_groups_of_points(tmp_path):
    cells, sets = [("triangle", [[0, 1, 2]])], {"corner": np.array([1])}
    domain = rp.Domain.from_meshio(meshio.Mesh([[0, 0], [1, 0], [0, 1.0]], cells, point_sets=sets))
    domain = reopened(rp.Poisson(domain, boundary=[rp.Dirichlet("x")]).solve(tolerance=1e-2), tmp_path).domain
    u = rp.Poisson(domain, boundary=[rp.Dirichlet(3, tag="corner")]).solve(tolerance=1e-2)
    assert u([[0, 0]]) == pytest.approx(3)
