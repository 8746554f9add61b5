import pytest

import ridgepde as rp


@pytest.fixture(scope="session")
def square():
    return rp.Domain.box([0, 0], [1, 1])
