import numpy as np
import pytest

import ridgepde as rp

HOLED = rp.Domain.polygon([[0, 0], [3, 0], [3, 1], [0, 1]], holes=[[[1, 0.3], [1.001, 0.3], [1.001, 0.7], [1, 0.7]]])


def test_a_line_has_gaps_in_a_hole_and_outside():
    report = {"cut": {"line": [[-1, 0.5], [3, 0.5]], "of": ["u", "u_x"]}}
    problem = rp.Poisson(HOLED, boundary=[rp.Dirichlet("2*x + y")], report=report)
    u = problem.solve(tolerance=1e-3)
    profile = problem.report_profiles(u)["cut"]
    x, is_inside = profile.points[:, 0], np.isfinite(profile.values[:, 0])
    assert problem.report(u) == {} and profile.error < 1e-3
    np.testing.assert_allclose(profile.distances, x + 1, atol=1e-12)
    np.testing.assert_allclose(profile.values[is_inside], np.c_[2 * x + 0.5, 2 + 0 * x][is_inside], atol=1e-5)
    np.testing.assert_allclose(x[1:][np.diff(is_inside)], [0, 1, 1.001], atol=1e-7)


def test_a_line_has_both_sides_of_a_jump(strips):
    ends = [rp.Dirichlet(100, tag="left"), rp.Dirichlet(0, tag="right")]
    contact = {"interfaces": [{"between": ["a", "b"], "resistance": 1}], "boundary": ends}
    u = rp.Interface(strips, **contact).solve()
    profile = u.profile([0, 0.5], [2, 0.5])
    assert profile.values[np.abs(profile.distances - 1) < 1e-7] == pytest.approx([75, 50])
    assert u.profile([1, 0], [1, 1], region="b").values == pytest.approx(50)
    with pytest.raises(rp.InputError, match="add region"):
        rp.Interface(strips, **contact, report={"cut": {"line": [[1, 0], [1, 1]]}})


def test_the_solve_holds_a_derivative_along_a_line_to_its_tolerance():
    report = {"cut": {"line": [[0, 0, 0.2], [1, 1, 0.7]], "of": "u_x", "tolerance": 3e-3}}
    cube = rp.Domain.box([0, 0, 0], [1, 1, 1])
    problem = rp.Poisson(cube, exact="sin(4*x)*z", source="exact", boundary=[rp.Dirichlet("exact")], report=report)
    profile = problem.report_profiles(problem.solve(tolerance=0.1))["cut"]
    x, _, z = profile.points.T
    assert np.abs(profile.values - 4 * np.cos(4 * x) * z).max() <= profile.error <= 3e-3 * np.abs(profile.values).max()


@pytest.mark.parametrize(
    "names, line, words",
    [
        *(([name], [[0, 0], [1, 1]], "safe file name") for name in ("../up", "a/b", ".hidden", "NUL", "a" * 300, "")),
        (["Solution"], [[0, 0], [1, 1]], "overwrite a picture"),
        (["cut", "Cut"], [[0, 0], [1, 1]], "overwrite the profile 'cut'"),
        (["cut"], [[2, 0], [3, 1]], "misses the domain"),
        (["cut"], [[1, 1], [1, 1]], "starts and ends"),
        (["cut"], [0, 1], "two points"),
        (["cut"], [[0, 0, 0], [1, 1, 1]], "two points"),
    ],
)
def test_mistakes(square, names, line, words):
    with pytest.raises(rp.InputError, match=words):
        rp.Poisson(square, report={name: {"line": line} for name in names})


def test_a_line_has_both_faces_of_a_slit(root):
    boundary, report = [rp.Dirichlet("y", where="abs(y) == 1")], {"cut": {"line": [[0.1, 0], [1, 0]]}}
    problem = rp.Poisson(rp.Domain.read(root / "meshes/slit.msh"), boundary=boundary, report=report)
    u = problem.solve(tolerance=1e-3)
    across = u.profile([0.5, -1], [0.5, 1])
    below, above = across.values[np.abs(across.distances - 1) < 1e-7]
    assert above > 0.5 and below == pytest.approx(-above, rel=1e-3)
    with pytest.warns(rp.AccuracyWarning, match="on a slit"):
        problem.report_profiles(u)
