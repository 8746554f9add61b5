"""Seeded random problems in time with known solutions, for random_evolutions.py.

Each is drawn in coordinates X, Y, Z and a time T of order one, and then scaled. Its truth is a function of those.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import gamma

import numpy as np
from random_families import Draw
from scipy.optimize import brentq
from scipy.special import erf, jv

import ridgepde as rp

FUNCTIONS = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "tanh": np.tanh, "atan2": np.arctan2, "sqrt": np.sqrt}
TERMS = np.arange(1500)


@dataclass
class Story:
    kind: type
    domain: rp.Domain
    end: float
    truth: Callable  # of points (n, d) and a time: values (n,) or (n, c)
    keywords: dict
    start: dict = field(default_factory=lambda: {"initial": "exact"})
    # The range of the level: a pair, "walls" for that of the truth on the boundary, or None for 0.
    level: object = None
    width: float | Callable = 0.25  # the length on which the truth varies, perhaps by the time
    flux: Callable | None = None  # through xmin, by the time
    digits: tuple = (2, 8)  # the range of the tolerance
    is_smooth: bool = True  # enough for a reported value
    pressure: Callable | None = None  # of a flow, up to a constant


class TimedDraw(Draw):
    def __init__(self, seed):
        super().__init__(seed, 2)
        self.duration = self.power(-6, 6) if self.chance(0.5) else 1.0
        self.define["T"] = f"t/{self.duration}"

    def solid(self):
        self.axes, self.origin = "XYZ", np.r_[self.origin, 0.0]
        self.define["Z"] = f"z/{self.scale}"

    def capacity(self, order=1):
        """That of 1 in X and T, beside the diffusion `unit`."""
        return self.unit * self.duration**order / self.scale**2

    def box(self, *lengths):
        return rp.Domain.box(*self.placed([np.zeros(len(lengths)), lengths]))

    def polygon(self):
        return rp.Domain.polygon(self.placed(self.ring(count := int(self.rng.integers(4, 9)), 0.6))), count

    def formula(self, text):
        """As NumPy reads it."""

        def truth(points, time):
            names = FUNCTIONS | dict(zip(self.axes, points.T, strict=True)) | {"T": time}
            return np.stack([eval(each.replace("^", "**"), names) for each in np.atleast_1d(text)], axis=1)

        return truth

    def sway(self, most=8):
        return f"sin({self.between(1, most)}*T + {self.between(0, 6)})"


def _known(draw, kind, domain, end, exact, keywords, **more):
    keywords = {"exact": exact, "boundary": [rp.Dirichlet("exact")]} | keywords
    start = {"initial": "exact"} | ({"rate": "exact"} if kind.time_order == 2 else {})
    return Story(kind, domain, end, draw.formula(exact), keywords, start, **more)


def varying(draw):
    """Every coefficient may vary with the position, the time or u, and every kind of condition with the time."""
    (domain, count), unit = draw.polygon(), draw.unit
    exact = f"{draw.smooth()}*{draw.sway()} + {draw.wave()}*exp(-{draw.between(0, 5)}*T)"
    factors = [
        "1",
        f"(2 + {draw.wave(2)})",
        f"(2 + {draw.sway(4)})",
        "(1 + u^2/4)",
        f"(2 + {draw.wave(2)}*{draw.sway(3)})",
    ]
    diffusion, capacity = draw.rng.choice(factors, 2)
    speed = draw.between(0, 5) * unit / draw.scale
    keywords = {
        "diffusion": f"{unit * draw.power(-1.5, 0)}*{diffusion}",
        "capacity": f"{draw.capacity()}*{capacity}",
        "velocity": [f"{speed}*{each}" for each in draw.rng.choice(["Y", "1", draw.sway(4), "u"], 2)],
        "reaction": draw.between(0.1, 3) * unit / draw.scale**2,
        "source": "exact",
    }
    if draw.chance(0.5):
        keywords["velocity"] = 0
        robin = rp.Robin(f"{unit / draw.scale}*{draw.rng.choice(factors[:3])}", "exact", tag=2)
        keywords["boundary"] = [rp.Neumann("exact", tag=list(range(3, count + 1))), robin, rp.Dirichlet("exact", tag=1)]
    return _known(draw, rp.ConvectionDiffusion, domain, draw.between(0.3, 2), exact, keywords)


def _slab(length, biot, lower, upper):
    """u and its slope at 0, for u = 1 at first between two shares of a slab whose walls exchange heat with 0."""

    def misfit(k, n):
        return k * length - n * np.pi - 2 * np.arctan(biot / k)

    waves = np.array([brentq(misfit, 1e-9, (n + 1.1) * np.pi / length, (n,), 1e-15) for n in TERMS[:400]])
    phases = np.arctan(biot / waves)
    norms = length / 2 + np.sin(2 * phases) / (2 * waves)
    weights = (np.sin(waves * upper * length - phases) - np.sin(waves * lower * length - phases)) / waves / norms

    def value(x, time):
        if time == 0:
            return 1.0 * ((x > lower * length) & (x < upper * length))
        kept = waves**2 * time < 40
        return np.cos(np.outer(x, waves[kept]) - phases[kept]) @ (weights * np.exp(-(waves**2) * time))[kept]

    def totals(time):
        fading = weights * np.exp(-(waves**2) * time)
        return fading @ (waves * np.sin(phases)), fading @ ((np.sin(waves * length - phases) + np.sin(phases)) / waves)

    return value, totals


def quench(draw):
    """A block, or a part of it, is hot at first, and does not match its walls."""
    if is_solid := draw.chance(0.2):
        draw.solid()
    lengths, bath = draw.rng.uniform(0.5, 2, len(draw.axes)), draw.between(0, 1000) * draw.chance(0.5)
    biot, part = np.inf if draw.chance(0.5) else draw.power(0, 2), draw.between(0.2, 0.7) * draw.chance(0.4)
    slabs = [_slab(length, biot, part * (axis == 0), 1) for axis, length in enumerate(lengths)]
    wall = rp.Dirichlet(bath) if np.isinf(biot) else rp.Convection(biot * draw.unit / draw.scale, bath)

    def flux(time):
        across = np.prod([totals(time)[1] for _, totals in slabs[1:]])
        return -draw.unit * draw.scale ** (len(lengths) - 2) * slabs[0][1](time)[0] * across

    return Story(
        rp.Poisson,
        draw.box(*lengths),
        draw.power(-1, -0.3) if is_solid else draw.power(-1.7, 0),
        lambda x, time: bath + np.prod([value(own, time) for (value, _), own in zip(slabs, x.T, strict=True)], axis=0),
        {"diffusion": draw.unit, "capacity": draw.capacity(), "boundary": [wall]},
        {"initial": f"{bath} + where(X > {part * lengths[0]}, 1, 0)" if part else bath + 1},
        (bath, bath),
        lambda time: max(3 * np.sqrt(time), 0.3 * is_solid),
        flux,
        (2, 4) if is_solid else (2, 7),
    )


def kirchhoff(draw):
    """The same with a capacity and a diffusion that rise alike with u, whose integral obeys the linear equation."""
    lengths, slope = draw.rng.uniform(0.5, 2, 2), draw.between(-0.6, 3)
    slabs = [_slab(length, np.inf, 0, 1) for length in lengths]

    def truth(x, time):
        linear = (1 + slope / 2) * np.prod(
            [value(own, time) for (value, _), own in zip(slabs, x.T, strict=True)], axis=0
        )
        return (np.sqrt(1 + 2 * slope * linear) - 1) / slope

    rise = f"(1 + {slope}*u)"
    keywords = {
        "diffusion": f"{draw.unit}*{rise}",
        "capacity": f"{draw.capacity()}*{rise}",
        "boundary": [rp.Dirichlet(0)],
    }
    return Story(
        rp.Poisson,
        draw.box(*lengths),
        draw.power(-1.3, -0.5),
        truth,
        keywords,
        {"initial": 1},
        width=lambda time: 3 * np.sqrt(time),
        flux=lambda time: -draw.unit * (1 + slope / 2) * slabs[0][1](time)[0] * slabs[1][1](time)[1],
        digits=(2, 5),
    )


def pulse(draw):
    """A short pulse of heat, square or Gaussian, enters one end of a bar whose other end is held."""
    end, bath, waves = draw.between(0.3, 2), draw.between(0, 1000) * draw.chance(0.5), (TERMS + 0.5) * np.pi
    middle, half, rates = draw.between(0.05, 0.6) * end, draw.power(-5, -1.7) * end, waves**2
    if draw.chance(0.5):
        load = f"where(abs(T - {middle}) < {half}, {1 / half}, 0)"

        def amplitudes(time):
            return (
                np.diff([np.exp(-rates * max(time - middle - s * half, 0)) for s in (-1, 1)], axis=0)[0] / rates / half
            )
    else:
        load, nodes = f"exp(-((T - {middle})/{half})^2)/{half} + 0.01", np.polynomial.legendre.leggauss(200)

        def amplitudes(time):
            lower, upper = (np.clip(middle + s * 7 * half, 0, time) for s in (-1, 1))
            s = (lower + upper + nodes[0] * (upper - lower)) / 2
            weights = nodes[1] * (upper - lower) / 2 * np.exp(-(((s - middle) / half) ** 2)) / half
            return np.exp(-np.outer(rates, time - s)) @ weights - 0.01 * np.exp(-rates * time) / rates

    def truth(x, time):
        steady = 0.01 * (1 - x[:, 0]) * ("exp" in load)
        positions, places = np.unique(x[:, 0], return_inverse=True)
        return (
            bath + steady + 2 * (np.cos(np.outer(positions, waves)) @ amplitudes(time))[places]
            if time
            else bath + 0 * steady
        )

    boundary = [rp.Neumann(f"{draw.unit / draw.scale}*({load})", tag="xmin"), rp.Dirichlet(bath, tag="xmax")]
    keywords = {"diffusion": draw.unit, "capacity": draw.capacity(), "boundary": boundary}
    # The series hold where no pulse is on.
    later = middle + 8 * half + draw.rng.uniform(0.01, 1, 3) * (end - middle - 8 * half)
    start = {
        "initial": bath,
        "save": [draw.duration * each for each in (middle / 10, *later) if abs(each - middle) > 8 * half],
    }
    return Story(rp.Poisson, draw.box(1, 0.3), end, truth, keywords, start, (bath, bath), 0.1)


def front(draw):
    """Fronts of Fisher's, Nagumo's and Burgers' equations, at any angle."""
    angle, steep = draw.between(0, 6.3) * draw.chance(0.7), draw.between(5, 25)
    along, unit = f"({np.cos(angle)}*(X - 1) + {np.sin(angle)}*(Y - 0.5) + 0.5)", draw.unit
    reaction, keywords, level = unit * (steep / draw.scale) ** 2, {}, None
    if (which := draw.rng.integers(3)) == 0:
        speed, keywords["source"] = 5 * steep / 6**0.5, f"{reaction}*u*(1 - u)"
        exact = f"1/(1 + exp({steep / 6**0.5}*({along} - {speed}*T)))^2"
    elif which == 1:
        threshold = draw.between(0.05, 0.35)
        speed, keywords["source"] = (1 - 2 * threshold) * steep / 2**0.5, f"{reaction}*u*(1 - u)*(u - {threshold})"
        exact = f"1/(1 + exp({steep / 2**0.5}*({along} - {speed}*T)))"
    else:
        speed, exact = steep / 2, f"1/(1 + exp({steep / 2}*({along} - {steep / 2}*T)))"
        keywords["velocity"] = [f"{steep * unit / draw.scale * each}*u" for each in (np.cos(angle), np.sin(angle))]
    keywords |= {"diffusion": unit, "capacity": draw.capacity()}
    end = draw.between(0.4, 1.2) / speed
    return _known(
        draw, rp.ConvectionDiffusion, draw.box(2, 1), end, exact, keywords, level=level, width=2 / steep, digits=(2, 6)
    )


