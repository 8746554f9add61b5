"""Faces in batches, on any number of threads, against the same faces one by one."""

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.formulations.galerkin.coefficients import SubdomainLaw
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.parallel import threads

DRILLED = "Box(1) = {0, 0, 0, 2, 1, 1}; Cylinder(2) = {1, 0.5, -1, 0, 0, 3, 0.25};"
DRILLED += "BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}"
BORE = "(x - 1)^2 + (y - 0.5)^2 < 0.1"


@pytest.fixture(scope="module")
def problems(meshed):
    domain, plate = rp.Domain.from_meshio(meshed(DRILLED, 0.4, order=2)), rp.Domain.box([0, 0], [2, 1])
    tensor, probe = [[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]], {"probe": {"value": [1.7, 0.3, 0.2]}}
    cooled = [rp.Dirichlet(3, where="x < 1e-9"), rp.Robin(2, 5, where=BORE)]
    held = [
        rp.Dirichlet([0.1, 0, 0], where=BORE),
        rp.Symmetry(where="z < 1e-9"),
        rp.Neumann([0, 1, 0], where="x > 1.99"),
    ]
    rolled = [rp.Dirichlet([0, 0], tag="xmin"), rp.Symmetry(tag="ymin")]
    return {
        "heat": rp.Poisson(domain, diffusion=tensor, source=4, boundary=cooled, report=probe),
        "solid": rp.Elasticity(domain, young=9, poisson=0.3, boundary=held, report=probe),
        "warmed": rp.Elasticity(
            plate, young=9, poisson=0.3, plane="stress", expansion=1e-2, temperature=5, boundary=rolled
        ),
    }


def numbers(problem):
    u = problem.solve(formulation="variational", space={"resolution": 2, "patches": 6})
    point = np.array([[1.8, 0.7, 0.6][: problem.domain.dimension]])
    return np.r_[u(point).ravel(), u.error_estimate, list(problem.report_errors(u).values())]


@pytest.mark.parametrize("name", ["heat", "solid", "warmed"])
def test_batches_give_the_solution_and_the_estimate_of_the_general_form(problems, name, monkeypatch):
    batched = numbers(problems[name])
    monkeypatch.setattr(FaceSpace, "is_batched", False)
    monkeypatch.setattr(SubdomainLaw, "is_self_adjoint", False)
    np.testing.assert_allclose(batched, numbers(problems[name]), rtol=1e-6)


def test_threads_change_no_digit_that_counts(problems, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 1)
    alone = numbers(problems["solid"])
    monkeypatch.setattr(threads, "cores", lambda: 3)
    np.testing.assert_allclose(numbers(problems["solid"]), alone, rtol=1e-9)
