"""Forms on a MixedSpace, and the numbers that forms stand for."""

import numpy as np
import pytest
import ufl
from ufl import as_vector, cos, div, dot, ds, dx, exp, grad, inner, pi, sin

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")

SQUARE = rp.Domain.box([0, 0], [1, 1])
SCALARS, VECTORS = rp.RidgeSpace(SQUARE), rp.RidgeSpace(SQUARE, shape=(2,))
FLOW, PAIR = rp.MixedSpace(VECTORS, SCALARS), rp.MixedSpace(SCALARS, SCALARS)
(x, y), n = ufl.SpatialCoordinate(SQUARE), ufl.FacetNormal(SQUARE)
(u, p), (v, q) = ufl.TrialFunctions(FLOW), ufl.TestFunctions(FLOW)
(w, m), (r, s) = ufl.TrialFunctions(PAIR), ufl.TestFunctions(PAIR)
BUBBLE = (sin(pi * x) * sin(pi * y)) ** 2
EDDY, HEAT = as_vector([BUBBLE.dx(1), -BUBBLE.dx(0)]), sin(2 * x) * exp(y)
POINTS = np.random.default_rng(0).random((500, 2))


def check(equation, conditions, exact, tolerance=1e-4):
    """Each field must be within the tolerance of its own size."""
    solution = rp.solve(equation, conditions, tolerance=tolerance)
    for part, formula in zip(solution.split(), exact, strict=True):
        known = rp.Function(VECTORS if formula.ufl_shape else SCALARS, formula)(POINTS)
        assert np.linalg.norm(part(POINTS) - known) <= tolerance * np.linalg.norm(known)
    return solution


@pytest.fixture(scope="module")
def heat():
    """Mixed Poisson. The tangential part of the given flux is wrong, and must play no part."""
    equation = (inner(u, v) + p * div(v) + div(u) * q) * dx == div(grad(HEAT)) * q * dx + HEAT * dot(v, n) * ds
    conditions = [rp.Dirichlet([7, HEAT.dx(1)], tag=["ymin", "ymax"], field=0)]
    return check(equation, conditions, [grad(HEAT), HEAT], 1e-7)


@pytest.mark.parametrize(("viscosity", "sign", "scale"), [(1, 1, 1), (1e-3, -1, 1e7), (-2, -1, -1)])
def test_stokes_with_any_signs_and_units(viscosity, sign, scale):
    pressure = viscosity * cos(pi * x) * exp(y)  # which has no mean
    a = (viscosity * inner(grad(u), grad(v)) + sign * p * div(v) + scale * div(u) * q) * dx
    load = inner(-viscosity * div(grad(EDDY)) - sign * grad(pressure), v) * dx
    assert check(a == load, [rp.Dirichlet([0, 0], field=0)], [EDDY, pressure], 1e-3).unknowns < 2000


def test_a_pin_sets_the_level_of_the_pressure():
    a = (inner(grad(u), grad(v)) - p * div(v) - div(u) * q) * dx
    conditions = [rp.Dirichlet([y**2, 0], field=0), rp.Dirichlet(5, point=[0.5, 0], field=1)]
    check(a == v[1] * dx, conditions, [as_vector([y**2, 0]), 2 * x + y + 4])


def test_darcy_with_the_derivatives_on_the_pressure():
    equation = (inner(u, v) - inner(grad(p), v) - inner(u, grad(q))) * dx == div(grad(HEAT)) * q * dx
    check(equation, [rp.Dirichlet(HEAT, field=1)], [grad(HEAT), HEAT])


def test_a_simply_supported_plate():
    sag = sin(pi * x) * sin(pi * y)
    a = (inner(grad(w), grad(r)) - m * r + inner(grad(m), grad(s))) * dx
    check(a == 4 * pi**4 * sag * s * dx, [rp.Dirichlet(0, field=0), rp.Dirichlet(0, field=1)], [sag, 2 * pi**2 * sag])


def test_a_clamped_plate_has_timoshenkos_deflection():
    a = (m * s - 1e6 * inner(grad(w), grad(s)) + inner(grad(m), grad(r))) * dx
    deflection, _ = rp.solve(a == r * dx, [rp.Dirichlet(0, field=0)], tolerance=1e-2).split()
    assert deflection([[0.5, 0.5]])[0] == pytest.approx(1.26532e-9, rel=1e-3)


def test_a_small_field_beside_a_large_one():
    large, small = 1e3 * (1 + x), 1e-6 * sin(9 * x) * sin(11 * y)
    a = (inner(grad(w), grad(r)) + inner(grad(m), grad(s)) + 1e-9 * w * s) * dx
    conditions = [rp.Dirichlet(large, field=0), rp.Dirichlet(small, field=1)]
    check(a == (202 * small + 1e-9 * large) * s * dx, conditions, [large, small], 1e-3)


