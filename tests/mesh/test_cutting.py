from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.mesh.build.triangulation import signed_volumes
from ridgepde.mesh.cutting import cut_mesh
from ridgepde.mesh.measures import cell_measures, facet_measures
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.quadrature.points import Simplices
from ridgepde.quadrature.rules import simplex_rule

MESHES = Path(__file__).parents[2] / "meshes"


def sizes(pieces):
    """Of simplices that are bent with the cells they were cut from."""
    points = pieces.place(*simplex_rule(pieces.simplices.shape[1] - 1, 5))
    return points.weights.reshape(len(pieces), -1).sum(axis=1)


@pytest.mark.parametrize("name", ["lshape", "slit", "plate-hole", "fichera"])
@pytest.mark.parametrize("seed", range(3))
def test_a_cut_mesh_conforms_and_its_pieces_fill_their_parents(name, seed):
    mesh, rng = rp.Domain.read(MESHES / f"{name}.msh").mesh, np.random.default_rng(seed)
    normal, offset = rng.normal(size=mesh.dimension), 0.1 * seed  # the first goes through the corner
    cut, parents, facet_parents = cut_mesh(mesh, normal, offset)

    heights = cut.points[cut.cells] @ normal - offset
    assert len(cut.cells) > len(mesh.cells)
    assert ((heights.min(axis=1) > -1e-12) | (heights.max(axis=1) < 1e-12)).all()
    assert (signed_volumes(cut.points[cut.cells]) > 0).all()
    volumes = sizes(Simplices(cut, cut.points[cut.cells], np.arange(len(cut.cells))))
    np.testing.assert_allclose(np.bincount(parents, volumes), cell_measures(mesh), rtol=1e-10)
    # A hanging node would leave an inner facet with one cell.
    was_outer = np.r_[mesh.facet_cells[:, 1] < 0, False]
    np.testing.assert_array_equal(cut.facet_cells[:, 1] < 0, was_outer[facet_parents])
    kept = np.flatnonzero(facet_parents >= 0)
    sums = np.bincount(facet_parents[kept], sizes(Simplices.of_facets(cut, Facets.of(cut, kept))))
    np.testing.assert_allclose(sums, facet_measures(mesh, np.arange(len(mesh.facets))), rtol=1e-7)


@pytest.mark.parametrize(("dimension", "volume"), [(2, 0.6**2 / 2), (3, 0.6**3 / 6)])
def test_the_corner_cut_off_a_cube(dimension, volume):
    cut, *_ = cut_mesh(rp.Domain.box([0] * dimension, [1] * dimension).mesh, np.ones(dimension), 0.6)
    is_below = cut.points[cut.cells].mean(axis=1).sum(axis=1) < 0.6
    assert cell_measures(cut)[is_below].sum() == pytest.approx(volume, rel=1e-13)


def test_a_plane_within_rounding_of_the_facets_makes_no_slivers():
    mesh = rp.Domain.read(MESHES / "wall.msh").mesh
    assert cut_mesh(mesh, np.array([1.0, 0]), 0.01 + 1e-15)[0] is mesh
