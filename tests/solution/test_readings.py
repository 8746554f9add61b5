from dataclasses import replace

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.solution.extremes import peaks
from ridgepde.solution.pieces import Piecewise


def read(u, **entry):
    """Off a solution of Poisson's equation on the same domain."""
    problem = rp.Poisson(u.domain, boundary=[rp.Dirichlet(0)], report={"q": entry})
    return u.reading(problem.reports[0])


@pytest.mark.parametrize(
    ("entry", "value"),
    [
        ({"value": [0.3, 0.4], "of": "u_y + x"}, 0.3 - np.exp(0.3) * np.sin(0.4)),
        ({"mean": "u"}, (np.e - 1) * np.sin(1)),
        ({"integral": "u_x*nx + u_y*ny", "tag": ["xmax", "ymax"]}, np.sin(1)),
        ({"mean": "u", "tag": ["xmin", "xmax"]}, (1 + np.e) / 2 * np.sin(1)),
        ({"mean": ["u_x", "y"], "tag": "ymin"}, [np.e - 1, 0]),
    ],
)
def test_values_integrals_and_means(saddle, entry, value):
    assert read(saddle, **entry).value == pytest.approx(np.array(value), rel=1e-7, abs=1e-12)


@pytest.mark.parametrize(
    ("entry", "value", "point"),
    [
        ({"max": "u"}, np.e, [1, 0]),
        ({"min": "u_y"}, -np.e * np.sin(1), [1, 1]),
        ({"max": "u - 2*x", "tag": "ymin"}, 1, [0, 0]),
        ({"min": "u - 2*x", "tag": "ymin"}, 2 - 2 * np.log(2), [np.log(2), 0]),
        ({"min": "(u - exp(0.3)*cos(0.6))^2 + (x - 0.3)^2"}, 0, [0.3, 0.6]),
    ],
)
def test_extremes_at_vertices_on_walls_and_inside(saddle, entry, value, point):
    reading = read(saddle, **entry)
    assert reading.value == pytest.approx(value, abs=1e-7) and reading.point == pytest.approx(point, abs=1e-3)


def test_an_extreme_on_a_curved_wall(root):
    plate = rp.Domain.read(root / "meshes/plate-hole.msh")
    report = {"q": {"max": "u", "tag": "hole"}, "length": {"integral": 1, "tag": "hole"}}
    problem = rp.Poisson(plate, boundary=[rp.Dirichlet("3*x + 4*y")], report=report)
    u = problem.solve(space={"resolution": 3})
    _, values, points, normals = peaks(u.piecewise, problem.reports[0])
    assert values[0] == pytest.approx(2, rel=1e-5) and (np.diff(values) <= 0).all()
    assert points[0] == pytest.approx([0.24, 0.32], abs=1e-3) and normals[0] == pytest.approx([-0.6, -0.8], abs=2e-3)
    assert problem.report(u)["length"] == pytest.approx(0.8 * np.pi, rel=1e-5)


def test_an_extreme_on_an_edge_of_a_solid():
    cube, report = rp.Domain.box([0, 0, 0], [1, 1, 1]), {"q": {"max": "u - (z - 0.37)^2"}}
    problem = rp.Poisson(cube, boundary=[rp.Dirichlet("x + y")], report=report)
    u = problem.solve(space={"resolution": 2})
    assert problem.report(u)["q"] == pytest.approx(2, abs=1e-9)
    assert problem.report_points(u)["q"] == pytest.approx([1, 1, 0.37], abs=1e-4)


def test_a_region_of_the_same_material(root):
    """The copper is 0 < x < 0.01, of a wall that is 0.02 high."""
    report = {
        "mean": {"mean": "u", "region": "copper"},
        "total": {"integral": "u^2", "region": "copper"},
        "hottest": {"max": "u", "region": "copper"},
        "coldest": {"min": "u", "region": "glass"},
    }
    problem = rp.Poisson(rp.Domain.read(root / "meshes/wall.msh"), boundary=[rp.Dirichlet("100*x")], report=report)
    assert list(problem.report(problem.solve()).values()) == pytest.approx([0.5, 2e-4 / 3, 1, 1])


