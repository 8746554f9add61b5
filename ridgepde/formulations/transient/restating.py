"""A space's functions and rules, with the law as it stands at one time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from typing import Any

from ridgepde.formulations.galerkin.coefficients import SubdomainLaw
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space
from ridgepde.law.conservation import Operator
from ridgepde.law.events import moving_features
from ridgepde.law.subdomains import Subdomains
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program


def is_datum(node: Node) -> bool:
    """Whether a term that multiplies nothing is a load that varies in time."""
    return bool(node.uses & graph.TIME) and not node.uses & graph.STATE


def law_at(subdomains: Subdomains, time: float) -> Subdomains:
    """The same object, if nothing depends on the time."""
    if not any(program.uses & graph.TIME for program in subdomains.programs):
        return subdomains

    def moved(parts: Iterable[Any]) -> Any:
        return tuple(part.mapped(lambda program: program.at(time)) for part in parts)

    conditions = [replace(each, ambients=tuple(p.at(time) for p in each.ambients)) for each in subdomains.conditions]
    return _with(subdomains, moved(subdomains.materials), moved(conditions), moved(subdomains.transmissions))


def without_data(subdomains: Subdomains) -> Subdomains:
    """With zero for the loads and given values that vary in time."""

    def quiet(program: Program) -> Program:
        return Program(tuple(graph.ZERO if is_datum(node) else node for node in program.nodes), program.shape)

    def unloaded(operator: Operator) -> Operator:
        return replace(operator, constant=quiet(operator.constant))

    materials = [replace(each, flux=unloaded(each.flux), source=unloaded(each.source)) for each in subdomains.materials]
    conditions = [replace(each, value=quiet(each.value), load=unloaded(each.load)) for each in subdomains.conditions]
    return _with(subdomains, materials, conditions, subdomains.transmissions)


def _with(subdomains: Subdomains, materials: Any, conditions: Any, transmissions: Any) -> Subdomains:
    other = replace(subdomains, materials=tuple(materials), conditions=tuple(conditions), transmissions=transmissions)
    vars(other)["markers"] = subdomains.markers
    return other


class _RestatedFace(FaceSpace):
    subdomains: Subdomains = None  # type: ignore[assignment]  # its own, and not that of its first side


class Restatement:
    """Gives spaces another law of the same structure. Patches and faces whose law is the same stay themselves.

    The rules of the system are kept. With `is_checked`, those that check them follow the narrow features that move.
    """

    def __init__(self, subdomains: Subdomains, is_checked: bool = False) -> None:
        self.subdomains, self._is_checked = subdomains, is_checked
        self._laws = [SubdomainLaw.of(material, subdomains.is_nonlinear) for material in subdomains.materials]
        self._twins: dict[Any, Any] = {}

    def __call__(self, space: Space) -> Space:
        if space.subdomains is self.subdomains:
            return space
        known, self._twins = self._twins, {}

        def twin(part: Any, make: Callable[[Any], Any]) -> Any:
            self._twins[part] = known.get(part) or make(part)
            return self._twins[part]

        patches = [twin(part, self._patch) for part in space.patches]
        return Space(self.subdomains, patches, [twin(face, self.face) for face in space.faces])

    def _patch(self, part: PatchSpace) -> PatchSpace:
        law = self._laws[part.patch.subdomain]
        if law.material == part.material:
            return part
        is_moving = self._is_checked and bool(moving_features(part.material.searched))
        checks = ("probes", "check_rule") if self._is_checked else ("probes",)
        twin = _sharing(copy(part), part, ("rule", "basis", "is_by_moments", *(() if is_moving else checks)))
        twin.subdomains, twin.law = self.subdomains, law
        for name in ("source_loads", *(checks if is_moving else ())):
            vars(twin).pop(name, None)
        if is_moving and law.source is not None:
            points = part.inner_rule(1)
            twin.source_loads = part.basis.integrals(points, twin.source(points))
        return twin

    def face(self, face: FaceSpace) -> FaceSpace:
        sides = tuple(self._twins.get(side) or self._patch(side) for side in face.sides)
        twin = _RestatedFace(face.face, sides)
        twin.subdomains = self.subdomains
        if sides == face.sides and twin.programs == face.programs:
            return face
        names = ["rule", "is_by_moments", "is_free", "has_varying_data", "has_resistance"]
        if self._is_checked and not moving_features(face.programs):
            names += ["probes", "validation_points", "facet_width"]
        return _sharing(twin, face, names)


def _sharing(twin: Any, original: Any, names: Iterable[str]) -> Any:
    vars(twin).update({name: getattr(original, name) for name in names})
    return twin
