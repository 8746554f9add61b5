import meshio
import numpy as np
import pytest

import ridgepde as rp


@pytest.fixture(scope="session")
def square():
    return rp.Domain.box([0, 0], [1, 1])


@pytest.fixture(scope="session")
def strips():
    """(0, 3) × (0, 1) as the unit squares a, b and c. `ab` is the line x = 1, and `wire` is b's diagonal."""
    points = [[x, y] for x in range(4) for y in (0.0, 1.0)]
    triangles = [cell for i in (0, 2, 4) for cell in ([i, i + 2, i + 3], [i, i + 3, i + 1])]
    lines = {"left": [0, 1], "right": [6, 7], "ab": [2, 3], "wire": [2, 5]}
    none = np.array([], int)
    sets = {name: [np.array([2 * i, 2 * i + 1]), none] for i, name in enumerate("abc")}
    sets |= {"all": [np.arange(6), none]} | {name: [none, np.array([i])] for i, name in enumerate(lines)}
    cells = [("triangle", triangles), ("line", list(lines.values()))]
    return rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_sets=sets))


@pytest.fixture(scope="session")
def check_bars():
    """Solves a problem, which must converge with each of the known values within its bar."""

    def checked(problem, formulation, **known):
        solution = problem.solve(formulation=formulation)
        values, bars = problem.report(solution), problem.report_errors(solution)
        assert solution.converged
        for name, value in known.items():
            assert np.linalg.norm(np.subtract(values[name], value)) <= bars[name], name
        return solution

    return checked