def test_stresses_follow_the_material_and_a_definition_hides_a_name(root):
    """Two bars side by side, stretched by a hundredth."""
    boundary = [rp.Dirichlet([0, "0.01*y"], where="y == 0 or y == 0.02")]
    report = {name: {"mean": "syy", "region": name} for name in ("copper", "glass")}
    report |= {"peak": {"max": "von_mises"}, "hidden": {"mean": "sxy"}, "strain": {"value": [0, 0.01], "of": "uy_y"}}
    domain, young = rp.Domain.read(root / "meshes/wall.msh"), {"copper": 100, "glass": 700}
    bars = rp.Elasticity(
        domain, young=young, poisson=0, plane="stress", boundary=boundary, define={"sxy": 9}, report=report
    )
    u = bars.solve()
    assert u.converged and list(bars.report(u).values()) == pytest.approx([1, 7, 7, 9, 0.01])
    assert u.integral("syy*uy_y") == pytest.approx(0.01 * (2e-4 + 7 * 4e-4))


def test_slopes_agree_with_differences():
    square, report = rp.Domain.box([0, 0], [1, 1]), {"q": {"mean": ["von_mises*ux", "sxy + x*uy^2"]}}
    (quantity,) = rp.Elasticity(square, young=3, poisson=0.3, plane="strain", report=report).reports
    rng = np.random.default_rng(0)
    x, state, steps = rng.random((5, 2)), *([rng.random((5, 2)), rng.random((5, 2, 2))] for _ in range(2))
    ahead, behind = (
        quantity.program(0)(x, None, [a + h * b for a, b in zip(state, steps, strict=True)]) for h in (1e-6, -1e-6)
    )
    by_value, by_gradient = (slope(x, None, state) for slope in quantity.slopes(0))
    found = np.einsum("nkc,nc->nk", by_value, steps[0]) + np.einsum("nkcd,ncd->nk", by_gradient, steps[1])
    np.testing.assert_allclose(found, (ahead - behind) / 2e-6, rtol=1e-6)


def test_numerical_fluxes_are_summed_and_saved(saddle, tmp_path):
    """Given here as the facets' lengths."""
    field = saddle.piecewise
    lengths = [np.linalg.norm(np.diff(piece.facets.vertices, axis=1), axis=2) for piece in field.pieces]
    pieces = [replace(piece, fluxes=part) for piece, part in zip(field.pieces, lengths, strict=True)]
    facts = {"unknowns": 1, "error_estimate": 0, "tolerance": None, "reason": None, "seconds": 0, "solver": {}}
    u = rp.Solution(Piecewise(field.domain, (), field.cell_material, pieces), history=(), **facts)
    u.save(tmp_path / "u.npz")
    assert rp.load(tmp_path / "u.npz").flux(["xmin", "ymax"]) == pytest.approx(2)
    assert read(u, flux="xmin").magnitude == pytest.approx(4)


def test_the_highest_of_many_nearly_equal_crests_is_found():
    terms = [(1, 3.38, 3.797), (1, 2.156, 4.046), (0.02, 2.318, 1.98), (0.01, 2.352, 4.08), (0.01, 6.201, 0.738)]
    waves = " + ".join(f"{m}*sin(29*(cos({t})*x + sin({t})*y) + {b})" for m, t, b in terms)
    boundary, report = [rp.Dirichlet(waves)], {"crest": {"max": "u"}}
    problem = rp.Helmholtz(rp.Domain.box([0, 0], [1, 1]), wavenumber=29, boundary=boundary, report=report)
    u = problem.solve(tolerance=1e-4, formulation="variational")
    x, y = np.meshgrid(np.linspace(0.556, 0.558, 200), np.linspace(0.785, 0.787, 200))
    highest = sum(m * np.sin(29 * (np.cos(t) * x + np.sin(t) * y) + b) for m, t, b in terms).max()
    assert abs(problem.report(u)["crest"] - highest) <= problem.report_errors(u)["crest"] < 3e-4
