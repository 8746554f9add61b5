"""A linear law with its sources and the data of its conditions set to zero."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ridgepde.law.conservation import Condition, ConservationLaw, Material, Operator, Transmission
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program


def homogeneous(law: ConservationLaw) -> ConservationLaw:
    return replace(
        law,
        materials=tuple(map(_material, law.materials)),
        conditions=tuple(map(_condition, law.conditions)),
        transmissions={
            pair: Transmission(_zero(each.jump), _zero(each.flux_jump), each.resistance)
            for pair, each in law.transmissions.items()
        },
    )


def _zero(like: Program) -> Program:
    return Program.of(np.zeros(like.shape))


def _linear(operator: Operator) -> Operator:
    return replace(operator, constant=_zero(operator.constant))


def _condition(condition: Condition) -> Condition:
    conductor = condition.conductor and replace(condition.conductor, total=0.0)
    value, load = _zero(condition.value), _linear(condition.load)
    return replace(condition, value=value, load=load, ambients=(), conductor=conductor)


def _material(material: Material) -> Material:
    outputs = dict(material.outputs)
    if not material.flux.constant.is_zero:  # a thermal stress is no part of a mode
        outputs |= {name: _less_its_rest(outputs[name]) for name in ("flux", "stress") if name in outputs}
        if "stress" in outputs:
            outputs["von_mises"] = _von_mises(outputs["stress"])
    flux, source, residual = map(_linear, (material.flux, material.source, material.residual))
    return replace(material, flux=flux, source=source, residual=residual, outputs=tuple(outputs.items()))


def _less_its_rest(program: Program) -> Program:
    parts = graph.affine_parts(program.nodes, graph.STATE)
    assert parts is not None
    sums = (graph.total(graph.multiply(*term) for term in part.items() if term[0] is not graph.ONE) for part in parts)
    return Program(tuple(sums), program.shape)


def _von_mises(stress: Program) -> Program:
    s, squares = stress.nodes, []
    for i, j in ((0, 1), (1, 2), (2, 0)):
        for factor, term in ((0.5, graph.subtract(s[4 * i], s[4 * j])), (3.0, s[3 * i + j])):
            squares.append(graph.scaled(factor, graph.multiply(term, term)))
    return Program((graph.apply("sqrt", graph.total(squares)),))
