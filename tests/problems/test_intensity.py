import meshio
import numpy as np
import pytest

import ridgepde as rp

STEEL = {"young": 2e5, "poisson": 0.3}
HALF_STRIP = rp.Domain.polygon([[0, 0], [0.5, 0], [1, 0], [1, 3], [0, 3]])
EDGE_CRACK = 2.8246 * np.sqrt(np.pi / 2)  # the handbook's, to 3e-5


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def cracked(xs, ys, crack, placed=lambda x: x):
    """A grid that is slit along y = 0, between the two values of x in `crack`."""
    points = np.array([[x, y] for x in xs for y in ys], float)
    n = np.arange(len(points)).reshape(len(xs), -1)
    a, b, c, d = (each.ravel() for each in (n[:-1, :-1], n[1:, :-1], n[1:, 1:], n[:-1, 1:]))
    cells = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    is_split = (points[:, 1] == 0) & (points[:, 0] > crack[0]) & (points[:, 0] < crack[1])
    is_below = points[cells].mean(axis=1)[:, 1:] < 0
    cells = np.where(is_below & is_split[cells], len(points) + np.cumsum(is_split)[cells] - 1, cells)
    return rp.Domain.from_meshio(meshio.Mesh(placed(np.r_[points, points[is_split]]), [("triangle", cells)]))


def near_tip(x, plane):
    """The textbook displacement for K = (3, −2), in the crack's axes."""
    kappa = 3 - 4 * 0.3 if plane == "strain" else (3 - 0.3) / 1.3
    half = np.arctan2(x[:, 1], x[:, 0]) / 2
    s, c = np.sin(half), np.cos(half)
    opening = np.c_[c * (kappa - 1 + 2 * s**2), s * (kappa + 1 - 2 * c**2)]
    sliding = np.c_[s * (kappa + 1 + 2 * c**2), -c * (kappa - 1 - 2 * s**2)]
    return (3 * opening - 2 * sliding) * np.sqrt(np.hypot(*x.T) / (2 * np.pi))[:, None] * 1.3 / 2e5


def check(problem, truth, tolerance, unsure=0.0, **options):
    u = problem.solve(tolerance=tolerance, **options)
    error, size = np.linalg.norm(np.subtract(problem.report(u)["K"], truth)), np.linalg.norm(truth)
    assert u.converged and error - unsure * size <= problem.report_errors(u)["K"] <= 1.1 * tolerance * size
    return u


@pytest.mark.parametrize(
    "angle, scale, plane, formulation", [(0.7, 1, "strain", "least-squares"), (-2.5, 1e-3, "stress", "variational")]
)
def test_both_modes_at_any_angle(angle, scale, plane, formulation, tmp_path):
    tip = np.array([0.02, 0.01])
    domain = cracked([-1, 0, 1], [-1, 0, 1], (-2, 0), lambda x: tip + scale * x @ turn(angle).T)
    outer = rp.Dirichlet(
        lambda x: near_tip((x - tip) @ turn(angle), plane) @ turn(angle).T,
        where=lambda x: np.abs((x - tip) @ turn(angle)).max(axis=1) > 0.999 * scale,
    )
    problem = rp.Elasticity(domain, **STEEL, plane=plane, boundary=[outer], report={"K": {"intensity": tip}})
    check(problem, [3, -2], 1e-2, formulation=formulation).save(tmp_path / "u.npz")
    assert problem.report(rp.load(tmp_path / "u.npz"))["K"] == pytest.approx([3, -2], rel=1e-2)


def test_loads_that_cancel_a_thermal_strain_leave_the_factors():
    """The body force and the load on the faces each change K by about its own size."""
    outer = rp.Dirichlet(lambda x: near_tip(x, "strain"), where="max(abs(x), abs(y)) > 0.999")
    problem = rp.Elasticity(
        cracked([-1, 0, 1], [-1, 0, 1], (-2, 0)),
        **STEEL,
        plane="strain",
        define={"T": "exp(x)*cos(3*y) + y"},
        expansion=1e-5,
        temperature="T",
        source=["5*exp(x)*cos(3*y)", "5 - 15*exp(x)*sin(3*y)"],
        boundary=[outer, rp.Neumann(["-5*T*nx", "-5*T*ny"])],
        report={"K": {"intensity": [0, 0]}},
    )
    check(problem, [3, -2], 1e-6, formulation="least-squares")


