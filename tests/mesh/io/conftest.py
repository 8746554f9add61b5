import numpy as np
import pytest


def warp(points):
    x, y, z = np.moveaxis(points, -1, 0)
    return np.stack([x + 0.3 * x * y, y + 0.2 * z * z, z + 0.25 * x * x], axis=-1)


@pytest.fixture(scope="session")
def warped_cube():
    """The map of meshes/warped, with the volume of the unit cube's image and the areas of its faces by quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(20)
    nodes, weights = (nodes + 1) / 2, weights / 2
    areas = {}
    for axis in range(3):
        for end in (0, 1):
            face = np.insert(np.stack(np.meshgrid(nodes, nodes), axis=-1), axis, end, axis=-1)
            u, v = ((warp(face + step) - warp(face - step)) / 2 for step in np.delete(np.eye(3), axis, axis=0))
            areas[axis, end] = weights @ np.linalg.norm(np.cross(u, v), axis=-1) @ weights
    # The Jacobian's determinant is 1 + 0.3 y + 0.06 x^2 z.
    return {"warp": warp, "volume": 1.16, "area": sum(areas.values()), "base": areas[2, 0]}


@pytest.fixture
def written(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
