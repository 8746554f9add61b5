"""Splitting and bending cells, and the checks on the result."""

from itertools import product

import meshio
import numpy as np
import pytest
from pytest import approx

from ridgepde.errors import InputError
from ridgepde.mesh import boxes
from ridgepde.mesh.build.triangulation import signed_volumes
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.io.node_orders import VTK

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
CUBE = VTK["hexahedron"][8].nodes
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
# Its Jacobian is positive throughout.
DISTORTED = 0.1 * np.array(
    [[-2, 3, -2], [8, -1, 3], [10, 8, 2], [-1, 7, 2], [3, 3, 7], [10, -2, 9], [8, 12, 8], [3, 10, 11]]
)


def domain_of(points, tags=None, **cells):
    data = {} if tags is None else {"tags": [tags]}
    return Domain.from_meshio(meshio.Mesh(np.array(points, float), cells, cell_data=data))


def grid(size, count, generator):
    """The unit cube in count^3 hexahedra of `size` nodes, numbered at random, and half of them mirrored."""
    nodes = VTK["hexahedron"][size].nodes
    cells = np.array([(nodes if generator.random() < 0.5 else nodes[:, ::-1]) + at for at in np.ndindex(*[count] * 3)])
    points, numbers = np.unique(cells.reshape(-1, 3) / count, axis=0, return_inverse=True)
    order = generator.permutation(len(points))
    return points[np.argsort(order)], order[numbers].reshape(-1, size)


def assert_conforming(mesh):
    """Cells are positive, and the maps of the two beside a facet agree on it."""
    assert (signed_volumes(mesh.points[mesh.cells]) > 0).all()
    inner = mesh.facet_cells[:, 1] >= 0
    probes = np.array([0.2, 0.5, 0.3]) @ mesh.points[mesh.facets[inner]]
    first, second = (
        mesh.geometry_map(rows, probes)[0] * (rows >= 0)[:, None] for rows in mesh.map_rows[mesh.facet_cells[inner]].T
    )
    assert np.abs(first - second).max() < 1e-12


def trilinear_volumes(corners):
    """By the two-point Gauss rule, which is exact."""
    cell, total = VTK["hexahedron"][8], 0
    for point in product(0.5 + np.array([-1, 1]) / 12**0.5, repeat=3):
        total += np.linalg.det((cell.weights(point + np.eye(3)) - cell.weights(np.array(point))) @ corners) / 8
    return np.abs(total)


@pytest.mark.parametrize("seed", range(8))
def test_warped_hexahedra_keep_the_volume_of_each_region(seed):
    generator = np.random.default_rng(seed)
    points, cells = grid(8, 3, generator)
    points += generator.uniform(-0.06, 0.06, points.shape)
    tags = generator.integers(2, size=len(cells))
    domain = domain_of(points, tags, hexahedron=cells)
    volumes = np.bincount(tags, trilinear_volumes(points[cells]))
    assert domain.summary()["regions"] == approx({"0": volumes[0], "1": volumes[1]}, rel=1e-12)
    assert domain.warnings == ()
    assert_conforming(domain.mesh)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("seed", range(4))
def test_a_hexahedron_whose_centre_does_not_see_every_face(seed, mirror):
    order = np.random.default_rng(seed).permutation(8)
    points = DISTORTED * [mirror, 1, 1]
    domain = domain_of(points[np.argsort(order)], hexahedron=[order])
    assert domain.measure == approx(trilinear_volumes(points[None])[0], rel=1e-12)


def test_warped_faces_inside_one_region_bend_nothing():
    generator = np.random.default_rng(0)
    points, cells = grid(8, 3, generator)
    points += generator.uniform(-0.06, 0.06, points.shape) * ((points > 0) & (points < 1))
    domain = domain_of(points, hexahedron=cells)
    assert domain.mesh.geometry_map is None
    assert domain.measure == approx(1, rel=1e-13)


@pytest.mark.parametrize("size", [20, 27])
def test_curved_hexahedra_meet_straight_neighbours_that_are_no_parallelepipeds(size):
    points, cells = grid(size, 2, np.random.default_rng(1))
    x, y, z = points.T.copy()
    points[:, 0] *= 1 + 0.4 * y
    points[:, 2] += 0.8 * np.maximum(z - 0.5, 0) * x * (1 - x)
    domain = domain_of(points, **{f"hexahedron{size}": cells})
    assert domain.measure == approx(1.2 * (1 + 0.4 / 6), rel=1e-12)
    assert 0 < (domain.mesh.map_rows >= 0).mean() < 1
    assert_conforming(domain.mesh)


@pytest.mark.parametrize("turn", range(4))
def test_a_quadrilateral_that_is_not_convex(turn):
    assert domain_of([[0, 0], [2, 0], [0.5, 0.5], [0, 2]], quad=[np.roll(range(4), turn)]).measure == approx(1)


@pytest.mark.parametrize("seed", range(8))
def test_a_hexahedron_that_is_not_convex_is_read_or_refused_but_never_wrong(seed):
    order = np.random.default_rng(seed).permutation(8)
    points = CUBE.copy()
    points[[2, 6], :2] = 0.4
    try:
        assert domain_of(points[np.argsort(order)], hexahedron=[order]).measure == approx(0.4)
    except InputError as error:
        assert "too distorted" in str(error)