def hill(draw):
    """A hill is carried by a flow that turns, or is made by a narrow source that moves."""
    (domain, _), diffusion, spread = draw.polygon(), draw.power(-4, -2), draw.between(0.08, 0.25) ** 2
    radius, turn = draw.between(0.1, 0.4), draw.between(1, 4)
    squares = f"((X - {radius}*cos({turn}*T))^2 + (Y - {radius}*sin({turn}*T))^2)"
    keywords, speed = {"diffusion": diffusion * draw.unit, "capacity": draw.capacity()}, turn * draw.unit / draw.scale
    if draw.chance(0.3):
        spread /= 4
        exact, keywords = (
            f"(1 - exp(-3*T))*exp(-{squares}/{spread})",
            keywords | {"source": "exact", "diffusion": draw.unit / 10},
        )
    else:
        exact = f"{spread}/({spread} + {4 * diffusion}*T)*exp(-{squares}/({spread} + {4 * diffusion}*T))"
        turning = [f"{-speed * radius}*sin({turn}*T)", f"{speed * radius}*cos({turn}*T)"]
        keywords["velocity"] = turning if draw.chance(0.4) else [f"{-speed}*Y", f"{speed}*X"]
    end = draw.between(0.5, 2) / turn
    return _known(
        draw, rp.ConvectionDiffusion, domain, end, exact, keywords, level="walls", width=spread**0.5, digits=(2, 4)
    )


