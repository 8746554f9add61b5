"""Ceilings on steps and coefficients, which are deterministic. A change that makes refinement wasteful fails here."""

import pytest

import ridgepde as rp

CEILINGS = [
    # One step and a quarter more coefficients than were needed, since rounding differs between machines.
    ("lshape", "least-squares", 1e-8, 4, 550),
    ("lshape", "variational", 1e-5, 8, 1_300),
    ("motz", "least-squares", 1e-8, 3, 400),
    ("kellogg", "least-squares", 1e-6, 2, 490),
    ("manufactured", "least-squares", 1e-6, 3, 690),
    ("manufactured", "variational", 1e-4, 2, 340),
    ("cooled-plate", "least-squares", 1e-6, 5, 720),
    ("inclusion", "least-squares", 1e-5, 5, 920),
    ("inclusion", "variational", 1e-4, 6, 2_200),
    ("bratu", "least-squares", 1e-8, 8, 1_900),
    ("bratu", "variational", 1e-5, 7, 1_800),
    ("cook", "variational", 1e-4, 6, 1_100),
    ("cook", "least-squares", 1e-4, 7, 1_000),
    ("heated-cube", "variational", 1e-3, 6, 3_000),
    ("heat-sink", "variational", 1e-2, 3, 1_800),
    ("nist/peak", "least-squares", 1e-5, 5, 3_800),
    ("nist/sharp-peak", "least-squares", 1e-5, 10, 7_800),
]


@pytest.mark.parametrize(("name", "formulation", "tolerance", "steps", "coefficients"), CEILINGS)
def test_a_solve_stays_under_its_ceilings(root, name, formulation, tolerance, steps, coefficients):
    u = rp.read_problem(root / f"problems/{name}.yaml").solve(formulation=formulation, tolerance=tolerance)
    assert u.converged and len(u.history) <= steps and u.coefficients <= coefficients
