import numpy as np
import pytest

import ridgepde as rp
from ridgepde.law.subdomains import Subdomains
from ridgepde.spaces.corners.compatibility import is_compatible
from ridgepde.spaces.corners.corner import find_corners
from ridgepde.spaces.corners.wedges import corner_geometries

SQUARE = rp.Domain.box([0, 0], [1, 1])
SMOOTH = "exp(x - 2*y) + sin(3*x + 1)*y^3 + atan2(y + 1, x + 2)"


def corners_of(domain, boundary, **coefficients):
    subdomains = Subdomains.of(rp.Poisson(domain, boundary=boundary, **coefficients).law)
    geometries = corner_geometries(subdomains.markers)
    found = find_corners(subdomains, geometries, 1e-8)
    return {tuple(corner.ends[0].round(9)) for corner in found if not is_compatible(subdomains, geometries, corner)}


@pytest.mark.parametrize("free", [[], ["x < 1e-9"], ["x < 1e-9", "y > 1 - 1e-9"]])
def test_the_data_of_a_smooth_solution_fit_at_right_angles(free):
    along = {"x < 1e-9": "-2*(exp(x - 2*y) + 4*x^3*y)", "y > 1 - 1e-9": "2*(-2*exp(x - 2*y) + x^4)"}
    u, source = "exp(x - 2*y) + x^4*y", "-2*(5*exp(x - 2*y) + 12*x^2*y)"
    boundary = [*(rp.Neumann(along[where], where=where) for where in free), rp.Dirichlet(u)]
    assert not corners_of(SQUARE, boundary, diffusion=2, source=source)
    assert len(corners_of(SQUARE, boundary, diffusion=2, source=f"{source} + x + 3*y^2 + x^2")) >= 3


def test_only_whole_exponents_can_be_spared():
    triangle = rp.Domain.polygon([[0, 0], [2, 0], [1, np.sqrt(3)]])
    assert not corners_of(triangle, [rp.Dirichlet("exact")], exact=SMOOTH, source="exact")
    trapezium = rp.Domain.polygon([[0, 0], [2, 0], [1, 1], [0, 1]])
    assert corners_of(trapezium, [rp.Dirichlet("exact")], exact=SMOOTH, source="exact") == {(1, 1)}


@pytest.mark.parametrize(
    ("source", "value", "at_origin"),
    [
        (1, 0, True),
        ("x^2", 0, True),  # r⁴ log r
        ("x*y + x^2 - y^2", 0, True),
        ("x^2 + y^2 - 1e-6", "-(x^4 + y^4)/12", True),
        ("x^2 + y^2", "-(x^4 + y^4)/12", False),
        ("sin(pi*x)*sin(pi*y)", 0, False),
        (0, "(x^2 + y^2)^1.25", True),  # alike on both walls, but no power series
        ("abs(x - y)*x*y", 0, True),
    ],
)
def test_data_that_do_not_fit_keep_their_corner(source, value, at_origin):
    assert ((0, 0) in corners_of(SQUARE, [rp.Dirichlet(value)], source=source)) == at_origin


@pytest.mark.parametrize(("extra", "has_functions"), [(0, False), (1, True)])
def test_small_patches_take_functions_only_from_corners_whose_data_do_not_fit(extra, has_functions):
    def unknowns(corners):
        problem = rp.Poisson(SQUARE, source=f"sin(pi*x)*sin(pi*y) + {extra}", boundary=[rp.Dirichlet(0)])
        space = {"patches": [4, 4], "resolution": 3, "corners": corners}
        return problem.solve(tolerance=0.1, formulation="least-squares", space=space).unknowns

    assert (unknowns(True) > unknowns(False)) == has_functions