def notch(draw):
    """A mode of Bessel's at a re-entrant corner decays or swings."""
    opening, wave = draw.between(1.15, 1.9) * np.pi, draw.between(1.5, 4)
    order, ring = np.pi / opening, draw.ring(count := int(draw.rng.integers(5, 8)), 0.7, opening)
    is_wave, square = draw.chance(0.5), f"{wave**2 / 4}*(X^2 + Y^2)"
    series = " + ".join(f"({(-1) ** k / gamma(k + 1) / gamma(k + order + 1)})*({square})^{k}" for k in range(1, 17))
    course = f"(cos({wave}*T) + 0.7*sin({wave}*T))" if is_wave else f"exp(-{wave**2}*T)"
    exact = f"({square})^{order / 2}*({1 / gamma(order + 1)} + {series})*cos({order}*atan2(Y, X))*{course}"
    boundary = [rp.Dirichlet(0, tag=[1, count + 1]), rp.Dirichlet("exact")]
    keywords = {"diffusion": draw.unit, "capacity": draw.capacity(1 + is_wave), "boundary": boundary}
    domain, end = rp.Domain.polygon(draw.placed(np.r_[[[0, 0]], ring])), draw.between(1, 8) / wave ** (2 - is_wave)
    story = _known(
        draw,
        rp.Wave if is_wave else rp.Poisson,
        domain,
        end,
        exact,
        keywords,
        level="walls",
        digits=(2, 4 if is_wave else 7),
    )

    def truth(x, time):
        shape = jv(order, wave * np.hypot(*x.T)) * np.cos(order * np.arctan2(x[:, 1], x[:, 0]))
        return shape * eval(course, FUNCTIONS | {"T": time})

    story.truth, story.width = truth, lambda _: lambda x: np.hypot(*x.T) + 1e-3
    return story


