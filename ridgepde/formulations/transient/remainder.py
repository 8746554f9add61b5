"""What the law adds, at other times and states, to a system that was assembled about one.

The system keeps its penalties, which vanish for the true solution. So the sum is consistent whatever the reference, and
stable while the diffusion stays within about five times the reference's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.coefficients import values
from ridgepde.formulations.galerkin.faces import FaceTerms, face_block
from ridgepde.formulations.galerkin.mixed.faces import MixedTerms
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space, has_penalty
from ridgepde.formulations.galerkin.system import System
from ridgepde.formulations.transient.restating import Restatement, is_datum, law_at
from ridgepde.formulations.transient.tables import VARYING, Expressions, Table, Tabulated
from ridgepde.law.conservation import Material, Operator
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node

# Adds to a residual (n, m, s), from u and its derivatives in time (each n, m, s) at the times (s,).
Adder = Callable[[Sequence[Floats], Floats, Floats], None]


class VaryingCoefficient(NamedTuple):
    """A coefficient that varies. Places in a jet are (0 or 1 + axis, component)."""

    node: Node
    sign: int
    tested: tuple[int, int]
    trial: tuple[int, int] | None = None
    order: int = 0  # of the derivative in time that it multiplies

    @property
    def is_datum(self) -> bool:
        return self.trial is None and is_datum(self.node)

    @property
    def needs_gradients(self) -> bool:
        leaves = (node for node in graph.walk([self.node], graph.STATE) if not node.args)
        return bool(self.tested[0] or (self.trial and self.trial[0]) or any(len(leaf.data) > 1 for leaf in leaves))


def entries_of(operator: Operator) -> list[VaryingCoefficient]:
    """Of a flux, which is tested by gradients; or of a source or a load, whose sign in the residual is minus."""
    rank, found = len(operator.constant.shape), []
    for program in operator.programs[:3]:
        for index, node in zip(np.ndindex(program.shape), program.nodes, strict=True):
            if node.uses & VARYING:
                tested, trial = (_place(each) for each in (index[:rank], index[rank:]))
                assert tested is not None
                found.append(VaryingCoefficient(node, 2 * rank - 3, tested, trial))
    return found


def _place(index: tuple[int, ...]) -> tuple[int, int] | None:
    return (sum(1 + axis for axis in index[1:]), index[0]) if index else None


def volume_entries(material: Material, order: int) -> list[VaryingCoefficient]:
    found = [*entries_of(material.flux), *entries_of(material.source)]
    for program, own in ((material.capacity, order), (material.damping, 1)):
        for (i, j), node in zip(np.ndindex(program.shape), program.nodes, strict=True) if program else ():
            found += [VaryingCoefficient(node, 1, (0, i), (0, j), own)] * bool(node.uses & VARYING)
    return found


@dataclass(frozen=True, eq=False)
class Reference:
    """The system, and the state (n, 1, 1) and the time (1,) about which it was assembled without its data."""

    system: System
    x: Floats
    times: Floats

    @cached_property
    def places(self) -> Ints:
        """Of the system's unknowns among the n coefficients. A multiplier lacks the top degree."""
        numbers: Any = np.arange(len(self.x)).reshape(-1, self.system.space.subdomains.components)
        return cast(Ints, self.system.restricted(numbers))


class _Change:
    """Of some coefficients since the reference, times what they multiply."""

    def __init__(self, entries: Sequence[VaryingCoefficient], table: Table, reference: Reference) -> None:
        self._entries, self._table = entries, table
        self._expressions = Expressions([entry.node for entry in entries], table.rules)
        self._orders = set() if entries[0].is_datum else {0, *(entry.order for entry in entries)}
        self._before: Any = [0.0] * len(entries)
        if self._orders:
            self._before = self._expressions(reference.times, table(reference.x))

    def __call__(self, states: Sequence[Floats], times: Floats) -> Floats:
        jets = {order: self._table(states[order]) for order in self._orders}
        total = self._table.zeros(states[0].shape[1] if jets else 1, len(times))
        for entry, now, before in zip(self._entries, self._expressions(times, jets.get(0)), self._before, strict=True):
            change = now - before if entry.sign > 0 else before - now
            total[:, *entry.tested] += change if entry.trial is None else change * jets[entry.order][:, *entry.trial]
        return total


