import pytest

import ridgepde as rp


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("lshape", {}, "least-squares"),
        ("kellogg", {}, "least-squares"),
        ("lshape", {"solve.tolerance": 1e-3}, "variational"),
        ("nist/thin-layer", {"solve.tolerance": 1e-2}, "least-squares"),
        ("cook", {"solve.tolerance": 1e-2}, "variational"),
        ("heated-cube", {"solve.tolerance": 1e-2}, "variational"),
        ("lshape", {"solve.tolerance": 1e-3, "solve.formulation": "least-squares"}, "least-squares"),
    ],
)
def test_auto_keeps_least_squares_for_many_digits_on_simple_shapes(root, name, overrides, expected):
    assert rp.read_problem(root / f"problems/{name}.yaml", overrides).solve().formulation == expected


def test_auto_turns_to_the_variational_form_where_rounding_stops_least_squares():
    fin = rp.Domain.box([0, 0], [3000, 1])
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Neumann("exact")]
    problem = rp.Poisson(fin, exact="sin(x/1000)*cosh(y/1000)", boundary=boundary, tolerance=1e-8)
    with pytest.warns(rp.AccuracyWarning, match="rounding"):
        problem.solve(formulation="least-squares")
    u = problem.solve()
    assert u.converged and u.formulation == "variational" and problem.errors(u)["l2"] < 1e-8
