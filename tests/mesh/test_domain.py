from pathlib import Path

import numpy as np
import pytest
import ufl
from pytest import approx

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain, Group

MESHES = Path(__file__).parents[2] / "meshes"
SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4]]
SIDES = {"left": 2, "right": 2}


def positions(domain, tag):
    return domain.mesh.points[domain.mesh.facets[domain.facets_in(tag)]]


@pytest.mark.parametrize(
    ("name", "regions", "boundaries"),
    [
        ("lshape", {"domain": 3}, {"notch": 2, "outer": 6}),
        ("wall", {"copper": 2e-4, "glass": 4e-4}, {"left": 0.02, "right": 0.02}),
        ("square-inclusion", {"inner": 0.56, "outer": 3.44}, SIDES),
        ("disc-inclusion", {"inner": np.pi / 4, "outer": 4 - np.pi / 4}, SIDES),
        ("quadrants", {"ne": 1, "nw": 1, "sw": 1, "se": 1}, SIDES),
        ("slit", {"domain": 4}, {"slit": 2, "outer": 8}),
        ("fichera", {"domain": 7}, {"surface": 24}),
        ("plate-hole", {"plate": 8 - 0.16 * np.pi}, SIDES | {"top": 4, "bottom": 4, "hole": 0.8 * np.pi}),
    ],
)
def test_the_shipped_meshes(name, regions, boundaries):
    summary = Domain.read(MESHES / f"{name}.msh").summary()
    assert summary["regions"] == approx(regions, rel=1e-5)  # parabolas stand for the circles
    assert summary["boundaries"] == approx(boundaries, rel=1e-5)
    assert len(summary["warnings"]) == (name == "slit")


@pytest.mark.parametrize(("dimension", "cells", "measure", "boundary"), [(2, 2, 6, 10), (3, 5, 24, 52)])
def test_a_box(dimension, cells, measure, boundary):
    ends = np.array([[-1, 0, 1], [1, 3, 5]])[:, :dimension]
    domain = Domain.box(*ends)
    assert (len(domain.mesh.cells), domain.measure, domain.boundary_measure) == approx((cells, measure, boundary))
    assert (domain.bounds == ends).all()
    for axis in range(dimension):
        for end, name in enumerate(("min", "max")):
            assert (positions(domain, "xyz"[axis] + name)[..., axis] == ends[end, axis]).all()
    assert sum(domain.summary()["boundaries"].values()) == approx(boundary)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [([0, 0], [1, 0]), ([0], [1]), ([0, 0], [1, 1, 1]), ([0, 0], [1, np.inf]), ("a", "b"), (0, 1)],
)
def test_a_bad_box(lower, upper):
    with pytest.raises(InputError, match="corner"):
        Domain.box(lower, upper)


@pytest.mark.parametrize("step", [1, -1])
def test_a_polygon_numbers_its_sides_and_keeps_collinear_vertices(step):
    outline = [[0, 0], [1, 0], [4, 0], [4, 4], [2, 3], [0, 4]][::step]
    hole = [[1, 1], [2, 1], [2, 2]]
    domain = Domain.polygon(outline, [hole])
    assert domain.measure == approx(13.5)
    assert len(domain.mesh.points) == 9
    sides = [(ring[i], ring[(i + 1) % len(ring)]) for ring in (outline, hole) for i in range(len(ring))]
    for number, ends in enumerate(sides, 1):
        assert sorted(positions(domain, number)[0].tolist()) == sorted(ends)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_polygon_with_split_sides_has_the_shoelace_area(seed):
    generator = np.random.default_rng(seed)
    ring = np.exp(2j * np.pi * (np.arange(9) + generator.random(9)) / 9) * generator.uniform(0.2, 1, 9)
    area = (ring.conj() * np.roll(ring, -1)).imag.sum() / 2
    ring = (ring[:, None] + (np.roll(ring, -1) - ring)[:, None] * [0, 0.3, 0.7]).ravel()
    scale = 10.0 ** generator.integers(-9, 9)
    domain = Domain.polygon(scale * (np.c_[ring.real, ring.imag] + generator.normal(size=2)))
    assert domain.measure / scale**2 == approx(area, rel=1e-12)


def test_a_polygon_may_repeat_its_first_vertex():
    assert len(Domain.polygon([*SQUARE, SQUARE[0]]).boundaries) == 4


@pytest.mark.parametrize(
    ("vertices", "holes", "words"),
    [
        ([[0, 0], [1, 1], [1, 0], [0, 1]], [], "cross"),
        ([[0, 0], [1, 0], [2, 0]], [], "enclose nothing"),
        ([[0, 0], [1, 0], [1, 0], [0, 1]], [], r"\(1, 0\) twice"),
        ([[0, 0], [1, 0]], [], "three or more"),
        ([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [], "two finite numbers"),
        (SQUARE, [[[5, 5], [6, 5], [6, 6]]], "strictly inside"),
        (SQUARE, [[[2, 0], [3, 1], [1, 1]]], "touches"),
    ],
)
def test_a_bad_polygon(vertices, holes, words):
    with pytest.raises(InputError, match=words):
        Domain.polygon(vertices, holes)


def test_tags_by_name_number_and_list():
    domain = Domain.read(MESHES / "lshape.msh")
    assert list(domain.facets_in("notch")) == list(domain.facets_in(2)) == list(domain.facets_in("2"))
    assert list(domain.facets_in(["outer", 2, 3])) == list(np.flatnonzero(domain.mesh.facet_cells[:, 1] < 0))


def test_a_name_matches_however_its_accents_were_typed():
    domain = Domain(Domain.box([0, 0], [1, 1]).mesh, [Group("b\u00e9ton", None, np.array([1]))])
    assert list(domain.cells_in("be\u0301ton")) == [1]


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        ("Noch", r"Did you mean 'notch'\? Its boundaries are: notch \(2\), outer \(3\)"),
        ("domain", "that is a region"),
        ([], "empty"),
        (True, "whole number"),
    ],
)
def test_an_unknown_tag(tag, words):
    with pytest.raises(InputError, match=words):
        Domain.read(MESHES / "lshape.msh").facets_in(tag)


def test_ufl_forms_lead_back_to_the_domain_and_its_groups():
    mesh = Domain.box([0, 0], [1, 1]).mesh
    domain = Domain(mesh, [Group("a", 7, np.array([0])), Group("all", None, np.array([0, 1]))])
    x = ufl.SpatialCoordinate(domain)
    for measure, cells in [
        (domain.dx("a"), [0]),
        (ufl.dx(7), [0]),
        (domain.dx("all"), [0, 1]),
        (domain.dx(["a", "all"]), [0, 1]),
        (domain.dx(), [0, 1]),
    ]:
        (integral,) = (x[0] * measure).integrals()
        assert integral.ufl_domain().ufl_cargo() is domain
        assert list(domain.cells_of_subdomain(integral.subdomain_id())) == cells


def test_ufl_boundary_measures():
    domain = Domain.box([0, 0, 0], [1, 1, 1])
    (integral,) = (ufl.FacetNormal(domain)[2] * domain.ds(["xmin", "zmax"])).integrals()
    assert list(domain.facets_of_subdomain(integral.subdomain_id())) == list(domain.facets_in([1, 6]))
    assert len(domain.facets_of_subdomain(domain.ds().subdomain_id())) == 12
