"""Rules from moments, against integrals in closed form."""

import numpy as np
import pytest
from scipy.special import factorial

import ridgepde as rp
from ridgepde.quadrature import legendre, moments


@pytest.fixture
def tetrahedron(uncut):
    """x, y, z > 0 and x + y + z < 1, cut from a cube."""
    partition = uncut(rp.Domain.box([0, 0, 0], [1, 1, 1]))
    return min(partition.split(next(iter(partition)), np.r_[np.ones(4) / np.sqrt(3), 0]), key=lambda p: p.volume)


def monomials(points, degree):
    powers = legendre.powers(3, degree)
    return powers, (points.x[:, None] ** powers).prod(axis=2)


@pytest.mark.parametrize("degree", [2, 8, 12])
def test_a_patch_is_integrated_exactly(tetrahedron, degree):
    rule = moments.volume_rule(tetrahedron, degree)
    powers, values = monomials(rule, degree)
    assert len(rule) == len(powers)
    exact = factorial(powers).prod(axis=1) / factorial(powers.sum(axis=1) + 3)
    np.testing.assert_allclose(rule.weights @ values, exact, atol=1e-11)


def test_a_face_is_integrated_exactly(tetrahedron):
    (slope,) = (face for face in tetrahedron.faces if not face.is_wall)
    rule = moments.face_rule(slope, 8)
    powers, values = monomials(rule.points, 8)
    exact = np.sqrt(3) * factorial(powers).prod(axis=1) / factorial(powers.sum(axis=1) + 2)
    np.testing.assert_allclose(rule.points.weights @ values, exact, atol=1e-12)


def test_curved_cells_keep_their_shape(uncut, meshed):
    (ball,) = uncut(rp.Domain.from_meshio(meshed("Sphere(1) = {0, 0, 0, 1};", 0.3, order=2)))
    rule = moments.volume_rule(ball, 4)
    assert ball.volume < 0.98 * 4 * np.pi / 3
    assert rule.weights @ rule.x[:, 0] ** 4 == pytest.approx(4 * np.pi / 35, rel=1e-3)
    (wall,) = ball.faces
    skin = moments.face_rule(wall, 6)
    assert skin.normal_weights[:, 0] @ skin.points.x[:, 0] ** 5 == pytest.approx(
        5 * rule.weights @ rule.x[:, 0] ** 4, rel=1e-9
    )