def waves(draw):
    """Plane waves and a packet cross a polygon, or a solid of which both speeds show."""
    (domain, _), angles = draw.polygon(), draw.rng.uniform(0, 6.3, 2)
    first, second = (draw.linear([np.cos(angle), np.sin(angle)]) for angle in angles)
    k, m = draw.rng.uniform(2, 12, 2)
    boundary = [rp.Dirichlet("exact")] if draw.chance(0.5) else [rp.Neumann("exact", tag=[1, 2]), rp.Dirichlet("exact")]
    if draw.chance(0.5):
        exact = f"{draw.between(0.1, 1)}*sin({k}*({first} - T)) + exp(-({m / 2}*({second} - T + 0.5))^2)"
        kind, keywords = rp.Wave, {"diffusion": draw.unit, "capacity": draw.capacity(2)}
    else:
        ratio = draw.between(0, 0.45)
        fast, slow = (
            f"sin({k / 2}*({first} - {(2 * (1 - ratio) / (1 - 2 * ratio)) ** 0.5}*T))",
            f"cos({m / 2}*({second} - T))",
        )
        exact = [
            f"{np.cos(angles[0])}*{fast} - {np.sin(angles[1])}*{slow}",
            f"{np.sin(angles[0])}*{fast} + {np.cos(angles[1])}*{slow}",
        ]
        moduli = {"young": 2 * (1 + ratio) * draw.unit, "poisson": ratio, "plane": "strain"}
        kind, keywords = rp.Elasticity, moduli | {"density": draw.capacity(2)}
    return _known(
        draw,
        kind,
        domain,
        draw.between(0.5, 3),
        exact,
        keywords | {"boundary": boundary},
        level="walls",
        width=0.15,
        digits=(2, 6),
    )


