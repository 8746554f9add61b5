from itertools import pairwise

import numpy as np
import pytest

import ridgepde as rp

L_SHAPE = [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]
CORNER = "(x^2 + y^2)^(1/3)*sin(2/3*(atan2(-x - y, y - x) + 3*pi/4))"


def smooth(dimension=2, **options):
    box = rp.Domain.box([0] * dimension, [1] * dimension)
    return rp.Poisson(box, exact="sin(3*x)*exp(y)", source="exact", boundary=[rp.Dirichlet("exact")], **options)


def test_a_fine_mesh_costs_no_more_unknowns_than_its_shape(blocks, solved):
    fine = blocks(np.kron([[1, 1], [0, 1]], np.ones((50, 50), int)), lambda points: points / 50 - 1)
    counts = [
        solved(rp.Poisson(domain, exact=CORNER, boundary=[rp.Dirichlet("exact")]), 1e-8).unknowns
        for domain in (rp.Domain.polygon(L_SHAPE), fine)
    ]
    assert counts[1] <= 2 * counts[0]


def test_corner_functions_are_what_resolves_a_corner():
    problem = rp.Poisson(rp.Domain.polygon(L_SHAPE), exact=CORNER, boundary=[rp.Dirichlet("exact")])
    errors = []
    for corners in (True, False):
        u = problem.solve(space={"resolution": 6, "corners": corners})
        errors.append(problem.errors(u)["l2"])
        assert errors[-1] <= 3 * u.error_estimate
    assert errors[0] < 1e-3 * errors[1]


@pytest.mark.parametrize(("dimension", "resolution", "count"), [(2, 6, 288), (2, 12, 1152), (3, 3, 648)])
def test_the_papers_space_has_the_papers_counts(dimension, resolution, count):
    problem = smooth(dimension, space={"preset": "paper", "patches": 1, "corners": False, "resolution": resolution})
    u = problem.solve()
    assert (u.unknowns, u.patches) == (count, 1)
    assert problem.errors(u)["l2"] <= 3 * u.error_estimate


def test_the_error_falls_quickly_with_the_resolution(formulation):
    problem, errors = smooth(formulation=formulation), []
    for resolution in (3, 5, 7):
        u = problem.solve(space={"resolution": resolution, "patches": [2, 3]})
        errors.append(problem.errors(u)["l2"])
        assert u.patches == 6 and errors[-1] <= 3 * u.error_estimate
    assert all(fine < coarse / 10 for coarse, fine in pairwise(errors))


@pytest.mark.parametrize(
    "space",
    [
        {"activation": "gaussian", "offsets": "gauss-legendre"},
        {"activation": "tanh-difference"},
        {"activation": "tanh"},
        {"activation": "tanh", "sampling": "random"},
        {"sampling": "random", "seed": 3},
        {"preset": "paper"},
    ],
    ids=lambda space: "-".join(map(str, space.values())),
)
def test_every_kind_of_feature_meets_a_tolerance(space, solved):
    u = solved(smooth(space=space), 1e-6)
    assert u([[0.3, 0.6]]) != smooth().solve(tolerance=1e-6)([[0.3, 0.6]])  # the setting was not ignored


def test_random_features_depend_on_the_seed_alone():
    values = [
        smooth().solve(space={"sampling": "random", "seed": seed, "resolution": 4})([[0.3, 0.6]]) for seed in (1, 1, 2)
    ]
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize("preconditioner", ["two-level", "block-jacobi"])
def test_iterative_solvers_agree_with_the_direct_one(preconditioner, formulation):
    problem = smooth(formulation=formulation, space={"resolution": 5, "patches": [4, 4]})
    direct, iterative = (problem.solve(preconditioner=name) for name in ("direct", preconditioner))
    points = np.random.default_rng(0).random((200, 2))
    assert iterative.solver["iterations"] > max(direct.solver["iterations"], 2)
    np.testing.assert_allclose(iterative(points), direct(points), rtol=0, atol=1e-8)
