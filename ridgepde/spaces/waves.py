"""Ridges that oscillate: plane waves sin(ω·x − b), each of which solves the Helmholtz equation.

A patch of n wavelengths across needs a number of them that grows as n, where polynomials need n². See Monk and Wang,
A least-squares method for the Helmholtz equation, Comput. Methods Appl. Mech. Eng. 175 (1999).
"""

from __future__ import annotations

from math import ceil

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.patches.simplicial.patch import Frame
from ridgepde.spaces.local import LocalSpace

SINE = "sine"
# The digits that each step in resolution adds, as it does with the dictionaries.
DIGITS_PER_RESOLUTION = 1.4
# J_l(r) falls below 10^−D at about l = r + EXCESS D^(2/3) r^(1/3).
EXCESS = 1.6


class WaveSpace(LocalSpace):
    """Its ridges are in pairs, a sine and then the cosine of the same argument."""

    def profiles(self, local: Floats, order: int) -> list[Floats]:
        phases = self.weights[::2] @ local.T
        value = np.empty((len(self.biases), len(local)))
        np.sin(phases, out=value[::2])
        np.cos(phases, out=value[1::2])
        if order == 0:
            return [value]
        first = np.empty_like(value)
        first[::2], first[1::2] = value[1::2], -value[::2]
        return [value, first] if order == 1 else [value, first, -value]


def direction_count(phase: float, resolution: float) -> int:
    """For a patch over whose radius a wave's phase changes by so much. It is the highest Bessel order followed."""
    return ceil(phase + EXCESS * (DIGITS_PER_RESOLUTION * resolution) ** (2 / 3) * phase ** (1 / 3))


def wave_space(frame: Frame, wave_matrix: Floats, count: int) -> WaveSpace:
    """With the wave vectors e @ wave_matrix, for `count` unit vectors e spread evenly over half a turn."""
    angles = np.pi * (np.arange(count) + 0.25) / count
    weights = np.column_stack([np.cos(angles), np.sin(angles)]) @ wave_matrix @ frame.inverse
    return WaveSpace(frame, SINE, weights.repeat(2, axis=0), np.tile([0, np.pi / 2], count), True)