class Rules:
    """Keeps the tabulated rules of the patches and the faces for as long as those last."""

    def __init__(self) -> None:
        self._known: dict[tuple[Any, int], Tabulated] = {}

    def keep(self, space: Space) -> None:
        alive = {*space.patches, *space.faces}
        self._known = {key: rule for key, rule in self._known.items() if key[0] in alive}

    def of(self, part: PatchSpace) -> Tabulated:
        if (part, 0) not in self._known:
            self._known[part, 0] = Tabulated(part, part.rule if part.law.form is None else part.inner_rule(1))
        return self._known[part, 0]

    def on(self, face: FaceSpace, side: int = 0) -> Tabulated:
        if (face, side) not in self._known:
            self._known[face, side] = Tabulated(face.sides[side], face.seen_by(side, face.rule.points))
        return self._known[face, side]


class Remainder:
    """`loads` need no state, and `others` do."""

    def __init__(self, space: Space, order: int, reference: Reference, rules: Rules) -> None:
        self._space, self._reference, self._rules, subdomains = space, reference, rules, space.subdomains
        self._twins = dict(zip(space.faces, reference.system.space.faces, strict=True))
        self.loads: list[Adder] = []
        self.others: list[Adder] = []
        for number, parts in _grouped(space.patches, lambda part: part.patch.subdomain).items():
            if entries := volume_entries(subdomains.materials[number], order):
                self._add_integrals(entries, [rules.of(part) for part in parts], None)
        fluxes = [entries_of(material.flux) for material in subdomains.materials]
        flows = [bool(material.source.gradient.uses & VARYING) for material in subdomains.materials]
        for (label, sides), faces in _grouped(space.faces, _kind).items():
            first = faces[0]
            if len(sides) == 1 and not first.condition.is_given and (entries := entries_of(first.condition.load)):
                free = np.eye(subdomains.components) - self._projectors(faces)
                self._add_integrals(entries, [rules.on(face) for face in faces], free)
            if not has_penalty(subdomains, first.face):
                continue
            if len(sides) == 2 and label >= 0 and not all(program.is_zero for program in first.programs):
                if any(p.uses & graph.TIME for p in first.programs) or any(fluxes[k] or flows[k] for k in sides):
                    self.others.append(self._assembled_anew(faces))
                continue
            if len(sides) == 1 and first.condition.value.uses & graph.TIME:
                self.loads.append(self._given_values(faces))
            for side, number in enumerate(sides):
                for entries, adders in self._sorted(fluxes[number]):
                    adders.append(self._mean_flux(entries, faces, side))
                if flows[number]:
                    self.others.append(self._upwinding(faces, side))

    def _sorted(self, entries: Sequence[VaryingCoefficient]) -> list[tuple[list[VaryingCoefficient], list[Adder]]]:
        groups = _grouped(entries, lambda entry: entry.is_datum)
        return [(own, self.loads if are_data else self.others) for are_data, own in groups.items()]

    def _add_integrals(
        self, entries: Sequence[VaryingCoefficient], rules: list[Tabulated], free: Floats | None
    ) -> None:
        """Over patches; or over walls, on the components that are `free` (q, c, c)."""
        for own, adders in self._sorted(entries):
            table = Table(self._space, rules, any(entry.needs_gradients for entry in own))
            change, weights = _Change(own, table, self._reference), table.points.weights[:, None, None, None, None]

            def add(states: Any, times: Floats, total: Floats, own: Any = (table, change, weights)) -> None:
                table, change, weights = own
                terms = weights * change(states, times)
                table.add_tested(terms if free is None else _projected(free, terms[:, :1]), total)

            adders.append(add)

    def _projectors(self, faces: Sequence[FaceSpace]) -> Floats:
        """(q or 1, c, c), of walls with one condition."""
        if (projector := faces[0].condition.projector).constant is not None:
            return projector.constant[None]
        return np.concatenate([values(projector, face.sides[0].law_values(face.rule.points, None)) for face in faces])

    def _traces(self, faces: Sequence[FaceSpace]) -> list[Table]:
        sides = range(len(faces[0].sides))
        return [Table(self._space, [self._rules.on(face, side) for face in faces], False) for side in sides]

    def _given_values(self, faces: Sequence[FaceSpace]) -> Adder:
        system, count = self._reference.system, self._space.subdomains.components
        nodes = [node if is_datum(node) else graph.ZERO for node in faces[0].condition.value.nodes]
        given, projectors = Expressions(nodes, [self._rules.on(face) for face in faces]), self._projectors(faces)
        slopes = sparse.block_diag([sparse.coo_array(system.faces[self._twins[f]].by_jump) for f in faces], "coo")
        rows = np.concatenate([self._unknowns(face) for face in faces])
        slopes = sparse.csr_array(
            (slopes.data, (rows[slopes.row], slopes.col)), (len(self._reference.x), slopes.shape[1])
        )

        def add(_: Any, times: Floats, total: Floats) -> None:
            shape = slopes.shape[1] // count, 1, len(times)
            held = _projected(projectors, _stacked(given(times), shape))
            total[:, 0] -= slopes @ held.reshape(-1, len(times))

        return add

    def _mean_flux(self, entries: Sequence[VaryingCoefficient], faces: Sequence[FaceSpace], side: int) -> Adder:
        """−∫ {F}·n [v], of one side's F."""
        table, traces = Table(self._space, [self._rules.on(face, side) for face in faces], True), self._traces(faces)
        change, blocks = _Change(entries, table, self._reference), self._reference.system.faces
        ones = np.ones(self._space.subdomains.components)  # each family of fields has its own shares
        normals = np.concatenate(
            [f.rule.normal_weights[..., None] * (ones * blocks[self._twins[f]].shares[side]) for f in faces]
        )
        held = self._projectors(faces) if len(traces) == 1 else None

        def add(states: Sequence[Floats], times: Floats, total: Floats) -> None:
            fluxes = np.einsum("qac,qacms->qcms", normals, change(states, times)[:, 1:])[:, None]
            for trace, sign in zip(traces, (-1, 1), strict=False):
                trace.add_tested(sign * (fluxes if held is None else _projected(held, fluxes)), total)

        return add

    def _upwinding(self, faces: Sequence[FaceSpace], side: int) -> Adder:
        """On one side, where a flow that varies enters it."""
        rules, traces, sign = [self._rules.on(face, side) for face in faces], self._traces(faces), 1 - 2 * side
        convection = faces[0].sides[side].material.source.gradient
        count = np.arange(convection.shape[0])
        own = convection[count, count]
        table, velocity = Table(self._space, rules, own.state_order > 0), Expressions(own.nodes, rules)
        normals, is_wall = np.concatenate([face.rule.normal_weights for face in faces]), len(traces) == 1
        given = Expressions(faces[0].condition.value.nodes, rules) if is_wall else None
        held = self._projectors(faces) if is_wall else None

        def inflow(x: Floats, times: Floats) -> Floats:
            shape = len(normals), x.shape[1], len(times)
            speeds = _stacked(velocity(times, table(x) if own.state_order >= 0 else None), shape)
            across = np.einsum("qa,qcams->qcms", normals, speeds.reshape(len(normals), *own.shape, *shape[1:]))
            return np.maximum(sign * across, 0)[:, None]

        before = inflow(self._reference.x, self._reference.times)

        def add(states: Sequence[Floats], times: Floats, total: Floats) -> None:
            jumps = traces[0](states[0])
            if given is None or held is None:
                jumps -= traces[1](states[0])
            else:
                jumps = _projected(held, jumps - _stacked(given(times), (len(normals), 1, len(times))))
            terms = sign * (inflow(states[0], times) - before) * jumps
            traces[side].add_tested(terms if held is None else _projected(held, terms), total)

        return add

    def _assembled_anew(self, faces: Sequence[FaceSpace]) -> Adder:
        """Interfaces with jumps or a resistance, which are few."""
        space, system, count = self._space, self._reference.system, self._space.subdomains.components

        def add(states: Sequence[Floats], times: Floats, total: Floats) -> None:
            for stage, time in enumerate(times):
                restated = Restatement(law_at(space.subdomains, time))
                for face in faces:
                    twin, before, rows = restated.face(face), system.faces[self._twins[face]], self._unknowns(face)
                    volumes = [system.volumes[space.index[side.patch]] for side in face.sides]
                    for track, x in enumerate(states[0][..., stage].T):
                        own = [x.reshape(-1, count)[space.rows(side.patch)] for side in face.sides]
                        now = face_block(twin, volumes, own, MixedTerms if space.subdomains.is_mixed else FaceTerms)
                        change = (now.matrix - before.matrix) @ x[rows] + now.constant - before.constant
                        np.add.at(total[:, track, stage], rows, change)

        return add

    def _unknowns(self, face: FaceSpace) -> Any:
        starts, numbers = self._reference.system.starts, [self._space.index[side.patch] for side in face.sides]
        return np.concatenate([self._reference.places[starts[k] : starts[k + 1]] for k in numbers])


def _kind(face: FaceSpace) -> tuple[int, tuple[int, ...]]:
    return face.face.label, tuple(side.patch.subdomain for side in face.sides)


def _grouped(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _stacked(parts: Sequence[Floats], shape: tuple[int, int, int]) -> Floats:
    """(q, 1, parts, m, s)."""
    return np.stack([np.broadcast_to(part, shape) for part in parts], axis=1)[:, None]


def _projected(projectors: Floats, terms: Floats) -> Floats:
    """Of values (q, 1, c, m, s)."""
    if projectors.shape[1] == 1:
        return projectors[..., None, None] * terms
    return (projectors @ terms.reshape(len(terms), terms.shape[2], -1)).reshape(terms.shape)
