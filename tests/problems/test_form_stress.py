import numpy as np
import pytest
import ufl
from ufl import Identity, div, dx, grad, inner, sym

import ridgepde as rp

SHEAR, LAME = 0.4, 0.4  # of young 1 and poisson 0.25


def arguments(domain):
    space = rp.RidgeSpace(domain, shape=(domain.dimension,))
    return ufl.TrialFunction(space), ufl.TestFunction(space)


def hooke(strain):
    return 2 * SHEAR * strain + LAME * ufl.tr(strain) * Identity(strain.ufl_shape[0])


def solved(form, v, moved, **options):
    load = inner(rp.Constant(v.ufl_function_space().domain, np.zeros(v.ufl_shape)), v) * dx
    return rp.solve(form * dx == load, [rp.Dirichlet(moved)], tolerance=1e-3, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_flux_of_a_solid_is_its_stress(sign, tmp_path):
    u, v = arguments(rp.Domain.box([0, 0, 0], [1, 1, 1]))
    solved(sign * inner(hooke(sym(grad(u))), grad(v)), v, ["x + y", 0, 0]).save(tmp_path / "u.npz")
    loaded = rp.load(tmp_path / "u.npz")
    np.testing.assert_allclose(loaded.stress([[0.5] * 3])[0], [[1.2, 0.4, 0], [0.4, 0.4, 0], [0, 0, 0.4]], atol=1e-8)
    assert loaded.von_mises([[0.5] * 3]) == pytest.approx(np.sqrt(0.8**2 + 3 * 0.4**2))


def test_a_plane_form_has_no_stress_across_it_unless_that_is_given(square):
    u, v = arguments(square)
    form, strain = inner(hooke(sym(grad(u))), grad(v)), sym(grad(u))
    plane = solved(form, v, ["x", 0])
    assert plane.stress([[0.5, 0.5]])[0].diagonal() == pytest.approx([1.2, 0.4, 0])
    with pytest.warns(UserWarning, match="plane strain"):
        assert plane.von_mises([[0.5, 0.5]]) == pytest.approx(1.12**0.5)
    assert {"flux", "stress"} < set(plane.to_pyvista().point_data)
    whole = hooke(ufl.as_matrix([[strain[0, 0], strain[0, 1], 0], [strain[1, 0], strain[1, 1], 0], [0, 0, 0]]))
    assert solved(form, v, ["x", 0], stress=whole).stress([[0.5, 0.5]])[0].diagonal() == pytest.approx([1.2, 0.4, 0.4])


def test_a_body_of_revolution_has_its_hoop_stress():
    domain = rp.Domain.box([1, 0], [2, 1], axisymmetric=True)
    (u, v), r = arguments(domain), ufl.SpatialCoordinate(domain)[0]

    def strain(w):
        return sym(ufl.as_matrix([[w[0].dx(0), w[0].dx(1), 0], [w[1].dx(0), w[1].dx(1), 0], [0, 0, w[0] / r]]))

    stress = solved(inner(hooke(strain(u)), strain(v)), v, ["1/x", 0]).stress([[1.25, 0.5]])[0]
    assert stress.diagonal() == pytest.approx([-0.512, 0, 0.512], abs=1e-4)


def test_a_finite_strain_gives_the_stress_of_cauchy(square):
    space = rp.RidgeSpace(square, shape=(2,))
    w, v = rp.Function(space), ufl.TestFunction(space)
    stretch = Identity(2) + grad(w)
    form = inner(stretch * hooke((stretch.T * stretch - Identity(2)) / 2), grad(v)) * dx
    u = rp.solve(form == 0, [rp.Dirichlet(["0.1*x", 0])], tolerance=1e-3, guess=["0.1*x", 0])
    assert u.stress([[0.5, 0.5]])[0].diagonal() == pytest.approx([1.2 * 0.105 * 1.1, 0.4 * 0.105 / 1.1, 0], rel=1e-4)


def test_a_pair_of_diffusions_has_none(square):
    u, v = arguments(square)
    with pytest.raises(rp.InputError, match="no 'stress'"):
        solved(inner(grad(u), grad(v)) + div(u) * div(v), v, ["x", 0]).stress([[0.5, 0.5]])
