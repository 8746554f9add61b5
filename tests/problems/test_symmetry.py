"""A condition whose projector follows the normal."""

import numpy as np
import pytest

import ridgepde as rp

FORMULATIONS = pytest.mark.parametrize("formulation", ["least-squares", "variational"])
STEEL = {"young": 200.0, "poisson": 0.3}


def turned(points, angle):
    return np.asarray(points, float) @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@FORMULATIONS
def test_a_body_on_inclined_rollers_deforms_as_its_upright_twin(formulation):
    def solved(angle, rollers):
        domain = rp.Domain.polygon(turned([[0, 0], [2, 0], [2, 1], [0, 1]], angle))
        along = f"(x*{np.cos(angle)} + y*{np.sin(angle)})"
        load = rp.Neumann([f"-{along}^2*nx", f"-{along}^2*ny"], tag=3)
        report = {"reaction": {"flux": 1}}
        problem = rp.Elasticity(domain, plane="stress", boundary=[*rollers, load], report=report, **STEEL)
        u = problem.solve(tolerance=1e-5, formulation=formulation)
        return turned(u(turned([[2, 1], [0.7, 0.4]], angle)), -angle), turned(problem.report(u)["reaction"], -angle)

    upright, _ = solved(0, [rp.Dirichlet([None, 0], tag=1), rp.Dirichlet([0, None], tag=4)])
    inclined, reaction = solved(0.6, [rp.Symmetry(tag=[1, 4])])
    np.testing.assert_allclose(inclined, upright, atol=3e-5 * np.abs(upright).max())
    np.testing.assert_allclose(reaction, [0, 8 / 3], atol=1e-4)


@FORMULATIONS
def test_a_cube_between_mirrors_stretches_uniformly(formulation):
    boundary = [rp.Symmetry(tag=["xmin", "ymin", "zmin"]), rp.Neumann([0, 0, 2], tag="zmax")]
    u = rp.Elasticity(rp.Domain.box([0, 0, 0], [1, 1, 1]), boundary=boundary, **STEEL).solve(formulation=formulation)
    np.testing.assert_allclose(u([[1, 1, 1]])[0], [-0.003, -0.003, 0.01], rtol=1e-5)


@FORMULATIONS
def test_a_plate_slides_on_a_round_pin(root, formulation):
    exact = ["-y", "x"]  # a turn about the hole's centre, which the pin does not resist
    domain = rp.Domain.read(root / "meshes/plate-hole.msh")
    boundary = [rp.Symmetry(tag="hole"), rp.Dirichlet(exact)]
    problem = rp.Elasticity(domain, plane="strain", exact=exact, boundary=boundary, **STEEL)
    assert problem.errors(problem.solve(tolerance=1e-2, formulation=formulation))["l2"] < 2e-3


def test_a_scalar_has_no_flux_there(square):
    u = rp.Poisson(square, source=2, boundary=[rp.Dirichlet(0, tag="xmax"), rp.Symmetry()]).solve()
    assert u([[0, 0.3]])[0] == pytest.approx(1)


def test_one_mirror_leaves_a_body_free(square):
    with pytest.raises(rp.InputError, match="free to move along y,"):
        rp.Elasticity(square, plane="stress", source=[1, 1], boundary=[rp.Symmetry(tag="xmin")], **STEEL).solve()
