import shutil

import numpy as np
import pytest

import ridgepde as rp

TUBE = rp.Domain.box([1, 0], [2, 0.5], axisymmetric=True)
HEAT = rp.Poisson(TUBE, boundary=[rp.Dirichlet(393, tag="xmin"), rp.Dirichlet(293, tag="xmax")])
IN_CELSIUS = rp.Poisson(TUBE, boundary=[rp.Dirichlet(-50, tag="xmin"), rp.Radiation(0.5, 20, tag="xmax")])
# Of a long tube whose temperature is logarithmic.
HOOP = {"bore": 120 / 0.7 * (1 / np.log(2) - 8 / 3), "skin": 120 / 0.7 * (1 / np.log(2) - 2 / 3)}


def tube(**keywords):
    report = {"bore": {"min": "szz", "tolerance": 1e-4}, "skin": {"value": [2, 0.25], "of": "szz"}}
    boundary = [rp.Symmetry(tag=["ymin", "ymax"])]
    return rp.Elasticity(TUBE, young=2e5, poisson=0.3, expansion=1.2e-5, boundary=boundary, report=report, **keywords)


def assert_bars_hold(problem, u, truths):
    for name, truth in truths.items():
        assert abs(problem.report(u)[name] - truth) <= problem.report_errors(u)[name]


@pytest.mark.parametrize("formulation", ["variational", "least-squares"])
def test_a_loose_problem_is_solved_as_tightly_as_the_stress_needs(formulation):
    heat = rp.Poisson(TUBE, boundary=[rp.Dirichlet(393, tag="xmin"), rp.Dirichlet(293, tag="xmax")], tolerance=0.1)
    problem = tube(fields={"T": heat}, temperature="T - 293")
    u = problem.solve(tolerance=1e-5, formulation=formulation)
    assert u.converged
    assert_bars_hold(problem, u, HOOP)


def test_a_poor_solution_widens_the_bars_and_stops_the_solve():
    problem = tube(fields={"T": HEAT.solve(space={"resolution": 2})}, temperature="T - 293")
    with pytest.warns(rp.AccuracyWarning, match="field in the data is not accurate enough"):
        u = problem.solve(tolerance=1e-5)
    assert (u.status, len(u.history)) == ("fields", 1) and u.error_estimate > 1e-5
    assert abs(problem.report(u)["bore"] - HOOP["bore"]) > 1e-4 * abs(HOOP["bore"])
    assert_bars_hold(problem, u, HOOP)


def test_a_temperature_that_is_a_solution_counts_as_a_field():
    with pytest.warns(rp.AccuracyWarning):
        assert tube(temperature=HEAT.solve(space={"resolution": 2})).solve().status == "fields"


def test_a_field_that_did_not_converge_is_named(square):
    heat = rp.Poisson(square, source=1, boundary=[rp.Dirichlet(0)], tolerance=1e-12, max_unknowns=300)
    problem = rp.Poisson(square, fields={"T": heat}, source="1 + T", boundary=[rp.Dirichlet(0)])
    with pytest.warns(rp.AccuracyWarning, match="The field 'T' did not converge"):
        problem.solve(tolerance=1e-2)


def test_a_saved_solution_holds_its_fields(tmp_path):
    problem = tube(fields={"T": HEAT}, temperature="T - 293 + 1e-3*T_x")
    u, points = problem.solve(tolerance=1e-4), [[1, 0.2], [1.5, 0.1]]
    u.save(tmp_path / "first.npz")
    rp.load(tmp_path / "first.npz").save(tmp_path / "second.npz")
    loaded = rp.load(tmp_path / "second.npz")
    np.testing.assert_allclose(loaded.stress(points), u.stress(points), rtol=1e-12)
    np.testing.assert_allclose(loaded.flux("ymax"), u.flux("ymax"), rtol=1e-4)


def test_a_temperature_that_jumps_is_read_on_each_side(strips):
    ends = [rp.Dirichlet(100, tag="left"), rp.Dirichlet(0, tag="right")]
    heat = rp.Interface(strips, interfaces=[{"between": ["a", "b"], "resistance": 1}], boundary=ends)
    problem = rp.Elasticity(
        strips,
        young=2e5,
        poisson=0.3,
        plane="stress",
        expansion=1e-5,
        fields={"T": heat},
        temperature="T",
        boundary=[rp.Symmetry(where="y == 0 or y == 1 or x == 0")],
        report={side: {"value": [1, 0.5], "of": "syy", "region": side} for side in "ab"},
    )
    u = problem.solve()
    assert u.converged and len(u.history) == 1
    assert problem.report(u) == pytest.approx({"a": -150, "b": -100})


def test_a_vector_has_components_and_derivatives_on_a_smaller_domain(square):
    moved = rp.Elasticity(square, young=1, poisson=0, plane="stress", boundary=[rp.Dirichlet(["2*y", "3*x + y"])])
    report = {"at": {"value": [0.2, 0.3], "of": ["Vx", "Vy", "Vx_y", "Vy_x", "u"]}}
    problem = rp.ConvectionDiffusion(
        rp.Domain.box([0, 0], [0.5, 0.5]),
        fields={"V": moved.solve()},
        velocity="V",
        source="2*y",
        boundary=[rp.Dirichlet("x")],
        report=report,
    )
    assert problem.report(problem.solve(tolerance=1e-4))["at"] == pytest.approx([0.6, 0.9, 2, 3, 0.2], rel=1e-4)