def test_collapsed_cells():
    assert domain_of(SQUARE, quad=[[0, 1, 2, 2], [0, 2, 3, 0]]).boundary_measure == approx(4)
    wedges = domain_of(CUBE, hexahedron=[[0, 1, 2, 2, 4, 5, 6, 6], [0, 2, 3, 3, 4, 6, 7, 7]])
    assert (wedges.measure, wedges.boundary_measure) == approx((1, 6))


def test_quarter_point_cells_are_straight():
    domain = domain_of([[0, 0], [1, 0], [0, 1], [0.25, 0], [0.5, 0.5], [0, 0.25]], triangle6=[range(6)])
    assert domain.mesh.geometry_map is None


def test_a_parabolic_edge_has_archimedes_area_and_its_arc_length():
    middles = [[0.5, -0.25], [1, 0.5], [0.5, 1], [0, 0.5]]
    domain = domain_of([*SQUARE, *middles], quad8=[range(8)])
    assert domain.measure == approx(1 + 1 / 6, rel=1e-14)
    assert domain.boundary_measure == approx(3 + (2**0.5 + np.arcsinh(1)) / 2, rel=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_turning_shifting_and_scaling_change_nothing(seed):
    generator = np.random.default_rng(seed)
    points, cells = grid(20, 2, generator)
    scale, turn = 10.0 ** generator.integers(-9, 9), np.linalg.qr(generator.normal(size=(3, 3)))[0]
    domain = domain_of(scale * (points @ turn + 1e4 * generator.normal(size=3)), hexahedron20=cells)
    assert (domain.measure / scale**3, domain.boundary_measure / scale**2) == approx((1, 6), rel=1e-9)
    assert domain.mesh.geometry_map is None
    assert domain.warnings == ()


def test_unused_points_and_a_constant_third_coordinate_are_dropped():
    domain = domain_of([[np.nan, 9, 9], *np.c_[SQUARE, [5] * 4]], triangle=HALVES + 1)
    assert domain.mesh.points.tolist() == SQUARE.tolist()
    assert domain.warnings == ()


@pytest.mark.parametrize(
    ("points", "cells", "measure", "words"),
    [
        (SQUARE, {"triangle": [*HALVES, [2, 1, 0]]}, 1, "repeat others"),
        (np.c_[SQUARE, SQUARE[:, 0]], {"triangle": HALVES}, 2**0.5, "tilted plane"),
        (SQUARE, {"triangle": HALVES, "line": [[1, 3]]}, 1, "not facets"),
        ([*SQUARE, [0.5, 0.5]], {"triangle": [[0, 1, 2], [0, 4, 3], [4, 2, 3]]}, 1, "near (0.5, 0.5)"),
        ([*CUBE, *CUBE + np.array([1, 0.3, 0.3])], {"hexahedron": np.arange(16).reshape(2, 8)}, 2, "sharing nodes"),
        ([*SQUARE * [40, 1], *SQUARE * [1, 40] + [2, -3]], {"quad": np.arange(8).reshape(2, 4)}, 80, "cross"),
    ],
)
def test_warnings(points, cells, measure, words):
    domain = domain_of(points, **cells)
    assert domain.measure == approx(measure)
    assert words in " ".join(domain.warnings)


@pytest.mark.parametrize(
    ("points", "cells", "words"),
    [
        ([[0, 0], [1, 1], [2, 2]], {"triangle": [[0, 1, 2]]}, r"at \(1, 1\) is flat"),
        (SQUARE, {"triangle": [[0, 1, 1]]}, "flat"),
        (SQUARE, {"quad": [[0, 0, 1, 1]]}, "flat"),
        ([[0, 0], [2, 0], [0, 1], [1, 1]], {"quad": [range(4)]}, "twisted"),
        (CUBE, {"hexahedron": [[0, 1, 3, 2, 4, 5, 7, 6]]}, "twisted"),
        (SQUARE, {"triangle": [[0, 1, 2], [0, 1, 3]]}, "same side"),
        ([*SQUARE, [0, -1]], {"triangle": [[0, 1, 2], [0, 1, 3], [0, 1, 4]]}, "same side"),
        ([*SQUARE, *SQUARE / 9 + [0.6, 0.2]], {"quad": np.arange(8).reshape(2, 4)}, "lies over another"),
        ([*CUBE, *CUBE], {"hexahedron": np.arange(16).reshape(2, 8)}, "lies over another"),
        (np.c_[SQUARE, [0, 0, 0, 0.1]], {"triangle": HALVES}, "not planar"),
        ([[0, 0], [1, 0], [0, 1], [0.5, 0.9], [0.5, 0.5], [0, 0.5]], {"triangle6": [range(6)]}, "inside out"),
        ([[0, 0], [1, 0], [0, np.nan]], {"triangle": [[0, 1, 2]]}, "not finite"),
        (SQUARE, {"triangle": [[0, 1, 4]]}, "not listed"),
        ([*SQUARE, [-1, 0.5]], {"polygon": [range(5)]}, "polygon"),
    ],
)
def test_refusals(points, cells, words):
    with pytest.raises(InputError, match=words):
        domain_of(points, **cells)


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_tree_of_boxes_finds_what_comparing_all_pairs_does(monkeypatch, dimension):
    generator = np.random.default_rng(dimension)
    lower = generator.random((dimension, 301)) ** 3
    some = np.array([lower, lower + 0.1 * generator.random(lower.shape)])

    def pairs():
        return sorted(
            pair for batch in boxes.BoxTree(some).meeting(some[:, :, :50]) for pair in zip(*batch, strict=True)
        )

    every = pairs()
    monkeypatch.setattr(boxes, "AT_ONCE", 100)
    assert pairs() == every
    assert len(every) > 100
