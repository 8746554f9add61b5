"""Each mistake is refused when the problem is made, with its cause and its key in a problem file."""

import pytest
import ufl
from ufl import div, dS, ds, dx, grad, inner

import ridgepde as rp
from ridgepde import Dirichlet, Neumann, Robin
from ridgepde.problems.forms.weak import WeakForm

AB = {"between": ["a", "b"]}


@pytest.mark.parametrize(
    ("given", "words", "key"),
    [
        ({"sorce": 1}, "did you mean 'source'", "equation.sorce"),
        ({"diffusion": "x - 0.1"}, r"positive.* at \(0\.0", "equation.diffusion"),
        ({"diffusion": 0}, "positive", "equation.diffusion"),
        ({"diffusion": [[1, 2], [2, 1]]}, "definite", "equation.diffusion"),
        ({"diffusion": [1, 2]}, "list of 2", "equation.diffusion.0"),
        ({"diffusion": lambda p: p}, "not a list of 2", "equation.diffusion"),
        ({"diffusion": {"a": 1, "b": 1}}, "in 'c';", "equation.diffusion"),
        ({"diffusion": {"all": 1, "b": 1}}, "'all' and 'b' overlap", "equation.diffusion.b"),
        ({"diffusion": {"a": 1, "b": 1, "c": "2.5 - x"}}, "positive", "equation.diffusion.c"),
        ({"diffusion": {"d": 1}}, "no region 'd'", "equation.diffusion.d"),
        ({"diffusion": "exact", "exact": "x"}, "whole value of a source", "equation.diffusion"),
        ({"source": "sqrt(x - 1)"}, "finite.* at", "equation.source"),
        ({"source": "u*log(x - 1)"}, "finite", "equation.source"),
        ({"source": float("nan")}, "finite", "equation.source"),
        ({"source": 10**400}, "finite", "equation.source"),
        ({"source": True}, "must be a number", "equation.source"),
        ({"source": complex("nanj")}, "finite number", "equation.source"),
        ({"source": "g", "define": {"g": "nx"}}, "normal", "equation.source"),
        ({"source": "exact"}, "no exact solution", "equation.source"),
        ({"exact": "u"}, "unknown u", "exact"),
        ({"define": {"x": 1}}, "already has a meaning", "define.x"),
        ({"define": dict.fromkeys("abc", "x" + " " * 50_000)}, "characters in all", "define"),
        ({"define": {"a b": 1}}, "not a name", "define.a b"),
        ({"define": {"a": "b", "b": 1}}, "before it is defined", "define.a"),
        ({"boundary": [0]}, "Dirichlet, Neumann, Robin", "boundary.0"),
        ({"boundary": [Dirichlet("u")]}, "unknown u", "boundary.0.dirichlet"),
        ({"boundary": [Dirichlet(None)]}, "must be a number", "boundary.0.dirichlet"),
        ({"boundary": [Dirichlet("1/x", tag="left")]}, "finite", "boundary.0.dirichlet"),
        ({"boundary": [Robin("sqrt(nx)")]}, "finite", "boundary.0.robin.coefficient"),
        ({"boundary": [Dirichlet(0, tag="inlet")]}, "inlet.*left", "boundary.0.tag"),
        ({"boundary": [Neumann(0, tag="ab")]}, "only dirichlet", "boundary.0.tag"),
        ({"boundary": [Dirichlet(0), Neumann(1, where="x == 1")]}, "'x == 1' selects no", "boundary.1.where"),
        ({"boundary": [Neumann(1, where="x - 1")]}, "not a test", "boundary.0.where"),
        ({"boundary": [Neumann(1, tag="left", where="x == 0")]}, "not by both", "boundary.0.where"),
        ({"boundary": [Dirichlet(0, tag="left"), Neumann(1, where="x < 1")]}, "'left'.*'x < 1'", "boundary.1.where"),
        ({"boundary": [Dirichlet(0), Neumann(1)]}, "the rest.*the rest", "boundary.1"),
        ({"boundary": [Dirichlet(0), Neumann(1, where="x < 9")]}, "cover it all", "boundary.0"),
        ({"interfaces": [{"between": ["a", "c"]}]}, "share no facet", "interfaces.0.between"),
        ({"interfaces": [{"between": ["a", "all"]}]}, "share cells", "interfaces.0.between"),
        ({"interfaces": [AB, {"between": ["b", "a"]}]}, "already given", "interfaces.1.between"),
        ({"interfaces": [AB | {"resistance": -1}]}, "zero or positive", "interfaces.0.resistance"),
        ({"interfaces": [AB | {"jump": "u"}]}, "unknown u", "interfaces.0.jump"),
        ({"interfaces": [AB | {"jmp": 1}]}, "did you mean 'jump'", "interfaces.0.jmp"),
        ({"report": {"p": {"value": [4, 0]}}}, "outside the domain", "report.p.value"),
        ({"report": {"p": {"value": [1]}}}, "list of 2", "report.p.value"),
        ({"report": {"p": {"value": [1, 0.5], "region": "c"}}}, "outside the region", "report.p.region"),
        ({"report": {"p": {"value": [1, 0.5]}}, "interfaces": [AB | {"jump": 1}]}, "pick the side", "report.p.value"),
        ({"report": {"q": {"flux": "ab"}}}, "either way", "report.q.flux"),
        ({"report": {"q": {"flux": "wire", "region": "b"}}}, "either way", "report.q.flux"),
        ({"report": {"q": {"flux": "ab", "region": "c"}}}, "no facet beside", "report.q.region"),
        ({"report": {"q": {"flux": "ab", "direction": [0, 1]}}}, "does not cross", "report.q.direction"),
        ({"report": {"q": {"flux": "left", "integral": "u"}}}, "exactly one", "report.q"),
        ({"report": {"q": {"integral": "u", "direction": [1, 0]}}}, "no meaning", "report.q.direction"),
        ({"report": {"q": {"max": "u", "of": "u_x"}}}, "no meaning", "report.q.of"),
        ({"report": {"q": {"value": [0.5, 0.5], "tag": "left"}}}, "no meaning", "report.q.tag"),
        ({"report": {"q": {"value": [0.5, 0.5], "of": "nx"}}}, "normal", "report.q.of"),
        ({"report": {"q": {"mean": "u", "tag": "ab", "region": "c"}}}, "no facet beside", "report.q.region"),
        ({"report": {"q": {"mean": "u_x*nx", "tag": "ab"}}}, "either way", "report.q.tag"),
        ({"report": {"q": {"max": "sxx"}}}, "only in elasticity", "report.q.max"),
        ({"report": {"q": {"max": ["u", "x"]}}}, "single value", "report.q.max"),
        ({"report": {"q": {"max": "u", "tolerance": 2}}}, "between 0 and 1", "report.q.tolerance"),
        ({"source": "u_x"}, "only in reports", "equation.source"),
        ({"max_seconds": 0}, "positive number of seconds", "solve.max_seconds"),
        ({"report": {"q": {"integral": "u*nx"}}}, "normal", "report.q.integral"),
        ({"tolerance": 0}, "between 0 and 1", "solve.tolerance"),
        ({"tolerance": float("nan")}, "between 0 and 1", "solve.tolerance"),
        ({"max_unknowns": 10**12}, "whole number", "solve.max_unknowns"),
        ({"formulation": "galerkin"}, "least-squares or variational", "solve.formulation"),
        ({"guess": "u"}, "unknown u", "solve.guess"),
        ({"space": {"resolution": 2.5}}, "whole number", "space.resolution"),
        ({"space": {"patches": [2, 2, 2]}}, "2 axes", "space.patches"),
        ({"space": {"corner": False}}, "did you mean 'corners'", "space.corner"),
    ],
)
def test_scalar_problems(strips, given, words, key):
    with pytest.raises(rp.InputError, match=words) as caught:
        rp.Poisson(strips, **given)
    assert ".".join(map(str, caught.value.key)) == key