@pytest.mark.parametrize(
    "domain, keywords, words",
    [
        (rp.Domain.box([1, 0], [2.01, 0.5], axisymmetric=True), {"fields": {"T": HEAT}}, "does not cover"),
        (rp.Domain.box([1, 0, 0], [2, 0.5, 1]), {"fields": {"T": HEAT}}, "is in 2D"),
        (TUBE, {"fields": {"x": HEAT}}, "already has a meaning"),
        (TUBE, {"fields": {"T": HEAT}, "define": {"T_x": 1}}, "already has a meaning"),
        (TUBE, {"fields": {"T": "heat.yaml"}}, "read_problem"),
        (TUBE, {"fields": {"T": rp.Poisson(TUBE, source=1)}}, "in the field 'T'"),
        (TUBE, {"fields": {"T": IN_CELSIUS}}, "in the field 'T'.*kelvin"),
    ],
)
def test_mistakes(domain, keywords, words):
    with pytest.raises(rp.InputError, match=words):
        rp.Poisson(domain, **keywords)


def test_a_file_takes_a_problem_file_or_its_saved_solution(root, tmp_path):
    shutil.copy(root / "problems/thermal-stress.yaml", tmp_path)
    rp.read_problem(root / "problems/thermal-stress-heat.yaml").solve(tolerance=1e-8).save(tmp_path / "heat.npz")
    for problem in (
        rp.read_problem(root / "problems/thermal-stress.yaml"),
        rp.read_problem(tmp_path / "thermal-stress.yaml", {"fields.T": "heat.npz"}),
    ):
        assert_bars_hold(problem, problem.solve(), {name: 2 * value for name, value in HOOP.items()})


@pytest.mark.parametrize(
    "paths, words",
    [
        (["./0.yaml"], "names itself.*0.yaml → 0.yaml"),
        (["1.yaml", "2.yaml", "1.yaml"], "1.yaml → 2.yaml → 1.yaml"),
        (["nowhere.yaml"], "there is no file"),
        ([f"{k + 1}.yaml" for k in range(30)], "at most 20"),
    ],
)
def test_a_file_that_leads_to_no_end_is_refused(tmp_path, paths, words):
    for number, path in enumerate(paths):
        text = f"domain: {{box: [[0, 0], [1, 1]]}}\nfields: {{T: {path}}}\nequation: {{kind: poisson}}\n"
        (tmp_path / f"{number}.yaml").write_text(text)
    with pytest.raises(rp.InputError, match=words):
        rp.read_problem(tmp_path / "0.yaml")


def test_a_pin_reads_the_best_field_and_counts_its_error(square, tmp_path):
    heat = rp.Poisson(square, boundary=[rp.Dirichlet("exp(3*x)*cos(3*y)")], tolerance=0.1, formulation="variational")
    keywords = {"boundary": [rp.Dirichlet("T", point=[1, 0])], "source": "x - 0.5", "tolerance": 0.1}
    keywords["report"], truth = {"far": {"value": [0, 0]}}, {"far": np.exp(3) - 1 / 12}
    problem = rp.Poisson(square, fields={"T": heat}, **keywords)
    u = problem.solve(tolerance=1e-3)
    assert u.converged
    assert_bars_hold(problem, u, truth)
    u.save(tmp_path / "u.npz")
    assert rp.load(tmp_path / "u.npz").integral("u_x") == pytest.approx(1 / 12, rel=1e-3)

    problem = rp.Poisson(square, fields={"T": heat.solve()}, **keywords)
    with pytest.warns(rp.AccuracyWarning, match="field in the data is not accurate enough"):
        assert_bars_hold(problem, problem.solve(tolerance=1e-3), truth)


def test_a_field_in_other_units_gets_a_warning(recwarn):
    heat = rp.Poisson(rp.Domain.box([0, 0], [100, 20]), boundary=[rp.Dirichlet("x")]).solve(tolerance=1e-2)
    rp.Poisson(rp.Domain.box([0, 0], [10, 10]), fields={"T": heat})
    assert not recwarn
    with pytest.warns(UserWarning, match="1000 times as large.*same scale"):
        rp.Poisson(rp.Domain.box([0, 0], [100, 20], scale=1e-3), fields={"T": heat})


def test_a_temperature_that_is_a_solution_hides_no_other_field(square):
    one, two = (rp.Poisson(square, boundary=[rp.Dirichlet(value)]).solve(tolerance=1e-2) for value in (1, 2))
    keywords = {"poisson": 0, "plane": "stress", "expansion": 1, "temperature": one, "boundary": [rp.Dirichlet(0)]}
    u = rp.Elasticity(square, young="temperature", fields={"temperature": two}, **keywords).solve(tolerance=1e-2)
    assert u.stress([[0.5, 0.5]])[0, 0, 0] == pytest.approx(-2)
    with pytest.raises(rp.InputError, match="fields must map"):
        rp.Elasticity(square, young=1, fields=[two], **keywords)
