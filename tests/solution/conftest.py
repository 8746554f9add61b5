import pytest

import ridgepde as rp


@pytest.fixture(scope="session")
def corner(root):
    """r^(2/3) sin(2θ/3) on the L-shape."""
    exact = "(x^2 + y^2)^(1/3)*sin(2/3*(atan2(-x - y, y - x) + 3*pi/4))"
    boundary = [rp.Dirichlet(0, tag="notch"), rp.Dirichlet(exact)]
    return rp.Poisson(rp.Domain.read(root / "meshes/lshape.msh"), boundary=boundary).solve(tolerance=1e-9)


@pytest.fixture(scope="session")
def wall(root):
    return rp.read_problem(root / "problems/wall.yaml").solve()


@pytest.fixture(scope="session")
def saddle():
    """exp(x) cos(y) on the unit square."""
    return rp.Poisson(rp.Domain.box([0, 0], [1, 1]), boundary=[rp.Dirichlet("exp(x)*cos(y)")]).solve(tolerance=1e-9)