def string(draw):
    """Kinks that travel, by d'Alembert: a plucked strip, or a bar whose end is loaded at once or smoothly."""
    top, end = draw.between(0.2, 0.8), draw.between(0.5, 4)
    if draw.chance(0.4):

        def odd(x):
            return np.interp(x % 2, [0, top, 2 - top, 2], [0, 1, -1, 0])

        keywords = {
            "diffusion": draw.unit,
            "capacity": draw.capacity(2),
            "boundary": [rp.Dirichlet(0, tag=["xmin", "xmax"])],
        }
        start = {"initial": f"min(X/{top}, (1 - X)/{1 - top})"}
        return Story(
            rp.Wave,
            draw.box(1, 0.2),
            end,
            lambda x, t: (odd(x[:, 0] - t) + odd(x[:, 0] + t)) / 2,
            keywords,
            start,
            width=0.02,
            digits=(2, 3),
            is_smooth=False,
        )
    rise = draw.between(0.1, 0.5) * draw.chance(0.6)

    def pushed(s):
        s = np.maximum(s, 0)
        return s - rise * np.pi**0.5 / 2 * erf(s / rise) if rise else s

    def truth(x, time):
        terms = [
            (-1) ** n * (pushed(time - 2 * n - 1 + x[:, 0]) - pushed(time - 2 * n - 1 - x[:, 0])) for n in range(4)
        ]
        return np.c_[sum(terms), 0 * x[:, 0]]

    load = f"{-draw.unit / draw.scale}" + f"*(1 - exp(-(T/{rise})^2))" * bool(rise)
    keywords = {"young": draw.unit, "poisson": 0, "plane": "stress", "density": draw.capacity(2)}
    keywords["boundary"] = [rp.Dirichlet([0, 0], tag="xmin"), rp.Pressure(load, tag="xmax")]
    return Story(
        rp.Elasticity,
        draw.box(1, 0.2),
        end,
        truth,
        keywords,
        {},
        width=0.02,
        digits=(2, 3 + bool(rise)),
        is_smooth=bool(rise),
    )


def flow(draw):
    """Taylor and Green's vortices decay in a stream that surges, and in Navier and Stokes' equations drift with it."""
    (domain, _), is_inertial, viscosity = draw.polygon(), draw.chance(0.6), draw.power(-2, -0.5)
    k, rate, surge, phase = draw.between(1, 3), draw.between(1, 6), draw.between(0, 1), draw.between(0, 3)
    x = f"({k}*(X - {is_inertial * surge / rate}*sin({rate}*T)) + {phase})"
    fading, stream = f"exp(-{2 * viscosity * k**2}*T)", f"{surge}*cos({rate}*T)"
    exact = [f"sin({x})*cos({k}*Y)*{fading} + {stream}", f"-cos({x})*sin({k}*Y)*{fading}"]
    pressure = f"{is_inertial / 4}*(cos(2*{x}) + cos({2 * k}*Y))*{fading}^2 + {surge * rate}*sin({rate}*T)*X"
    draw.duration = draw.scale  # so that the speeds are of order one
    draw.define["T"] = f"t/{draw.duration}"
    keywords = {"viscosity": viscosity * draw.unit * draw.scale, "density": draw.unit}
    kind, end = rp.NavierStokes if is_inertial else rp.Stokes, draw.between(0.3, 1.5)
    return _known(
        draw,
        kind,
        domain,
        end,
        exact,
        keywords,
        level="walls" if not is_inertial else None,
        digits=(2, 5),
        pressure=draw.formula(f"{draw.unit}*({pressure})"),
    )


FAMILIES = [varying, quench, pulse, front, hill, notch, waves, string, kirchhoff, flow]
