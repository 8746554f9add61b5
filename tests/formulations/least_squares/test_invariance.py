"""How a mesh is numbered, turned, placed and scaled does not change the solution."""

from pathlib import Path

import meshio
import numpy as np
import pytest

import ridgepde as rp

TOLERANCE = 1e-6
MESH = rp.Domain.read(Path(__file__).parents[3] / "meshes/lshape.msh").mesh
PROBES = np.r_[MESH.points[::7], MESH.points[MESH.cells[::9]].mean(axis=1), [[0, 0], [-1e-3, 1e-3]]]


def values(seed=0, changes=()):
    """Of a problem with mixed conditions and a singular corner, at the images of the probes."""
    rng = np.random.default_rng(seed)
    points, cells, matrix, shift = MESH.points, MESH.cells, np.eye(2), np.zeros(2)
    if "renumber" in changes:
        order = rng.permutation(len(points))
        points, cells = points[order], rng.permutation(np.argsort(order)[cells])
    if "reorient" in changes:
        cells = rng.permuted(cells, axis=1)
    if "rotate" in changes:
        matrix = np.linalg.qr(rng.normal(size=(2, 2)))[0] * [1, rng.choice([-1, 1])]  # perhaps with a reflection
    scale = 10 ** (rng.choice([-1, 1]) * rng.uniform(3, 8)) if "scale" in changes else 1
    if "shift" in changes:
        shift = 1e4 * scale * rng.normal(size=2)

    def image(x):
        return scale * x @ matrix + shift

    domain = rp.Domain.from_meshio(meshio.Mesh(image(points), [("triangle", cells)]))
    define = {
        name: f"(({a})*(x - ({shift[0]})) + ({b})*(y - ({shift[1]})))/{scale}"
        for name, (a, b) in zip("XY", matrix, strict=True)
    }
    boundary = [
        rp.Robin(2 / scale, 1 / scale, where="Y > 0.999"),
        rp.Neumann(f"Y/{scale}", where="X < -0.999"),
        rp.Dirichlet("X*Y"),
    ]
    problem = rp.Poisson(domain, define=define, diffusion="2 + X", source=f"(1 + Y)/{scale**2}", boundary=boundary)
    u = problem.solve(tolerance=TOLERANCE)
    assert u.converged
    return u(image(PROBES)), u.unknowns


@pytest.fixture(scope="module")
def original():
    return values()


CHANGES = ["renumber", "reorient", "rotate", "shift", "scale"]


@pytest.mark.parametrize(("seed", "changes"), list(enumerate([*CHANGES, *[" ".join(CHANGES)] * 3])))
def test_the_solution_and_its_cost_stay_the_same(original, seed, changes):
    found, unknowns = values(seed, changes.split())
    gaps = np.abs(found - original[0]) / np.abs(original[0]).max()
    # The tolerance is in L². A single value, such as that at the corner, may be off by 30 times as much.
    assert np.median(gaps) <= TOLERANCE and gaps.max() <= 30 * TOLERANCE
    assert unknowns <= 2 * original[1]
