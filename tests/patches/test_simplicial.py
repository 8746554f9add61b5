from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.simplicial.partition import SimplicialPartition
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.quadrature.points import Simplices
from ridgepde.quadrature.rules import simplex_rule

MESHES = Path(__file__).parents[2] / "meshes"


def layout_of(domain):
    """With one condition all round, and a subdomain for each region."""
    mesh = domain.mesh
    cell_subdomains, count = np.zeros(len(mesh.cells), int), len(mesh.facets)
    for number, region in enumerate(domain.regions):
        cell_subdomains[region.members] = number
    conditions = np.column_stack([np.where(mesh.facet_cells[:, 1] < 0, 0, -1), np.full(count, -1)])
    return SimplicialPartition(
        FacetMarkers(mesh, cell_subdomains, conditions, np.full(count, -1), np.zeros(count, bool), np.zeros(count, int))
    )


def points_of(pieces):
    return pieces.place(*simplex_rule(pieces.simplices.shape[1] - 1, 4))


@pytest.mark.parametrize("name", ["lshape", "slit", "square-inclusion", "plate-hole", "fichera"])
@pytest.mark.parametrize("through_vertices", [False, True])
def test_splitting_keeps_the_volume_and_closes_every_patch(name, through_vertices):
    domain = rp.Domain.read(MESHES / f"{name}.msh")
    partition, rng, dimension = layout_of(domain), np.random.default_rng(5), domain.dimension
    for _ in range(14):
        patch = list(partition)[rng.integers(len(partition))]
        point, normal = patch.frame.centre, rng.normal(size=dimension)
        if through_vertices:
            vertices = domain.mesh.points
            point = vertices[np.linalg.norm(vertices - point, axis=1).argmin()]
            normal = np.eye(dimension)[rng.integers(dimension)]
        parts = partition.split(patch, point, normal)
        assert sum(part.volume for part in parts) == pytest.approx(patch.volume, rel=1e-12)
    assert len(partition) > (3 if through_vertices else 14)  # some planes through vertices only graze

    total = 0
    for patch in partition:
        volume = points_of(Simplices.of_patch(patch)).weights.sum()
        rim = points_of(Simplices.of_facets(domain.mesh, patch.boundary()))
        # The divergence theorem, for a constant and for x.
        np.testing.assert_allclose(rim.weights @ rim.normals, 0, atol=1e-11)
        np.testing.assert_allclose((rim.weights * rim.x.T) @ rim.normals, volume * np.eye(dimension), atol=1e-11)
        assert np.linalg.norm(patch.frame(patch.outline), axis=1).max() == pytest.approx(1)
        assert all(other in partition and patch in other.neighbours() for other in patch.neighbours())
        total += volume
    assert total == pytest.approx(domain.measure, rel=1e-11)
    outer = [Simplices.of_facets(domain.mesh, face.facets) for face in partition.faces() if len(face.sides) == 1]
    assert sum(points_of(pieces).weights.sum() for pieces in outer) == pytest.approx(domain.boundary_measure, rel=1e-8)


def test_a_patch_never_spans_two_zones():
    partition = layout_of(rp.Domain.read(MESHES / "square-inclusion.msh"))
    assert sorted(patch.volume for patch in partition) == pytest.approx([0.56, 3.44])


def test_the_arms_that_a_cut_severs_are_separate_patches():
    partition = layout_of(rp.Domain.polygon([[0, 0], [3, 0], [3, 3], [2, 3], [2, 1], [1, 1], [1, 3], [0, 3]]))
    parts = partition.split(*partition, np.array([0, 2.0]), np.array([0, 1.0]))
    assert sorted((part.volume, len(part.neighbours())) for part in parts) == pytest.approx([(1, 1), (1, 1), (5, 2)])


@pytest.mark.parametrize("height", [1, 1 - 1e-15, 2])
def test_a_plane_that_misses_or_grazes_changes_nothing(height):
    partition = layout_of(rp.Domain.box([0, 0], [1, 1]))
    (patch,) = partition
    assert partition.split(patch, np.array([0.0, height]), np.array([0, 1.0])) == [patch] == list(partition)


def test_cuts_through_a_polygons_vertices_and_its_neighbours_ends_leave_no_slivers():
    partition = layout_of(rp.Domain.polygon([[0, 0], [2, 0], [3, 1], [2, 2], [0, 2]]))
    for point, normal in [([0, 1], [0, 1]), ([2, 0], [1, 0]), ([0, 0], [1, -1]), ([1, 1], [1, 0])]:
        for patch in partition:
            partition.split(patch, np.array(point, float), np.array(normal, float))
    assert sorted(patch.volume for patch in partition) == pytest.approx([0.5] * 6 + [1] * 2)
    for patch in partition:
        rim = points_of(Simplices.of_facets(partition.mesh, patch.boundary()))
        np.testing.assert_allclose((rim.weights * rim.x.T) @ rim.normals, patch.volume * np.eye(2), atol=1e-14)
        assert len(patch.boundary()) == len(patch.simplices) + 2 == (3 if patch.volume < 0.7 else 4)


@pytest.mark.parametrize("seed", [46, 221, 353])
def test_cuts_that_graze_a_facet_leave_no_patch_without_faces(seed):
    domain, rng = rp.Domain.read(MESHES / "fichera.msh"), np.random.default_rng(seed)
    partition, facet = layout_of(domain), Facets.of(domain.mesh, rng.integers(len(domain.mesh.facets), size=1))
    point, normal, gap = facet.vertices[0, 0], facet.normals[0], 10 ** rng.uniform(-10, -7)
    for scale in (gap, gap, 0):
        tilted, shifted = normal + scale * rng.normal(size=3), point + scale * rng.normal() * normal
        for patch in partition:
            assert all(part in partition for part in partition.split(patch, shifted, tilted))
    assert all(patch.faces for patch in partition)
    assert sum(patch.volume for patch in partition) == pytest.approx(domain.measure, rel=1e-9)
