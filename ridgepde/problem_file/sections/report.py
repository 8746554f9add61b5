"""The section `report`."""

from typing import Annotated

from pydantic import Field

from ridgepde.problem_file.sections.section import Section, optional
from ridgepde.problem_file.values import Data, Labels, Number, Point


class QuantitySchema(Section):
    """A number or a profile to report."""

    one_of = ("value", "integral", "mean", "max", "min", "flux", "intensity", "line")
    value: Point = optional("The point at which to evaluate u, or the expression under 'of'.")
    of: Data = optional("The expression of a value or a line, such as u_x or von_mises. Default u.")
    integral: Data = optional("An expression to integrate over the domain, a region or a tag.")
    mean: Data = optional("An expression to average over the domain, a region or a tag.")
    max: Data = optional("An expression whose largest value is sought in the domain, a region or a tag.")
    min: Data = optional("An expression whose least value is sought in the domain, a region or a tag.")
    flux: Labels = optional("The tag over which to integrate κ ∂u/∂n, with n outward.")
    intensity: Point = optional("The tip of a crack in 2D, at which to report [K_I, K_II].")
    line: Annotated[list[Point], Field(min_length=2, max_length=2)] = optional(
        "[A, B]: a profile of the expression under 'of', written as NAME.csv and NAME.png."
    )
    tag: Labels = optional("The facets of an integral, a mean or an extreme.")
    region: Labels = optional("The cells of an integral, a mean or an extreme. On an interface, the side; n leaves it.")
    tolerance: Number = optional("The bar to reach, relative to the quantity's size.")
    direction: Point = optional("Orients n on inner facets within one region.")
