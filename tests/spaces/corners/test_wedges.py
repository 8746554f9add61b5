from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.law.subdomains import Subdomains
from ridgepde.spaces.corners.wedges import corner_geometries

MESHES = Path(__file__).parents[3] / "meshes"


def ridges_of(domain, boundary=None, **coefficients):
    domain = rp.Domain.read(MESHES / f"{domain}.msh") if isinstance(domain, str) else domain
    return corner_geometries(
        Subdomains.of(rp.Poisson(domain, boundary=boundary or [rp.Dirichlet(0)], **coefficients).law).markers
    )


def degrees(geometries):
    """The sectors' angles at each point."""
    return {
        tuple(geometry.ends[0].round(9)): sorted(round(np.degrees(sector.angle), 6) for sector in geometry.sectors)
        for geometry in geometries
    }


def test_the_lshape_has_six_corners_however_it_is_meshed():
    geometries = ridges_of("lshape")
    assert degrees(geometries) == {(0, 0): [270]} | {end: [90] for end in [(1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1)]}
    (notch,) = (geometry for geometry in geometries if not geometry.ends.any())
    np.testing.assert_allclose(notch.direction(notch.sectors[0].start), [1, 0], atol=1e-12)


def test_the_tip_of_a_slit_is_a_full_turn():
    assert degrees(ridges_of("slit"))[0, 0] == [360]


def test_a_straight_vertex_counts_only_where_the_condition_changes():
    domain = rp.Domain.polygon([[-1, 0], [0, 0], [1, 0], [1, 1], [-1, 1]])
    assert (0, 0) not in degrees(ridges_of(domain))
    assert degrees(ridges_of(domain, [rp.Dirichlet(0, tag=1)]))[0, 0] == [180]


def test_materials_meet_inside_and_on_the_boundary():
    found = degrees(ridges_of("quadrants", diffusion={"ne": 5, "nw": 1, "sw": 5, "se": 1}))
    assert (len(found), found[0, 0], found[1, 0], found[1, 1]) == (9, [90] * 4, [90] * 2, [90])
    assert degrees(ridges_of("square-inclusion", diffusion={"inner": 5, "outer": 1}))[0.4, 0.4] == [90, 270]


def test_the_edges_of_ficheras_corner():
    lengths = {90: 0.0, 270: 0.0}
    for geometry in ridges_of("fichera"):
        (sector,) = geometry.sectors
        lengths[round(np.degrees(sector.angle))] += np.linalg.norm(geometry.ends[1] - geometry.ends[0])
    assert lengths == pytest.approx({90: 27, 270: 3})
