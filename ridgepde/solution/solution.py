"""What a solve returns."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import AccuracyWarning, InputError
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import serial_blas
from ridgepde.quadrature.points import Points
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.solution import integrals, storage
from ridgepde.solution.evaluation import at_points
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading, read
from ridgepde.symbolic.fields import Field, shape_of
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

if TYPE_CHECKING:
    from ridgepde.law.conservation import ConservationLaw
    from ridgepde.law.exact import Exact
    from ridgepde.plotting.field import SampledField
    from ridgepde.plotting.lines.profile import Profile
    from ridgepde.solution.sampling.peaks import Unbounded


@dataclass(frozen=True)
class Step:
    """One solve of the refinement."""

    unknowns: int
    patches: int
    estimate: float
    seconds: float


class Origin(Protocol):
    """The problem that a solution came from."""

    @property
    def law(self) -> ConservationLaw | None: ...

    @property
    def guess(self) -> Sequence[Program] | None: ...

    def vouched(self, solution: Solution, quantity: Quantity, own: Reading) -> Reading:
        """A flux or an integral as accurate as a report of it, or with a warning."""


class Solution:
    """A function on the domain. Points are (n, d); on an interface, `region` picks the side.

    Under MPI every rank holds all of it, and only the first writes files.
    """

    def __init__(
        self,
        field: Piecewise,
        *,
        unknowns: int,
        error_estimate: float,
        tolerance: float | None,
        reason: str | None,
        seconds: float,
        history: tuple[Step, ...],
        solver: Mapping[str, Any],
        status: str | None = None,
        formulation: str | None = None,
        coefficients: int | None = None,
        readings: Mapping[Quantity, Reading] | None = None,
        warnings: Sequence[str] = (),
        error_scale: float | None = None,
    ) -> None:
        self._field = field
        self.domain, self.patches = field.domain, len(field.pieces)
        self.is_complex = field.complex_shape is not None
        self.shape = field.shape if field.complex_shape is None else field.complex_shape
        self.unknowns, self.error_estimate, self.tolerance = int(unknowns), float(error_estimate), tolerance
        self.converged, self.reason = reason is None, reason
        self.seconds, self.history, self.solver = seconds, history, dict(solver)
        # The first file format has no status but the reason, and no formulation.
        self.status, self.formulation = status or ("converged" if reason is None else "stopped"), formulation
        self.coefficients = self.unknowns if coefficients is None else int(coefficients)
        self.error_scale = error_scale or 1.0  # the size that the estimate is relative to, over ‖u‖
        self.readings, self.warnings = dict(readings or {}), tuple(warnings)
        self.origin: Origin | None = None

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        return f"<Solution with {self.unknowns} unknowns, error estimate {self.error_estimate:.1e}{state}>"

    def __call__(self, points: Any, region: Any = None) -> Floats:
        """Values (n,), or (n, c) for a vector field."""
        return self._derivative(points, region, 0)

    def grad(self, points: Any, region: Any = None) -> Floats:
        """(n, d) or (n, c, d); NaN where the gradient is unbounded."""
        return self._derivative(points, region, 1)

    def hessian(self, points: Any, region: Any = None) -> Floats:
        """(n, d, d) or (n, c, d, d)."""
        return self._derivative(points, region, 2)

    def output(self, name: str, points: Any, region: Any = None) -> Floats:
        """A quantity of the law: "flux", and for elasticity "stress" and "von_mises"."""
        if name not in (names := self._field.pieces[0].outputs):
            raise InputError(f"this solution has no {name!r}; it has {', '.join(map(repr, names))}")
        if name == "von_mises" and "guessed_szz" in names:
            message = "A plane form does not tell σzz, so von Mises is that of plane stress. For plane strain, or to"
            warnings.warn(f"{message} end this warning, give solve the whole stress.", stacklevel=3)
        values = at_points(self._field, points, region, lambda piece, at: piece.evaluate(piece.outputs[name], at), True)
        return self._field.presented(values) if name == "flux" else values

    def stress(self, points: Any, region: Any = None) -> Floats:
        return self.output("stress", points, region)

    def von_mises(self, points: Any, region: Any = None) -> Floats:
        return self.output("von_mises", points, region)

    def pressure(self, points: Any, region: Any = None) -> Floats:
        """Of a flow, or of a solid that is nearly incompressible."""
        return self.output("pressure", points, region)

    def split(self) -> tuple[Solution, ...]:
        """A solution for each field: those of a MixedSpace, or a flow's velocity and pressure."""
        fields = self._field.fields
        if len(fields) < 2:
            return (self,)
        if self.is_complex:
            raise InputError("a complex solution is not split; take the columns of its values")
        return tuple(
            self.showing(tuple(replace(each, is_auxiliary=each is not own) for each in fields)) for own in fields
        )

    def showing(self, fields: tuple[Field, ...]) -> Solution:
        """With those of its fields as u that are not auxiliary here."""
        if len(fields) < 2 or fields == self._field.fields:
            return self
        shown, pieces = copy(self), self._field.pieces
        if fields[0].is_auxiliary:  # a stress is the first field's
            pieces = [
                replace(p, outputs={k: v for k, v in p.outputs.items() if k in ("flux", "measure")}) for p in pieces
            ]
        shown.shape, shown.readings = shape_of(fields), {}
        shown._field = replace(self._field, shape=shown.shape, pieces=pieces, fields=fields)
        for name in ("_as_data", "_as_pairs"):
            vars(shown).pop(name, None)
        return shown

    def integral(self, expression: Any = "u") -> Any:
        """Of an expression in u, its derivatives, the stresses and the position, over the domain."""
        if hasattr(expression, "integrals"):
            raise InputError(
                "integral takes an integrand, not a form; for a tag or a region, report {integral: …, tag: …}"
            )
        quantity = self._quantity("integral", "integral").of(self._program_of(expression))
        return self._vouched(quantity, self.reading(quantity))

    def flux(self, tag: Any, region: Any = None, direction: Any = None) -> Any:
        """∫ F·n over tagged facets, with n outward, leaving `region` or along `direction`; None if it is infinite."""
        try:
            direction = None if direction is None else np.asarray(direction, float)
        except (TypeError, ValueError):
            raise InputError(f"direction must be a vector of numbers, not {direction!r:.80}") from None
        name = f"flux through {tag!r:.80}"
        quantity = self._quantity(name, "flux", tag=tag, region=region, direction=direction)
        quantity = replace(quantity, complex_shape=self._field.complex_shape)
        value = self._vouched(quantity, self.reading(quantity))
        return value if value is None or not self.shape else np.reshape(value, self.shape)

    def profile(self, start: Any, end: Any, of: Any = "u", region: Any = None) -> Profile:
        """An expression, as `integral` takes it, along the line between two points."""
        from ridgepde.solution import profiles

        program = self._program_of(of)
        ends, labels = profiles.checked_ends([start, end], self.domain.dimension), profiles.labels_of(of, program.shape)
        quantity = self._quantity("profile", "value", region=region).of(program)
        return profiles.profile(self._field, ends, quantity, labels)

    def reading(self, quantity: Quantity) -> Reading:
        """The solver's own, or else one whose bar leaves out the error of this solution."""
        if quantity in self.readings:
            return self.readings[quantity]
        with serial_blas():
            return read(self._field, quantity, self._accuracy)

    @property
    def piecewise(self) -> Piecewise:
        return self._field

    def errors(self, exact: Exact) -> dict[str, float | None]:
        with serial_blas():
            return integrals.errors(self._field, self._then(exact))

    def _then(self, exact: Exact) -> Exact:
        """At its own time, if it is a state of an evolution."""
        time = getattr(self.history[-1], "time", None) if self.history else None
        return exact if time is None else exact.at(time)

    def sampled(self, exact: Exact | None = None) -> SampledField:
        from ridgepde.solution.sampling.volume import sampled

        with serial_blas():
            return self._with_accuracy(sampled(self._field, exact, self.error_estimate))

    def _with_accuracy(self, field: SampledField) -> SampledField:
        from ridgepde.solution.sampling.values import rounding_of

        error = max(self.error_estimate * self.error_scale, rounding_of(self._field, field))
        return replace(field, accuracy=error if np.isfinite(error) else 0.0)

    def pictured(
        self,
        views: Sequence[str],
        exact: Exact | None = None,
        unbounded: Unbounded | None = None,
        filled: SampledField | None = None,
    ) -> dict[str, SampledField]:
        """The samples for each view. Only `unbounded` can tell whether an unreported peak of stress is finite.

        `filled` is what `sampled` gave, if that is at hand.
        """
        from ridgepde.solution.sampling.peaks import stress_peaks

        with serial_blas():
            peaks = stress_peaks(self._field, self.readings, unbounded)
            if self.domain.dimension == 2:
                return dict.fromkeys(views, replace(filled or self.sampled(exact), peaks=peaks))
            from ridgepde.solution.sampling.surface import for_views  # it loads Numba

            fields = for_views(self._field, views, exact, peaks)
            return {view: self._with_accuracy(field) for view, field in fields.items()}

    def to_pyvista(self) -> Any:
        from ridgepde.plotting.vtu import to_pyvista

        return to_pyvista(self.sampled())

    def plot(self, path: str | PathLike[str] | None = None, view: str = "solution") -> None:
        """Draw the "solution", its "gradient" or its "patches" to a PNG file, or without a path in a window.

        A flow has a "pressure", and any vector field has "streamlines". Several fields are drawn side by side.
        Of a complex one, "solution" is the real part, and there are also "imaginary", "modulus" and "phase".
        """
        from ridgepde.plotting import pictures

        if not world().is_root:
            return
        if path is None:
            pictures.show(self.pictured([view])[view], view)
        else:
            pictures.draw(self.pictured([view])[view], path, view, self.caption)

    @property
    def caption(self) -> str | None:
        """The title of its pictures."""
        return None

    def write_vtu(self, path: str | PathLike[str]) -> None:
        from ridgepde.plotting.vtu import write_vtu

        if world().is_root:
            write_vtu(self.sampled(), path)

    def save(self, path: str | PathLike[str]) -> None:
        if world().is_root:
            storage.write(path, self.saved())

    def saved(self) -> storage.Saved:
        """What its file holds."""
        facts = {name: getattr(self, name) for name in storage.FACTS}
        facts["history"] = [astuple(step) for step in self.history]
        return storage.Saved(self._field, facts, self.origin and (self.origin.law, self.origin.guess))

    def _vouched(self, quantity: Quantity, own: Reading) -> Any:
        with serial_blas():
            reading = own if self.origin is None else self.origin.vouched(self, quantity, own)
        if reading.warning is not None:
            warnings.warn(reading.warning, AccuracyWarning, stacklevel=3)
        value = quantity.presented(reading.value)
        return value if value is None or np.ndim(value) else np.asarray(value).item()

    def _program_of(self, expression: Any) -> Program:
        if isinstance(expression, Program):
            return expression
        from ridgepde.symbolic.text.scope import program_of

        has_stresses = "stress" in self._field.pieces[0].outputs
        return program_of(expression, self.domain, self.shape, None, has_stresses, self.is_complex, self._field.fields)

    def _quantity(self, name: str, kind: str, **place: Any) -> Quantity:
        return Quantity(name, kind, (), self._field.components, self.domain.dimension, rows=self._field.rows, **place)

    @cached_property
    def _as_data(self) -> Solution:
        """Without its origin, through which each step of a time loop would keep all the earlier ones."""
        if self.origin is None:
            return self
        bare = copy(self)
        bare.origin = None
        return bare

    @cached_property
    def _as_pairs(self) -> Solution:
        """A complex one as data: real, with the two parts of each component in turn."""
        pairs = copy(self)
        pairs._field, pairs.origin = replace(self._field, complex_shape=None), None
        pairs.shape, pairs.is_complex = self._field.shape, False
        vars(pairs).pop("_as_data", None)
        return pairs

    @property
    def _accuracy(self) -> float:
        """That of its integrals."""
        return float(np.clip(self.tolerance or self.error_estimate, 1e-13, 1e-4))

    @cached_property
    def _probe_points(self) -> Points:
        """Points that are as dense as the patches are small, for a later solve that takes this as data."""
        rule = simplex_rule(self.domain.dimension, 3)
        return Points.joined(
            [piece.interior.place(*rule) for piece in self._field.pieces if len(piece.cells) < 50]
            or [Points.at(np.empty((0, self.domain.dimension)))]
        )

    def _derivative(self, points: Any, region: Any, order: int) -> Floats:
        values = at_points(
            self._field, points, region, lambda piece, at: piece.function.jet(at, order)[order], order > 0
        )
        return self._field.presented(values)