@pytest.mark.parametrize("load", [rp.Force([0, 1], tag=4), rp.Pressure(1, tag=1)])
def test_an_edge_crack_on_a_plane_of_symmetry(load):
    boundary, report = [rp.Symmetry(tag=2), load], {"K": {"intensity": [0.5, 0]}}
    check(rp.Elasticity(HALF_STRIP, **STEEL, plane="stress", boundary=boundary, report=report), [EDGE_CRACK, 0], 1e-2)


def test_a_disc_that_is_small_beside_its_patch_is_refined():
    domain = rp.Domain.polygon([[0, 0], [0.499, 0], [0.5, 0], [1, 0], [1, 3], [0, 3]])
    boundary = [rp.Symmetry(tag=3), rp.Force([0, 1], tag=5), rp.Pressure(1e-12, tag=2)]
    problem = rp.Elasticity(domain, **STEEL, plane="strain", boundary=boundary, report={"K": {"intensity": [0.5, 0]}})
    check(problem, [EDGE_CRACK, 0], 3e-2)


@pytest.mark.filterwarnings("error")
def test_a_penny_shaped_crack():
    domain = rp.Domain.polygon([[0, 0], [1, 0], [12, 0], [12, 12], [0, 12]], axisymmetric=True)
    boundary = [rp.Symmetry(tag=2), rp.Pressure(1, tag=1)]
    problem = rp.Elasticity(domain, **STEEL, boundary=boundary, report={"K": {"intensity": [1, 0]}})
    check(problem, [2 / np.sqrt(np.pi), 0], 1e-2, unsure=12.0**-3)


def test_a_narrow_notch_stands_for_a_crack():
    notched = rp.Domain.polygon([[0, -3], [1, -3], [1, 3], [0, 3], [0, 1e-3], [0.5, 0], [0, -1e-3]])
    boundary = [rp.Dirichlet(0, tag=1), rp.Force([0, 1], tag=3)]
    problem = rp.Elasticity(notched, **STEEL, plane="strain", boundary=boundary, report={"K": {"intensity": [0.5, 0]}})
    with pytest.warns(rp.AccuracyWarning, match="0.23°"):
        check(problem, [EDGE_CRACK, 0], 1e-2, unsure=1e-3)


@pytest.mark.parametrize(
    "tip, keywords, words",
    [
        ([0.4, 0], {}, r"no crack tip, and the nearest is at \(0.5, 0\)"),
        ([1, 3], {}, "fills 90°"),
        ([0.5, 0], {"boundary": [rp.Dirichlet(0, tag=2)]}, "the domain has none"),
        ([0.5, 0], {"boundary": [rp.Symmetry(tag=2), rp.Robin(1, tag=1)]}, "not depend on u"),
        ([0.5, 0], {"boundary": [rp.Dirichlet([None, 1], tag=2)]}, "zero data"),
        ([0.5, 0], {"young": "where(x < 0.5, 1, 2)"}, "materials meet"),
        ([0.5, 0], {"young": lambda x: 1 + x[:, 0]}, "not Python functions"),
        ([0.5, 0], {"source": ["uy", 0]}, "symmetric"),
        ([0.5, 0], {"source": ["ux^2", 0]}, "nonlinear"),
    ],
)
def test_what_has_no_factors_is_refused(tip, keywords, words):
    keywords = STEEL | {"boundary": [rp.Symmetry(tag=2)]} | keywords
    with pytest.raises(rp.InputError, match=words):
        rp.Elasticity(HALF_STRIP, plane="stress", report={"K": {"intensity": tip}}, **keywords)


def test_a_scalar_has_none():
    with pytest.raises(rp.InputError, match="needs elasticity"):
        rp.Poisson(HALF_STRIP, report={"K": {"intensity": [0.5, 0]}})