def test_incompressible_rubber_stretches_to_twice_its_length():
    state, load = rp.Function(FLOW, [["x/2", 0], 0]), rp.Function(SCALARS, 2 - 1 / 8)
    displacement, pressure = ufl.split(state)
    stretch = ufl.Identity(2) + grad(displacement)
    energy = (inner(stretch, stretch) / 2 - pressure * (ufl.det(stretch) - 1)) * dx
    F = ufl.derivative(energy - load * displacement[0] * SQUARE.ds("xmax"), state, ufl.TestFunction(FLOW))
    check(F == 0, [rp.Symmetry(tag=["xmin", "ymin"], field=0)], [as_vector([x, -y / 2]), ufl.as_ufl(0.25)])


def test_a_saved_one_splits_alike(heat, tmp_path):
    heat.save(tmp_path / "mixed.npz")
    for loaded, part in zip(rp.load(tmp_path / "mixed.npz").split(), heat.split(), strict=True):
        np.testing.assert_allclose(loaded(POINTS), part(POINTS), atol=1e-12)


def test_assemble_integrates_solutions_and_their_derivatives(heat):
    whole = rp.Function(FLOW, heat)
    total = (1 - np.cos(2)) / 2
    for flux, value in ufl.split(whole), whole.split():
        assert rp.assemble(value * dx) == pytest.approx(total * (np.e - 1), rel=1e-7)
        assert rp.assemble(dot(flux, n) * SQUARE.ds("ymax") + value.dx(1) * ds(3)) == pytest.approx(
            total * (np.e + 1), rel=1e-5
        )
        assert 0 < rp.assemble((value - HEAT) ** 2 * dx) < 1e-13


def test_assemble_over_regions_and_bodies_of_revolution(strips):
    ramp = rp.Poisson(strips, boundary=[rp.Dirichlet("x")]).solve()
    assert rp.assemble(rp.Function(rp.RidgeSpace(strips), ramp) ** 2 * strips.dx("b")) == pytest.approx(7 / 3)
    assert rp.assemble(ufl.conditional(ufl.lt(x, 0.3), 2j, 0) * dx) == pytest.approx(0.6j)
    assert rp.assemble(exp(-1e8 * ((x - 0.3) ** 2 + (y - 0.6) ** 2)) * dx) == pytest.approx(np.pi / 1e8)
    can = rp.Domain.box([0, 0], [2, 1], axisymmetric=True)
    assert rp.assemble(rp.Constant(can, 1) * can.ds("xmax")) == pytest.approx(4 * np.pi)


def test_a_function_takes_data_by_field():
    velocity, pressure = rp.Function(FLOW, [["y", 2], "x"]).split()
    np.testing.assert_allclose(np.c_[velocity([[3, 4]]), pressure([[3, 4]])], [[4, 2, 3]])


LAPLACE, STOKES = inner(grad(w), grad(r)), inner(grad(u), grad(v)) - p * div(v) - q * div(u)
HELD = [rp.Dirichlet(0, field=0)]


@pytest.mark.parametrize(
    ("integrand", "conditions", "words"),
    [
        (LAPLACE + m * r, HELD, "no term has both the test function of field 1"),
        (LAPLACE + w * s, HELD, "the unknown of field 1 is in no term"),
        (LAPLACE + m.dx(0) * r + w.dx(0) * s, HELD, r"does not determine all of it.*along \(0, 1\)"),
        (LAPLACE + (x - 0.5) * inner(grad(m), grad(s)), HELD, "diffusion of field 1 changes sign"),
        (inner(grad(w + m), grad(r + s)), HELD, "cancel their own"),
        (LAPLACE - m * r + inner(grad(m), grad(s)), HELD, "constant test function of field 1 meets no unknown"),
        (STOKES, [rp.Dirichlet(0, field=2)], "field 2, which does not exist"),
        (STOKES, [*HELD, rp.Dirichlet(0, field=1)], "field 1 takes no dirichlet on a wall"),
        (STOKES, [rp.Dirichlet([x, 0], field=0)], "nothing can leave"),
        (1j * STOKES, HELD, "real data only"),
    ],
)
def test_a_form_that_is_ill_posed_is_refused_with_the_cause(integrand, conditions, words):
    with pytest.raises(rp.InputError, match=words):
        rp.solve(integrand * dx == 0, conditions)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: rp.MixedSpace(FLOW, SCALARS), "none is mixed itself"),
        (lambda: rp.MixedSpace(SCALARS, rp.RidgeSpace(rp.Domain.box([0, 0], [2, 1]))), "on one domain"),
        (lambda: rp.assemble(q * dx), "no TestFunction"),
        (lambda: rp.assemble(rp.Function(SCALARS) * dx), "has no value"),
        (lambda: rp.assemble(x * ufl.dS), "only dx and ds"),
        (lambda: rp.eigensolve(STOKES * dx, inner(u, v) * dx, HELD), "positive"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(rp.InputError, match=words):
        mistake()
