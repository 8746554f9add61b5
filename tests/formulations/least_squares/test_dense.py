import numpy as np
import pytest

from ridgepde.spaces.dense import divided, stacked_qr


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(50, 20), (3, 40), (0, 5), (4, 1)])
def test_the_kernels_agree_with_numpy_and_spare_the_triangle(shape, order):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=shape)
    triangle = np.array(np.triu(rng.normal(size=2 * shape[1:])) + 9 * np.eye(shape[1]), order=order)
    given = triangle.copy()
    np.testing.assert_allclose(divided(matrix.copy(order), triangle) @ triangle, matrix, atol=1e-13)
    found = stacked_qr(triangle, matrix.copy(order))[0]
    np.testing.assert_allclose(abs(found), abs(np.linalg.qr(np.vstack([triangle, matrix]), mode="r")), atol=1e-12)
    assert (triangle == given).all()
