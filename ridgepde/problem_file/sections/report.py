"""The section `report`."""

from ridgepde.problem_file.sections.section import Section, optional
from ridgepde.problem_file.values import Data, Labels, Number, Point


class QuantitySchema(Section):
    """A number to report."""

    one_of = ("value", "integral", "mean", "max", "min", "flux")
    value: Point = optional("The point at which to evaluate u, or the expression under 'of'.")
    of: Data = optional("The expression of a value, such as u_x or von_mises. Default u.")
    integral: Data = optional("An expression to integrate over the domain, a region or a tag.")
    mean: Data = optional("An expression to average over the domain, a region or a tag.")
    max: Data = optional("An expression whose largest value is sought in the domain, a region or a tag.")
    min: Data = optional("An expression whose least value is sought in the domain, a region or a tag.")
    flux: Labels = optional("The tag over which to integrate κ ∂u/∂n, with n outward.")
    tag: Labels = optional("The facets of an integral, a mean or an extreme.")
    region: Labels = optional("The cells of an integral, a mean or an extreme. On an interface, the side; n leaves it.")
    tolerance: Number = optional("The bar to reach, relative to the quantity's size.")
    direction: Point = optional("Orients n on inner facets within one region.")
