"""Loops compile once, and say so."""

import os
import subprocess
import sys

from numba.core.dispatcher import Dispatcher

import ridgepde as rp
from ridgepde.compiled import NOTICE


def test_only_the_first_process_compiles_and_says_so(tmp_path):
    command = [sys.executable, "-c", "import ridgepde.solution.sampling.owners"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.run(command, env=environment, capture_output=True, text=True, check=True) for _ in "12")
    assert (first.stdout, first.stderr, second.stderr) == ("", NOTICE + "\n", "")


def test_no_kind_of_problem_needs_a_loop_of_its_own():
    square, cube, held = rp.Domain.box([0, 0], [1, 1]), rp.Domain.box([0, 0, 0], [1, 1, 1]), [rp.Dirichlet(0)]
    for problem in [
        rp.Elasticity(cube, young=1, poisson=0.3, source=[0, 0, 1], boundary=held),
        rp.ConvectionDiffusion(square, velocity=["y", 1], source=1, boundary=held),
        rp.Helmholtz(square, wavenumber=2 + 1j, source=1, boundary=held),
    ]:
        problem.solve(formulation="variational", space={"resolution": 1, "patches": 4})
    modules = [module for name, module in sys.modules.items() if name.startswith("ridgepde.")]
    loops = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    counts = {each: len(each.signatures) for each in loops if not each.targetoptions.get("no_cpython_wrapper")}
    assert len(counts) > 30 and set(counts.values()) == {1}, counts
