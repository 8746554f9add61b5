"""Equations that users declare, and what a declaration gives."""

import ast
import inspect

import numpy as np
import pytest
from ufl import as_tensor, as_vector, grad

import ridgepde as rp
from ridgepde.problems.equations.kinds import EQUATIONS


class Tracer(rp.Equation):
    fields = {"bulk": 0, "trace": 0}
    coefficients = {"release": rp.Coefficient(requirement=rp.Requirement("below 2", lambda values: values < 2))}

    def statement(self, u, given):
        return rp.Statement(as_tensor([grad(u[0]), grad(u[1])]), as_vector([0, given.release]))


@pytest.mark.parametrize("formulation", ["least-squares", "variational"])
def test_a_small_field_is_held_to_its_own_size(square, formulation):
    boundary = [rp.Dirichlet(["1000*x", "0.01*sin(12*x)*y - 0.005*x^2"])]
    tracer = Tracer(
        square, release="0.01 + 1.44*sin(12*x)*y + 0*bulk", boundary=boundary, report={"t": {"mean": "trace"}}
    )
    u, x = tracer.solve(tolerance=1e-3, formulation=formulation), np.random.default_rng(0).random((500, 2))
    trace = 0.01 * np.sin(12 * x[:, 0]) * x[:, 1] - 0.005 * x[:, 0] ** 2
    assert u.converged and np.linalg.norm(u(x)[:, 1] - trace) < 1e-3 * np.linalg.norm(trace)
    assert tracer.report(u)["t"] == pytest.approx(0.005 * (1 - np.cos(12)) / 12 - 0.005 / 3, rel=1e-2)


def test_its_coefficients_are_checked(square):
    for keywords, words in [({}, "needs release"), ({"release": 3}, "must be below 2"), ({"relase": 1}, "'release'")]:
        with pytest.raises(rp.InputError, match=words):
            Tracer(square, **keywords)


@pytest.mark.parametrize("equation", EQUATIONS.values())
def test_editors_see_the_declared_keywords(equation):
    nodes = (node for each in equation.__mro__ for node in ast.walk(ast.parse(inspect.getsource(each))))
    constructor = next(node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "__init__")
    assert {each.arg for each in constructor.args.kwonlyargs} == {*equation.coefficients, *equation.choices}