def test_data_need_be_valid_only_where_they_apply(strips):
    problem = rp.Poisson(
        strips,
        diffusion={"a": "1 - x", "b": "u", "c": "log(x - 1)"},
        source="x^-0.4",
        boundary=[Dirichlet("1/x", tag="right"), Neumann("log(y)", tag="left")],
    )
    assert len(problem.law.materials) == 3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"poisson": 0.51}, "at most 0.5"),
        ({"young": None}, "needs young"),
        ({"young": "1 + ux"}, "unknown u"),
        ({"plane": None}, "needs plane"),
        ({"source": 1}, "list of 2 values"),
        ({"boundary": [Neumann([1, None])]}, "must be a number"),
        ({"boundary": [Dirichlet([0, 0, None])]}, "not a list of 3"),
    ],
)
def test_elasticity(square, change, words):
    with pytest.raises(rp.InputError, match=words):
        rp.Elasticity(square, **{"young": 1, "poisson": 0.3, "plane": "strain"} | change)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (lambda u, v, d: (u * v + div(grad(u)) * v) * dx, r"term \(v_0 \* \(div\(grad\(v_1\)\)\)\)\*dx has second"),
        (lambda u, v, d: u * div(grad(v)) * dx, "second derivatives of the test function"),
        (lambda u, v, d: ufl.jump(u) * ufl.jump(v) * dS, r"\*dS is not supported"),
        (lambda u, v, d: u * v.dx(0) * ds, "Nitsche"),
        (lambda u, v, d: u * v * d.ds("ab"), "inside the domain"),
        (lambda u, v, d: u * v * ufl.FacetNormal(d)[0] * dx, "only in ds"),
        (lambda u, v, d: u * v * ufl.CellDiameter(d) * dx, "CellDiameter"),
        (lambda u, v, d: u * u * v * dx, "not linear in the trial"),
        (lambda u, v, d: u * v * v * dx, "not linear in the test"),
        (lambda u, v, d: v * dx, "no trial function"),
        (lambda u, v, d: rp.Function(u.ufl_function_space(), name="k") * u * v * dx, "k has no value"),
        (lambda u, v, d: ufl.ln(ufl.SpatialCoordinate(d)[0] - 1) * u * v * dx, "finite"),
        (lambda u, v, d: -2 * inner(grad(u), grad(v)) * d.dx("b"), "changes sign"),
        (lambda u, v, d: -u.dx(1) * v.dx(1) * dx, "not definite"),
        (lambda u, v, d: u * v * dx(99), "no region '99'"),
        (lambda u, v, d: -inner(grad(u), grad(v)) * d.dx("b"), "no term like .* in b"),
    ],
)
def test_terms_outside_the_class_are_named(strips, term, words):
    V = rp.RidgeSpace(strips)
    u, v = ufl.TrialFunction(V), ufl.TestFunction(V)
    with pytest.raises(rp.InputError, match=words):
        rp.solve(inner(grad(u), grad(v)) * dx + term(u, v, strips) == v * dx)


def test_the_unknown_is_never_guessed(square):
    V = rp.RidgeSpace(square)
    w, earlier, v = rp.Function(V), rp.Function(V), ufl.TestFunction(V)
    F = inner(grad(w), grad(v)) * dx + (w - earlier) * v * dx
    with pytest.raises(rp.InputError, match="unknown="):
        WeakForm(F == 0)
    earlier.assign(1)
    assert WeakForm(F == 0).function is w
    w.assign(2)
    with pytest.raises(rp.InputError, match="unknown="):
        WeakForm(F == 0)
    assert WeakForm(F == 0, unknown=w).function is w
