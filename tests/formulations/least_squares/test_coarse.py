import pytest

import ridgepde as rp


def test_the_iterations_of_two_level_are_few_and_flat():
    exact = "sin(3*x)*cos(2*y) + exp(x + y)"
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), source="exact", exact=exact, boundary=[rp.Dirichlet("exact")])
    few, many = (
        problem.solve(space={"resolution": 4, "patches": (side, side)}, preconditioner="two-level") for side in (6, 20)
    )
    assert many.solver["iterations"] < 1.2 * few.solver["iterations"] < 180
    assert problem.errors(many)["l2"] == pytest.approx(0, abs=1e-9)
