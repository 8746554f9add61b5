"""Slits, thin parts, curved cells and solids."""

from itertools import product
from pathlib import Path

import meshio
import numpy as np
import pytest

import ridgepde as rp

MESHES = Path(__file__).parents[3] / "meshes"
MIXED = [rp.Neumann("exact", where="x == 0"), rp.Robin(2, "exact", where="y == 0"), rp.Dirichlet("exact")]


def manufactured(domain, exact, boundary=MIXED, **coefficients):
    return rp.Poisson(domain, exact=exact, source="exact", boundary=boundary, **coefficients)


def test_the_faces_of_an_insulating_slit_differ(solved, formulation):
    boundary = [rp.Dirichlet("exact", tag="outer")]
    exact = "(x^2 + y^2)^0.25*sin(atan2(y, -x)/2)"
    u = solved(
        rp.Poisson(rp.Domain.read(MESHES / "slit.msh"), exact=exact, boundary=boundary), 1e-6, formulation=formulation
    )
    np.testing.assert_allclose(u([[0.25, 1e-7], [0.25, -1e-7]]), [0.5, -0.5], atol=1e-5)


def test_a_fin_a_thousand_times_as_long_as_it_is_thick(solved, formulation):
    problem = manufactured(
        rp.Domain.box([0, 0], [1, 1e-3]), "cos(3*x)*cosh(y)", [rp.Dirichlet("exact", tag="xmin"), rp.Neumann("exact")]
    )
    assert solved(problem, 1e-6, formulation=formulation).unknowns < 3000


def test_a_thin_bent_strip(solved):
    outline = [[0, 0], [1, 0], [1, 0.01], [0.01, 0.01], [0.01, 1], [0, 1]]
    boundary = [rp.Dirichlet("exact", tag=[2, 5]), rp.Neumann("exact")]
    solved(manufactured(rp.Domain.polygon(outline), "sin(3*x + 1)*exp(y)", boundary), 1e-6)


def test_a_curved_hole(solved):
    boundary = [rp.Neumann("exact", tag="hole"), rp.Dirichlet("exact")]
    solved(rp.Poisson(rp.Domain.read(MESHES / "plate-hole.msh"), exact="log(x^2 + y^2)", boundary=boundary), 1e-5)


def test_a_disc_in_a_uniform_field(solved):
    """With straight cells the error would be about 1e-3."""
    exact = {"inner": "x/2", "outer": "x*(1 - 0.125/(x^2 + y^2))"}
    domain = rp.Domain.read(MESHES / "disc-inclusion.msh")
    problem = rp.Interface(domain, diffusion={"inner": 3, "outer": 1}, exact=exact, boundary=[rp.Dirichlet("exact")])
    u = problem.solve(tolerance=1e-4)
    assert u.converged and problem.errors(u)["l2"] < 1e-4


def test_tetrahedra(solved, formulation):
    problem = manufactured(rp.Domain.box([0, 0, 0], [1, 0.7, 0.5]), "sin(2*x + y)*exp(z)", diffusion="1 + x*z")
    solved(problem, 1e-3, formulation=formulation)


def test_hexahedra_of_two_materials(blocks, solved, formulation):
    shape = "(x - 1)*cos(y + z/2)"
    exact = {1: f"1 + {shape}", 2: f"1 + {shape}/50"}
    solved(manufactured(blocks([[[1]], [[2]]]), exact, diffusion={1: 1, 2: 50}), 1e-3, formulation=formulation)


def test_a_curved_tetrahedron(solved, formulation):
    corners = np.r_[np.zeros((1, 3)), np.eye(3)]
    nodes = np.r_[corners, corners[[[0, 1], [1, 2], [0, 2], [0, 3], [1, 3], [2, 3]]].mean(axis=1)]
    nodes[[5, 8, 9]] *= 1.3
    domain = rp.Domain.from_meshio(meshio.Mesh(nodes, [("tetra10", [np.arange(10)])]))
    boundary = [rp.Dirichlet("exact", where="z == 0"), rp.Neumann("exact")]
    u = solved(manufactured(domain, "exp(x)*cos(y + z)", boundary), 1e-4, formulation=formulation)
    assert u([[0.4, 0.4, 0.4]]) == pytest.approx(np.exp(0.4) * np.cos(0.8), rel=1e-3)  # in the bulge


def test_a_reentrant_edge(blocks, solved):
    domain = blocks([[[1], [1]], [[0], [1]]], lambda points: points - [1, 1, 0])
    exact = "(1 + z)*(x^2 + y^2)^(1/3)*sin(2/3*(atan2(-x - y, y - x) + 3*pi/4))"
    u = solved(rp.Poisson(domain, exact=exact, boundary=[rp.Dirichlet("exact")]), 1e-3)
    assert np.isnan(u.grad([[0, 0, 0.5]])).any()
    assert np.isfinite(u.grad(list(product([-1, -0.5], [0, 1], [0, 1])))).all()
