"""The part that each field plays in a law, read from the orders of its terms as by Douglis and Nirenberg (1955).

A field with a diffusion of its own, or else with a reaction, leads a family. The others, such as a pressure, follow
the field that they constrain, and take their stiffness from its Schur complement. Shapes use f for the fields.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.law.conservation import Operator
from ridgepde.symbolic.fields import Field

NO_TERM = -1


@dataclass(frozen=True, eq=False)
class Roles:
    fields: tuple[Field, ...]
    orders: Ints  # (f, f): the most derivatives in a term of one field's equation and another's unknown, or NO_TERM
    has_flux: Mask  # (f,): whether its test function is differentiated, so that it has values on walls
    parents: dict[int, int]  # of each field, in the order of elimination; a leader is its own

    @classmethod
    def of(cls, fields: tuple[Field, ...], laws: Sequence[tuple[Operator, Operator]]) -> Roles:
        """From the F and S of each material. Raises InputError where a field is not determined."""
        if len(fields) == 1:
            return cls(fields, np.full((1, 1), 2), np.ones(1, bool), {0: 0})
        orders = np.max([[[_order(*law, i, j) for j in fields] for i in fields] for law in laws], axis=0)
        has_flux = np.array([any(not p[i.rows].is_zero for flux, _ in laws for p in flux.programs[1:]) for i in fields])
        has_reaction = [any(not source.value[i.rows, i.rows].is_zero for _, source in laws) for i in fields]
        # A tie is as strong as its two terms have derivatives. One that runs one way needs a reaction to divide by.
        is_tied = (orders >= 0) & ((orders.T >= 0) | np.array(has_reaction)[:, None])
        ties = np.where(is_tied, orders + np.maximum(orders.T, 0), NO_TERM)
        parents = {k: k for k in range(len(fields)) if orders[k, k] == 2}
        while rest := [k for k in range(len(fields)) if k not in parents]:
            tie, child, parent = max(((ties[k, j], -k, -j) for k in rest for j in parents), default=(NO_TERM, 0, 0))
            leader = max(rest, key=lambda k: (has_reaction[k], bool(fields[k].shape), -k))
            if tie <= 0 and has_reaction[leader]:
                parents[leader] = leader
            elif tie >= 0:
                parents[-child] = -parent
            else:
                raise InputError(_undetermined(fields, orders, rest))
        return cls(fields, orders, has_flux, parents)

    @cached_property
    def is_diffused(self) -> Mask:
        return self.orders.diagonal() == 2

    @cached_property
    def is_multiplier(self) -> Mask:
        """Those with no flux, which a derivative or a constraint ties to another. They have one degree less."""
        is_child = np.array([self.parents[k] != k for k in range(len(self.fields))])
        return ~self.has_flux & (is_child | (self.orders.max(axis=1) > 0))

    @cached_property
    def leaders(self) -> Ints:
        """(f,): that of each field's family."""
        leaders = np.arange(len(self.fields))
        for child, parent in self.parents.items():
            leaders[child] = leaders[parent]
        return leaders

    @cached_property
    def families(self) -> Ints:
        """(f,): the number of each field's."""
        return np.unique(self.leaders, return_inverse=True)[1]

    @cached_property
    def memberships(self) -> Floats:
        """(families, f): 1 where a field is of a family."""
        return np.eye(self.families.max() + 1)[:, self.families]

    @cached_property
    def is_steep(self) -> Mask:
        """Those that are as rough as another's gradient, as a pressure, a flux or a moment is."""
        powers = 2 * self.is_diffused.astype(int)  # of 1/length in the stiffness
        for k, parent in self.parents.items():
            if parent != k:
                powers[k] = self.orders[k, parent] + max(self.orders[parent, k], 0) - powers[parent]
        return powers < np.array([powers[self.families == family].max() for family in self.families])

    @cached_property
    def owners(self) -> Ints:
        """(c,): the field of each component."""
        return np.repeat(np.arange(len(self.fields)), [each.rows.stop - each.start for each in self.fields])

    def magnitudes(self, factors: Floats) -> Floats:
        """(q, 3, f, f): the largest of a weak form's factors (q, 1 + d, c, c, 1 + d) with 0, 1 and 2 derivatives."""
        sizes, starts = np.abs(factors), [each.start for each in self.fields]
        first = np.maximum(sizes[:, 0, :, :, 1:].max(axis=3), sizes[:, 1:, :, :, 0].max(axis=1))
        by_order = np.stack([sizes[:, 0, :, :, 0], first, sizes[:, 1:, :, :, 1:].max(axis=(1, 4))], axis=1)
        return np.maximum.reduceat(np.maximum.reduceat(by_order, starts, axis=2), starts, axis=3)

    def stiffnesses(self, magnitudes: Floats, lengths: Floats) -> Floats:
        """(q, f): the energy of each field per its squared L² norm, in a wave of each of these lengths (q,) over 2π."""
        inverses = 1 / lengths[:, None, None]
        symbols = magnitudes[0] + inverses * (magnitudes[1] + inverses * magnitudes[2])
        result, done = np.einsum("qff->qf", symbols) + 1e-150, list[int]()
        for k, parent in self.parents.items():
            if parent != k:
                result[:, k] += (symbols[:, k, done] * symbols[:, done, k] / result[:, done]).sum(axis=1)
            done.append(k)
        return result


def _order(flux: Operator, source: Operator, test: Field, trial: Field) -> int:
    i, j = test.rows, trial.rows
    by_order = [source.value[i, j]], [source.gradient[i, j], flux.value[i, :, j]], [flux.gradient[i, :, j]]
    return max((k for k, own in enumerate(by_order) if not all(each.is_zero for each in own)), default=NO_TERM)


def _undetermined(fields: tuple[Field, ...], orders: Ints, rest: list[int]) -> str:
    for k in rest:
        if orders[:, k].max() == NO_TERM:
            return f"the form is ill posed: the unknown of {fields[k].name} is in no term, so nothing determines it"
        if orders[k].max() == NO_TERM:
            return f"the form is ill posed: no term has both the test function of {fields[k].name} and an unknown"
    return (
        f"the form is ill posed: {fields[rest[0]].name} has no diffusion or reaction of its own, and does not "
        "constrain a field that has one, as a pressure does a velocity"
    )
