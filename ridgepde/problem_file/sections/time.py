"""The section `time`."""

from pydantic import Field

from ridgepde.problem_file.sections.section import Section, optional
from ridgepde.problem_file.values import Data, Expression


class TimeSchema(Section):
    """A run from t = 0, whose steps the solver chooses. All data may then use t."""

    end: Expression = Field(description="The time at which it stops.")
    initial: Data = optional("u at t = 0, or 'exact'. Default 0.")
    rate: Data = optional("∂u/∂t at t = 0, or 'exact', for wave and elasticity. Default 0.")
    save: Data = optional("A list of times, or a count of equal intervals. Default 20. The end is always saved.")
