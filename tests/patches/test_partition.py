"""Cutting a mesh into patches loses nothing, and finds the places where a solution is not smooth."""

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.adaptivity.galerkin.initial_partition import settled
from ridgepde.patches.cuts import cut_across

HORSESHOE = [[0, 0], [3, 0], [3, 2], [2, 2], [2, 1], [1, 1], [1, 2], [0, 2]]
STEP = """Box(1) = {0, 0, 0, 2, 1, 2}; Box(2) = {1, 0, 1, 1, 1, 1};
BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}"""


def test_a_cut_gives_each_connected_part_a_patch(uncut):
    partition = uncut(rp.Domain.polygon(HORSESHOE))
    parts = partition.split(next(iter(partition)), np.array([0, 1, 1.5, 0]))
    assert sorted(part.volume for part in parts) == pytest.approx([0.5, 0.5, 4])


@pytest.mark.parametrize("height", [-1, 0, 1e-14, 2])
def test_a_plane_that_misses_or_grazes_a_patch_leaves_it_whole(uncut, height):
    partition = uncut(rp.Domain.polygon(HORSESHOE))
    (patch,) = partition
    assert partition.split(patch, np.array([0, 1, height, 0])) == [patch] == list(partition)


@pytest.mark.parametrize("name", ["fichera", "plate-hole", "quadrants", "bracket"])
def test_random_cuts_leave_closed_patches_that_fill_the_mesh(uncut, root, name):
    partition, random = uncut(rp.Domain.read(root / f"meshes/{name}.msh")), np.random.default_rng(1)
    mesh = partition.mesh
    corners = mesh.points[mesh.cells]
    volume = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / (2 if mesh.dimension == 2 else 6)
    for _ in range(25):
        patch, normal = list(partition)[random.integers(len(partition))], random.normal(size=mesh.dimension)
        normal /= np.linalg.norm(normal)
        # Through a vertex, which is the hard case for rounding.
        partition.split(patch, np.r_[normal, normal @ random.choice(patch.vertices), 0])
    assert len(partition) > 10
    assert sum(patch.volume for patch in partition) == pytest.approx(volume, rel=1e-9)
    for patch in partition:
        assert np.abs(patch.rim_areas @ patch.rim.normals).max() < 1e-8 * patch.rim_areas.sum()
        assert patch.interior.sizes.sum() == pytest.approx(patch.volume, rel=1e-6)


def test_the_patches_of_a_polyhedron_do_not_depend_on_its_mesh(uncut, meshed):
    found = []
    for size in (1, 0.15):
        partition = uncut(rp.Domain.from_meshio(meshed(STEP, size)))
        patches = settled(partition, partition, 100, is_first=True)
        assert all(patch.is_convex for patch in patches)
        found.append(sorted(patch.volume for patch in patches))
    assert found[0] == pytest.approx(found[1])


def test_only_the_notch_of_a_step_is_singular(uncut, meshed):
    edges = uncut(rp.Domain.from_meshio(meshed(STEP, 0.4))).edges
    notch = edges.segments[edges.is_unbounded]
    assert np.allclose(notch[..., [0, 2]], 1)
    assert np.linalg.norm(notch[:, 1] - notch[:, 0], axis=1).sum() == pytest.approx(1)


def test_the_ends_of_a_fillet_attract_cuts(uncut, root):
    partition = uncut(rp.Domain.read(root / "meshes/bracket.msh"))
    ends = partition.edges.segments[partition.edges.is_kink].reshape(-1, 3)[:, [0, 2]]
    assert np.unique(ends.round(6), axis=0).tolist() == [[7, 15], [15, 7]]
    lower = min(partition.split(next(iter(partition)), np.array([0, 0, 1, 26, 0])), key=lambda p: p.box.centre[2])
    upright = min(partition.split(lower, np.array([1, 0, 0, 10, 0])), key=lambda p: p.box.centre[0])
    halves = cut_across(partition, upright, int(np.abs(upright.box.normals[:, 2]).argmax()))
    assert sorted(half.vertices[:, 2].max() for half in halves) == pytest.approx([15, 26])
