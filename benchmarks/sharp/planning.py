"""Putting other ridges on some patches of least squares, for the length of a solve.

A planner is made from the task, the first patches and their corners. Its `space` may replace the space of a patch, and
its `cut` may give a plane to split a patch by, as those of `WavePlanner` do.
"""

from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from unittest import mock

import numpy as np

from ridgepde.adaptivity.least_squares import forecast, formulation
from ridgepde.formulations.least_squares import space
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.law.coefficients import CoefficientValues
from ridgepde.quadrature.placing import Collocator
from ridgepde.quadrature.points import Points
from ridgepde.spaces.dictionaries import local_space
from ridgepde.spaces.local import LocalSpace


class Planner:
    """Leaves the dictionaries on every patch."""

    def __init__(self, task, patches, corners):
        self.material = task.subdomains.materials[0]

    def space(self, given):
        return given

    def cut(self, patch):
        return None

    def collocator(self, pieces, frames, corners):
        return Collocator(pieces, frames, corners)

    def source(self, x):
        """At points (..., 2)."""
        values = CoefficientValues(self.material, Points.at(x.reshape(-1, 2)), None, None)
        return values(self.material.residual.constant).reshape(x.shape[:-1])


@dataclass(frozen=True, eq=False)
class SharpRidges:
    """σ(slopes @ x + biases) in the domain's coordinates, with the derivatives of σ as an activation gives them."""

    slopes: np.ndarray
    biases: np.ndarray
    derivatives: object


@dataclass(frozen=True, eq=False)
class EnrichedFunctions(LocalSpace):
    """Its last ridges are the sharp ones."""

    wide: LocalSpace = None
    sharp: SharpRidges = None

    def profiles(self, local, order):
        count = len(self.wide.biases)
        own = self.sharp.derivatives(self.weights[count:] @ local.T + self.biases[count:, None], order)
        return [np.concatenate(pair) for pair in zip(self.wide.profiles(local, order), own, strict=True)]


@dataclass(frozen=True, eq=False)
class EnrichedSpace(CollocationSpace):
    """The dictionary of a patch, and sharp ridges beside it."""

    sharp: SharpRidges
    follows_data = True

    @classmethod
    def of(cls, given, sharp):
        return cls(*(getattr(given, field.name) for field in fields(given)), sharp)

    @cached_property
    def functions(self):
        corners, frame = self.enrichment.functions(self.patch, self.resolution), self.patch.frame
        wide = local_space(self.patch, self.options, self.resolution, corners)
        weights = np.concatenate([wide.weights, self.sharp.slopes @ frame.inverse])
        biases = np.concatenate([wide.biases, self.sharp.biases + self.sharp.slopes @ frame.centre])
        return EnrichedFunctions(frame, wide.activation, weights, biases, True, corners, wide, self.sharp)


@contextmanager
def planned(planner):
    with mock.patch.object(formulation, "WavePlanner", planner):
        yield


def unless_sharp(forecasts, patch_laws, highest):
    """Polynomials say nothing of what sharp ridges can follow."""
    return [
        replace(each, residuals=0 * each.residuals) if isinstance(each.patch_law.space, EnrichedSpace) else each
        for each in forecasts(patch_laws, highest)
    ]


@contextmanager
def enriched(kind):
    """With a `Planner` of this kind, which also places the points and makes the cuts for layers."""
    congruence, planners = PatchLaw.congruence.func, []

    def planner(*arguments):
        planners.append(kind(*arguments))
        return planners[-1]

    def unless_enriched(patch_law):
        """Patches of one shape have different sharp ridges."""
        return None if isinstance(patch_law.space, EnrichedSpace) else congruence(patch_law)

    with (
        planned(planner),
        mock.patch.object(space, "Collocator", lambda *arguments: planners[-1].collocator(*arguments)),
        mock.patch.object(formulation, "layer_cut", lambda *_: None),
        mock.patch.object(forecast, "forecasts", partial(unless_sharp, forecast.forecasts)),
        mock.patch.object(PatchLaw, "congruence", property(unless_enriched)),
    ):
        yield
