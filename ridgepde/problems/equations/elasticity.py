"""Linear isotropic elasticity."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ufl import Identity, as_matrix, grad, sqrt, sym, tr

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.problems.checks import POSITIVE, Requirement
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.settings import choice
from ridgepde.problems.statements import Statement
from ridgepde.symbolic.text import Scope

_COMPRESSIBLE = Requirement("above -1 and below 0.5", lambda ratio: (ratio > -1) & (ratio < 0.5))
_THIN = Requirement("above -1 and at most 0.5", lambda ratio: (ratio > -1) & (ratio <= 0.5))


class Elasticity(Equation):
    """−∇·σ(u) = f, with `young`, `poisson`, the body force `source`, and in 2D `plane` ("stress" or "strain").

    Its outputs are "stress", which is 3 by 3 in 2D too, and "von_mises".
    """

    def __init__(self, domain: Domain, *, plane: str | None = None, **keywords: Any) -> None:
        self.plane = None if plane is None else choice("stress", "strain")(plane, ("equation", "plane"))
        self.coefficients = {
            "young": Coefficient(requirement=POSITIVE, may_use_u=False),
            "poisson": Coefficient(requirement=_THIN if self.plane == "stress" else _COMPRESSIBLE, may_use_u=False),
            "source": Coefficient(0, ranks=(1,)),
        }
        super().__init__(domain, **keywords)

    def _new_scope(self, definitions: Mapping[str, Any] | None) -> Scope:
        if self.domain.dimension == 2 and self.plane is None:
            raise InputError(
                "elasticity in 2D needs plane: stress (a thin plate) or plane: strain (a long body); add one",
                ("equation", "plane"),
            )
        if self.domain.dimension == 3 and self.plane is not None:
            raise InputError("plane has no meaning on a domain in 3D; remove it", ("equation", "plane"))
        return Scope(self.domain, (self.domain.dimension,), definitions)

    def statement(self, u: Any, given: Any) -> Statement:
        young, nu = given.young, given.poisson
        shear = young / (2 * (1 + nu))
        lame = young * nu / ((1 + nu) * (1 - nu if self.plane == "stress" else 1 - 2 * nu))
        strain = sym(grad(u))
        s = flux = 2 * shear * strain + lame * tr(strain) * Identity(len(u))
        if self.plane is not None:
            across = lame * tr(strain) if self.plane == "strain" else 0
            s = as_matrix([[s[0, 0], s[0, 1], 0], [s[1, 0], s[1, 1], 0], [0, 0, across]])
        von_mises = sqrt(sum((s[i, i] - s[j, j]) ** 2 / 2 + 3 * s[i, j] ** 2 for i, j in ((0, 1), (1, 2), (2, 0))))
        return Statement(flux, given.source, {"stress": s, "von_mises": von_mises})
