"""The terms of a weak form: whether each belongs to a conservation law, and its coefficients of v and ∇v."""

from __future__ import annotations

from typing import Any, Literal

import ufl

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.symbolic import graph
from ridgepde.symbolic.lowering import Lowering, deep_recursion, expanded

Role = Literal["a", "L", "F"]

_MEASURES = {"cell": "dx", "exterior_facet": "ds", "interior_facet": "dS", "vertex": "dP"}


def refused(term: Any, kind: str, cause: str) -> InputError:
    return InputError(f"the term ({term!s:.300})*{_MEASURES.get(kind, kind)} {cause}")


def check_tags(domain: Domain, integral: Any) -> None:
    if integral.subdomain_id() != "everywhere" and not domain.has_tags(integral.subdomain_data()):
        cause = "has subdomain_data that are not the domain's tags; give them to Domain.from_dolfinx"
        raise refused(integral.integrand(), integral.integral_type(), cause)


def check(lower: Lowering, term: Any, kind: str, role: Role) -> None:
    """Raise InputError with the smallest summand that is outside the class. `kind` is UFL's integral type."""
    cause = _fault(lower, term, kind, role)
    if cause is None:
        return
    if isinstance(term, ufl.classes.Sum):
        for summand in term.ufl_operands:
            check(lower, summand, kind, role)
    raise refused(term, kind, cause)


def _fault(lower: Lowering, term: Any, kind: str, role: Role) -> str | None:
    if kind not in ("cell", "exterior_facet"):
        return (
            "is not supported: only dx and ds are. The solver joins its own patches, so drop jump and penalty "
            "terms; for conditions between regions, pass interfaces"
        )
    try:
        program = lower(term)
    except InputError as error:
        return f"cannot be used: {error}"
    tested = graph.affine_parts(program.real_nodes, graph.TEST)
    if tested is None or _has_rest(tested):
        return "is not linear in the test function; every term must have it, or its gradient, as one factor"
    test_order = max((len(leaf.data) - 1 for part in tested for leaf in part if leaf is not graph.ONE), default=0)
    if program.state_order > 1 or test_order > 1:
        whose = "the unknown" if program.state_order > 1 else "the test function"
        return f"has second derivatives of {whose}; integrate by parts, or write a system of second-order equations"
    if kind == "exterior_facet" and test_order:
        return "has the test function's gradient on the boundary; in place of Nitsche's terms, pass Dirichlet"
    if kind == "cell" and program.uses & graph.NORMAL:
        return "uses the normal inside the domain; it exists only in ds terms"
    if role == "L" and program.uses & graph.STATE:
        return "has the trial function on the right-hand side; move it into a"
    if role == "a":
        parts = graph.affine_parts(program.real_nodes, graph.STATE)
        if parts is None:
            return "is not linear in the trial function; write the form with a Function, and solve F == 0"
        if _has_rest(parts):
            return "has no trial function; move it into L, or solve F == 0"
    if lower.is_complex and _is_conjugated_wrongly(lower, term):
        return (
            "conjugates a complex factor and not the test function; inner conjugates its second argument, so put the "
            "test function there"
        )
    return None


def _has_rest(parts: list[dict[graph.Node, graph.Node]]) -> bool:
    return any(part.get(graph.ONE, graph.ZERO) is not graph.ZERO for part in parts)


def _is_conjugated_wrongly(lower: Lowering, term: Any) -> bool:
    """As inner(v, u) is. A plain u*v is not: the test functions are real."""
    if isinstance(term, ufl.classes.Sum):
        return any(_is_conjugated_wrongly(lower, summand) for summand in term.ufl_operands)
    seen, todo = set(), [(expanded(term), False)]
    has_plain_test = has_conjugate = False
    while todo:
        node, is_conjugated = todo.pop()
        if (id(node), is_conjugated) not in seen and not isinstance(node, ufl.classes.MultiIndex | ufl.classes.Label):
            seen.add((id(node), is_conjugated))
            todo += [(each, is_conjugated != isinstance(node, ufl.classes.Conj)) for each in node.ufl_operands]
            if isinstance(node, ufl.Argument) and node.number() == 0:
                has_plain_test |= not is_conjugated
            elif is_conjugated and not node.ufl_operands:
                has_conjugate |= lower(node).is_complex
    return has_plain_test and has_conjugate


def coefficient(integrand: Any, test: Any, of_gradient: bool) -> Any:
    """The factor of v, or of ∇v, in an integrand that is linear in both and has its derivatives expanded."""
    gradient = ufl.grad(test)
    wanted, other = (gradient, test) if of_gradient else (test, gradient)

    def tensor(entry: Any, index: tuple[int, ...] = ()) -> Any:
        shape = wanted.ufl_shape
        if len(index) == len(shape):
            return ufl.as_ufl(entry(index))
        return ufl.as_tensor([tensor(entry, (*index, i)) for i in range(shape[len(index)])])

    def factor(chosen: tuple[int, ...]) -> Any:
        unit = tensor(lambda index: float(index == chosen))
        return ufl.replace(integrand, {wanted: unit, other: ufl.zero(*other.ufl_shape)})

    with deep_recursion():
        return tensor(factor)
