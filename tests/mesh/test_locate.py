from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.mesh.locate import cells_at, locator_of

MESHES = Path(__file__).parents[2] / "meshes"


@pytest.mark.parametrize("name", ["lshape", "slit", "wall", "fichera"])
def test_points_are_found_in_the_cells_they_were_drawn_in(name):
    mesh, rng = rp.Domain.read(MESHES / f"{name}.msh").mesh, np.random.default_rng(0)
    cells = rng.integers(len(mesh.cells), size=2000)
    points = np.einsum("nk,nki->ni", rng.dirichlet(np.ones(mesh.dimension + 1), 2000), mesh.points[mesh.cells[cells]])
    np.testing.assert_array_equal(cells_at(mesh, points), cells)
    holders = cells_at(mesh, mesh.points)
    assert (holders >= 0).all()
    assert (mesh.points[mesh.cells[holders]] == mesh.points[:, None]).all(axis=2).any(axis=1).all()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-7, 0), (1e6, 0), (1, 1e5)])
def test_the_boundary_is_inside_and_the_notch_is_not(scale, shift):
    outline = np.array([[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]])
    mesh = rp.Domain.polygon(shift + scale * outline).mesh
    inside, outside = [[0, 0], [0.5, 0], [1 + 1e-11, 1 / 3]], [[0.5, -1e-6], [1 + 1e-6, 1], [0.5, -0.5], [1e9, 0]]
    assert (cells_at(mesh, shift + scale * np.array(inside)) >= 0).all()
    assert (cells_at(mesh, shift + scale * np.array(outside)) == -1).all()
    assert cells_at(mesh, np.empty((0, 2))).shape == (0,)


def test_curved_cells_follow_the_circle_and_not_its_chords():
    mesh = rp.Domain.read(MESHES / "plate-hole.msh").mesh
    angles = np.linspace(0, 2 * np.pi, 500)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    assert (cells_at(mesh, 0.4 * circle) >= 0).all()
    assert (cells_at(mesh, 0.3995 * circle) == -1).all()  # the chords come in to 0.398


def test_a_point_on_an_interface_is_found_on_either_side():
    domain = rp.Domain.read(MESHES / "wall.msh")
    for region, other in (("copper", [0.02, 0.01]), ("glass", [0.005, 0.01])):
        allowed = np.isin(np.arange(len(domain.mesh.cells)), domain.cells_in(region))
        found = locator_of(domain.mesh)(np.array([[0.01, 0.007], other]), allowed)
        assert found[0] in domain.cells_in(region) and found[1] == -1
