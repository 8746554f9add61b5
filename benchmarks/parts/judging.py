"""A stored reference, and the verdict on a solution beside it. Needs neither Gmsh nor NGSolve."""

import json
from dataclasses import dataclass, field

import numpy as np

from ridgepde.files import replacing

LEAST_CONVERGED = 0.95
MOST_DOUBT = 0.5  # of the tolerance: a reference that is less certain can show only gross errors
ROUNDING = 1e-9  # of a quantity's size: balance makes some fluxes exact at every level, but for rounding
ARRAYS = ("points", "weights", "values")


def distance(values, others, weights):
    """Root mean square, for weights that sum to one."""
    return float(np.sqrt(weights @ ((values - others) ** 2).sum(axis=1)))


@dataclass
class Reference:
    points: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    size: float  # of the field, from its level
    tolerance: float
    uncertainty: float  # of the field, relative to its size
    quantities: dict  # by name: value, absolute uncertainty, size and tolerance
    about: dict

    @property
    def doubts(self):
        """Each uncertainty over what the tolerance allows."""
        each = {name: q["uncertainty"] / (q["tolerance"] * q["size"]) for name, q in self.quantities.items()}
        return {"field": self.uncertainty / self.tolerance} | each

    @property
    def doubt(self):
        return max(self.doubts.values())

    def __str__(self):
        doubts = ", ".join(f"{name} {doubt:.2g}" for name, doubt in self.doubts.items())
        cost = "degree {degree}, {unknowns} unknowns, {seconds:.1f} s".format(**self.about)
        return f"{cost}; uncertainty over the tolerance of {self.tolerance:.0e}: {doubts}"

    def save(self, path):
        rest = {name: value for name, value in vars(self).items() if name not in ARRAYS}
        with replacing(path) as draft:
            np.savez(draft, rest=json.dumps(rest), **{name: getattr(self, name) for name in ARRAYS})

    @classmethod
    def load(cls, path):
        with np.load(path) as stored:
            return cls(**{name: stored[name] for name in ARRAYS}, **json.loads(stored["rest"].item()))


HEADER = (
    "seed family     physics order tolerance estimate    error  ref. ± error/bar of           bar/size "
    "coefficients seconds status"
)


@dataclass
class Run:
    seed: int
    family: str = "?"
    physics: str = "?"
    order: int = 0
    tolerance: float = np.nan
    estimate: float = np.nan
    error: float = np.nan
    uncertainty: float = np.nan
    over_bar: dict = field(default_factory=dict)  # each quantity's error beyond the uncertainty, over its bar
    widest_bar: float = np.nan
    coefficients: int = 0
    seconds: float = 0.0
    status: str = ""
    false_claims: list = field(default_factory=list)
    uncertain: list = field(default_factory=list)

    @classmethod
    def beside(cls, seed, reference):
        run = cls(seed, *(reference.about[key] for key in ("family", "physics", "order")), reference.tolerance)
        run.uncertainty = reference.uncertainty
        run.uncertain = [name for name, doubt in reference.doubts.items() if doubt > MOST_DOUBT]
        return run

    @property
    def converged(self):
        return self.status == "converged"

    @property
    def failed_bars(self):
        return [name for name, ratio in self.over_bar.items() if ratio > 1]

    def judge(self, reference, values, reports, bars):
        """Only what exceeds the reference's uncertainty counts against a solution. A missing number always does."""
        found = np.reshape(values, reference.values.shape)
        self.error = distance(found, reference.values, reference.weights) / reference.size
        holds, widths = {"field": self.error <= self.tolerance + self.uncertainty}, []
        for name, known in reference.quantities.items():
            value, bar = (np.asarray(given.get(name), dtype=float) for given in (reports, bars))
            excess = np.linalg.norm(value - known["value"]) - known["uncertainty"] - ROUNDING * known["size"]
            holds[name] = excess <= known["tolerance"] * known["size"]
            is_missing = np.isnan(excess + bar)
            self.over_bar[name] = np.inf if is_missing else float(max(excess, 0) / max(bar, 1e-30 * known["size"]))
            widths.append(bar / known["size"])
        self.widest_bar = float(np.max(widths))
        self.false_claims = [name for name, is_true in holds.items() if self.converged and not is_true]

    def __str__(self):
        name, ratio = max(self.over_bar.items(), key=lambda item: item[1], default=("", np.nan))
        lists = {"FALSE CLAIM": self.false_claims, "BAR FAILS": self.failed_bars, "uncertain": self.uncertain}
        flags = "".join(f"; {flag}: {', '.join(names)}" for flag, names in lists.items() if names)
        return (
            f"{self.seed:4} {self.family:10} {self.physics:7} {self.order:5} {self.tolerance:9.0e} "
            f"{self.estimate:8.1e} {self.error:8.1e} {self.uncertainty:7.0e} {ratio:9.2g} {name if ratio else '':12} "
            f"{self.widest_bar:8.1e} {self.coefficients:12} {self.seconds:7.1f} {self.status}{flags}"
        )


def summarise(runs):
    """Print the totals, and return whether the targets are met."""
    missed = [run.seed for run in runs if not run.converged]
    false, failed = [run.seed for run in runs if run.false_claims], [run.seed for run in runs if run.failed_bars]
    uncertain, seconds = [run.seed for run in runs if run.uncertain], [run.seconds for run in runs]
    print(f"\nparts: {len(runs)}\nconverged: {len(runs) - len(missed)}; not: {missed}")
    print(f"false claims: {len(false)} {false}\nparts with a bar that fails: {len(failed)} {failed}")
    if ratios := [run.error / run.estimate for run in runs if run.estimate > 0 and run.error > run.uncertainty]:
        print(
            f"error / estimate, in the {len(ratios)} parts whose error is above the reference's uncertainty: "
            f"median {np.median(ratios):.2g}, worst {max(ratios):.2g}"
        )
    print(f"references with a number uncertain by over {MOST_DOUBT} of its tolerance: {len(uncertain)} {uncertain}")
    print(f"seconds: median {np.median(seconds):.2g}, worst {max(seconds):.3g}, total {sum(seconds):.0f}")
    return not false and not failed and len(runs) - len(missed) >= LEAST_CONVERGED * len(runs)
