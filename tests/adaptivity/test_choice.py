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
