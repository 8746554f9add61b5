"""The control for waves: patches that are cut to the wavelength beforehand, and keep their own functions."""

import numpy as np

from ridgepde.adaptivity.least_squares.initial_partition import cut_normals
from ridgepde.spaces.wave_vectors import wave_matrices
from sharp.planning import Planner

# A wave's phase changes by at most this over a patch's radius. Of 6, 9 and 12, this was the quickest.
MOST_PHASE = 9.0


class GridPlanner(Planner):
    def __init__(self, task, patches, corners):
        super().__init__(task, patches, corners)
        self.wavenumber = wave_matrices(task.subdomains)[0][0, 0]

    def cut(self, patch):
        if self.wavenumber * max(patch.frame.radii) <= MOST_PHASE:
            return None
        normals = cut_normals(patch)
        return patch.frame.centre, normals[np.ptp(patch.outline @ normals.T, axis=0).round(9).argmax()]
