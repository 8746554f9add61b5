"""The number that a form of Functions stands for."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import ufl

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.law.probes import probe_points
from ridgepde.mesh.domain import Domain
from ridgepde.parallel.threads import serial_blas
from ridgepde.patches.simplicial.patch import Facets, Frame
from ridgepde.problems.forms import integrands
from ridgepde.quadrature.integration import adaptive_integral
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.solution import integrals
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import rough_means
from ridgepde.solution.selection import Part, facet_parts
from ridgepde.symbolic import graph
from ridgepde.symbolic.lowering import expanded
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope

# Of the integral of the integrand's absolute value: the finest, and the coarsest for a solution with few digits.
ACCURACIES = 1e-10, 1e-5


def assemble(form: Any) -> Any:
    """The value of a form with no test or trial function, with its Functions as they are now."""
    if not isinstance(form, ufl.Form):
        raise InputError(f"assemble needs a UFL form, such as w*dx, not {type(form).__name__}")
    if form.arguments():
        raise InputError("assemble gives a number, so the form may have no TestFunction or TrialFunction; use solve")
    with serial_blas():
        return sum((_integral(each) for each in form.integrals()), 0.0)


def _integral(integral: Any) -> Any:
    term, kind, domain = integral.integrand(), integral.integral_type(), integral.ufl_domain().ufl_cargo()
    if not isinstance(domain, Domain):
        raise integrands.refused(term, kind, "is over a mesh that is no Domain")
    if kind not in ("cell", "exterior_facet"):
        raise integrands.refused(term, kind, "is not supported: only dx and ds are")
    integrands.check_tags(domain, integral)
    is_inside, scope = kind == "cell", Scope(domain).complexified()
    members = (domain.cells_of_subdomain if is_inside else domain.facets_of_subdomain)(integral.subdomain_id())
    if not is_inside and (domain.mesh.facet_cells[members, 1] >= 0).any():
        raise integrands.refused(term, kind, "lies on facets inside the domain; report it with a tag and a region")
    program = scope.data(expanded(term), ("assemble",), 0 if is_inside else graph.NORMAL)
    is_complex, program = program.is_complex, program.reshaped((1,))
    program = program.paired() if is_complex else program
    estimates = [getattr(each.function, "error_estimate", 0.0) for each in program.samples]
    accuracy = float(np.clip(0.1 * max(estimates, default=0.0), *ACCURACIES))
    value = _on_patches(domain, program, members, is_inside, accuracy)
    if value is None:
        value = _on_cells(scope, program, members, is_inside, accuracy)
    return complex(*value) if is_complex else float(value[0])


def _on_patches(domain: Domain, program: Program, members: Ints, is_inside: bool, accuracy: float) -> Floats | None:
    """On those of its finest solution, where it is smooth. None if there is none, or they straddle the region."""
    solutions = [each.function for each in program.samples if getattr(each.function, "domain", None) is domain]
    if not solutions:
        return None
    finest = max(solutions, key=lambda each: each.unknowns)
    field: Piecewise = finest.piecewise
    if is_inside:
        is_chosen = np.isin(field.cell_material, field.cell_material[members])
        if is_chosen.sum() > len(members):
            return None
        materials = set(field.cell_material[members].tolist())
        parts = [Part(k, each, each.interior) for k, each in enumerate(field.pieces) if each.material in materials]
    else:
        parts = list(facet_parts(field, members))

    def as_state(node: graph.Node, _: list[graph.Node]) -> graph.Node | None:
        if node.op != "sample" or not any((sample := node.data[0]).function is each for each in solutions):
            return None
        own: Piecewise = sample.function.piecewise
        if own.pieces[0].function is not field.pieces[0].function:  # the parts of one solution share that
            return None
        return graph.leaf("state", (own.rows.start + sum(sample.index), *node.data[1]))

    program = Program(tuple(graph.rewritten(program.nodes, graph.SAMPLE, as_state)), program.shape)
    size, rounding = rough_means(parts, lambda _: program)  # no rule resolves the noise in a squared error
    return integrals.over_parts(parts, lambda _: program, max(accuracy, min(rounding / (size or 1), 1)))[0].value


def _on_cells(scope: Scope, program: Program, members: Ints, is_inside: bool, accuracy: float) -> Floats:
    mesh, measure = scope.domain.mesh, scope.lower(ufl.as_ufl(scope.weighted(1)))
    if is_inside:
        pieces = Simplices(mesh, mesh.points[mesh.cells[members]], members)
    else:
        pieces = Simplices.of_facets(mesh, Facets.of(mesh, members))

    def integrand(points: Points) -> Floats:
        values = program(points.x, points.normals) * measure(points.x)[:, None]
        if np.isnan(values).any():
            raise InputError("the integrand is not finite in part of the domain")
        return values

    def level(own: Program, points: Points) -> Floats:
        return own(points.x, points.normals)

    levels = [partial(level, switch.level) for switch in program.switches()]
    frame = Frame(scope.domain.bounds.mean(axis=0), 2 / mesh.size * np.eye(mesh.dimension))
    probes = probe_points(pieces, frame, [program.between_switches], 1.0)
    return adaptive_integral(pieces, integrand, accuracy, probes=probes, levels=levels).value
