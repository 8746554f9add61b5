from itertools import product

import meshio
import numpy as np
import pytest

import ridgepde as rp

CORNERS = {2: [[0, 0], [1, 0], [1, 1], [0, 1]]}
CORNERS[3] = [[*corner, z] for z in (0, 1) for corner in CORNERS[2]]


@pytest.fixture(params=["least-squares", "variational"])
def formulation(request):
    return request.param


@pytest.fixture(scope="session")
def blocks():
    """Makes a domain of unit squares or cubes from an array of their regions, in which 0 leaves one out."""

    def make(regions, place=lambda points: points):
        regions = np.asarray(regions)
        shape = np.add(regions.shape, 1)
        corners = np.argwhere(regions)[:, None] + CORNERS[regions.ndim]
        cells = [("quad" if regions.ndim == 2 else "hexahedron", np.ravel_multi_index(tuple(corners.T), shape).T)]
        points = place(np.array(list(product(*map(range, shape))), float))
        return rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_data={"region": [regions[regions > 0]]}))

    return make


@pytest.fixture(scope="session")
def solved():
    """Solves a problem that has `exact`, and checks the promise."""

    def solve(problem, tolerance, **options):
        u = problem.solve(tolerance=tolerance, **options)
        assert u.converged, u.reason
        assert problem.errors(u)["l2"] <= min(tolerance, 3 * u.error_estimate)
        return u

    return solve
