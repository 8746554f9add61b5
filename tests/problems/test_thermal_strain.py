import numpy as np
import pytest

import ridgepde as rp

STEEL = {"young": 2e5, "poisson": 0.3, "expansion": 1e-5}
STRESSES = {"peak": {"max": "von_mises"}, "mean": {"mean": "sxx"}, "reaction": {"flux": "ymin"}}


def check(problem, truths, **options):
    u = problem.solve(**options)
    values, bars = problem.report(u), problem.report_errors(u)
    assert u.converged
    for name, truth in truths.items():
        assert np.linalg.norm(np.subtract(values[name], truth)) <= bars[name] < 0.05
    return u


@pytest.mark.parametrize("formulation", ["variational", "least-squares"])
@pytest.mark.parametrize("plane, stress", [("stress", -200 / 0.7), ("strain", -200 / 0.4)])
def test_a_body_that_is_held_all_round_does_not_move(square, formulation, plane, stress):
    problem = rp.Elasticity(square, **STEEL, plane=plane, temperature=100, boundary=[rp.Dirichlet(0)], report=STRESSES)
    u = check(problem, {"mean": stress, "reaction": [0, -stress]}, formulation=formulation)
    assert u.stress([[0.3, 0.3]])[0, 2, 2] == pytest.approx(stress * (plane == "strain"))


@pytest.mark.parametrize(
    "domain, plane, temperature, mirrors",
    [
        (rp.Domain.box([0, 0], [2, 1]), "stress", "100*exp(x)*cos(y)", "ymin"),
        (rp.Domain.box([0, 0], [1, 2], axisymmetric=True), None, 100, "ymin"),
        (rp.Domain.box([0, 0, 0], [2, 1, 1]), None, "100*x", ["ymin", "zmin"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_free_expansion_has_no_stress_and_converges(domain, plane, temperature, mirrors):
    boundary = [rp.Symmetry(tag=mirrors)]
    problem = rp.Elasticity(domain, **STEEL, plane=plane, temperature=temperature, boundary=boundary, report=STRESSES)
    assert len(check(problem, dict.fromkeys(STRESSES, 0)).history) <= 3


def test_each_region_has_its_own_expansion(strips):
    """In a row between two walls, they share one stress."""
    problem = rp.Elasticity(
        strips,
        young=2e5,
        poisson=0,
        plane="stress",
        expansion={"a": 1e-5, "b": 1e-5, "c": 2e-5},
        temperature={"a": 100, "b": 0, "c": 25},
        boundary=[rp.Symmetry()],
        report={"wall": {"flux": "right"}, "across": {"mean": "syy", "region": "c"}},
    )
    check(problem, {"wall": [-100, 0], "across": -100})


def test_a_corner_is_singular_only_where_the_strain_is_not_free(root, square):
    def peak(domain, temperature):
        report = {"peak": {"max": "von_mises"}}
        problem = rp.Elasticity(domain, **STEEL, plane="stress", temperature=temperature, report=report)
        return problem.report(problem.solve(tolerance=3e-2))["peak"]

    notched = rp.Domain.read(root / "meshes/lshape.msh")
    assert peak(notched, "100*x") < 1e-6
    for domain, temperature, cause in (
        (notched, "100*x^2", "re-entrant"),
        (square, "where(x < 0.5 and y < 0.5, 100, 0)", "thermal strain jumps"),
        (square, "where(y > 0.3 + 0.4*x, 100, 0)", "thermal strain jumps"),
    ):
        with pytest.warns(rp.AccuracyWarning, match=cause):
            assert peak(domain, temperature) is None


@pytest.mark.parametrize("given, missing", [({"expansion": 1e-5}, "temperature"), ({"temperature": 9}, "expansion")])
def test_one_of_the_pair_alone_is_refused(square, given, missing):
    with pytest.raises(rp.InputError, match=missing):
        rp.Elasticity(square, young=1, poisson=0.3, plane="stress", **given)
