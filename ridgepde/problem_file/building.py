"""Checked settings to a problem."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ridgepde.mesh.domain import Domain
from ridgepde.problem_file.sections.boundary import condition_of
from ridgepde.problem_file.sections.domain import domain_of
from ridgepde.problems.equations.kinds import EQUATIONS
from ridgepde.problems.problem import Problem

_KEYWORDS = ("interfaces", "define", "exact", "report", "space", "time", "modes")


def problem_of(
    settings: Mapping[str, Any], folder: Path, fields: Mapping[str, Any], domain: Domain | None = None
) -> Problem:
    """`folder` is where the mesh's path starts; `fields` and any `domain` are those that the file names, opened."""
    coefficients, tolerance = dict(settings["equation"]), settings.get("solve", {}).get("tolerance")
    kind = EQUATIONS[coefficients.pop("kind")]
    return kind(
        domain_of(settings["domain"], settings.get("define", {}), folder, tolerance) if domain is None else domain,
        **coefficients,
        boundary=[condition_of(entry) for entry in settings.get("boundary", ())],
        **{name: settings[name] for name in _KEYWORDS if name in settings},
        fields=fields,
        **settings.get("solve", {}),
    )
