import csv
import json
import math
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

import ridgepde as rp
from ridgepde.studies.worker import Job, Worker

MESHES = Path(__file__).parents[2] / "meshes"
FIN = """
domain: {box: [[0, 0], [1, 1]]}
define: {k: 1}
exact: cosh(k*x)/cosh(k)
equation: {kind: convection-diffusion, diffusion: 1/k, reaction: k}
boundary: [{tag: xmax, dirichlet: 1}]
report:
  heat in $: {flux: xmax}
"""


@pytest.fixture
def fin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fin.yaml").write_text(FIN)
    return "fin.yaml"


def test_a_plain_script_sweeps_in_parallel_and_one_failure_loses_nothing_else(fin):
    Path("script.py").write_text(
        "import ridgepde as rp\nprint('started')\nrp.study('fin.yaml', {'define.k': [2, -1, 0.5, '=1']}, jobs=2)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr
    result = json.loads(Path("results/fin/study.json").read_text())
    first, negative, third, formula = result["runs"]
    assert [run["report"]["heat in $"] for run in (first, third)] == pytest.approx(np.tanh([2, 0.5]), rel=1e-4)
    assert (first["settings"], first["converged"], negative["converged"]) == ({"define.k": 2}, True, False)
    assert "diffusion" in negative["error"]
    assert "define" in formula["error"]
    assert result["rates"] == []
    rows = list(csv.DictReader(Path("results/fin/study.csv").read_text("utf-8-sig").splitlines()))
    assert [row["define.k"] for row in rows] == ["2", "-1", "0.5", "'=1"]
    assert float(rows[0]["report.heat in $"]) == first["report"]["heat in $"]
    assert matplotlib.image.imread("results/fin/study.png")[..., :3].std() > 0.05


def test_every_combination_is_solved_and_each_series_gets_its_rate(fin):
    vary = {"space.activation": ["gaussian", "tanh-difference"], "space.resolution": np.arange(2, 5)}
    result = rp.study(fin, vary, {"space.patches": 1, "define.K": 2}, jobs=1)
    assert any("define.K=2 has no effect" in warning for warning in result["runs"][0]["warnings"])
    assert [tuple(run["settings"].values()) for run in result["runs"]][2:4] == [("gaussian", 4), ("tanh-difference", 2)]
    assert [rate["settings"]["space.activation"] for rate in result["rates"]] == vary["space.activation"]
    first, _, last = result["runs"][:3]
    chord = math.log(first["errors"]["l2"] / last["errors"]["l2"]) / math.log(last["unknowns"] / first["unknowns"])
    assert result["rates"][0]["rate"] == pytest.approx(chord, rel=0.15)
    assert chord > 2


def test_an_interrupted_study_resumes_unless_its_file_or_mesh_changed(tmp_path):
    path, mesh = tmp_path / "problem.yaml", tmp_path / "part.msh"
    shutil.copy(MESHES / "lshape.msh", mesh)
    path.write_text("domain: {mesh: part.msh}\nequation: {kind: poisson}\nboundary: [{dirichlet: x}]\n")

    def resumed(values, **keywords):
        result = rp.study(path, {"solve.tolerance": values}, out=tmp_path, plot=False, jobs=1, **keywords)
        return [run["resumed"] for run in result["runs"]]

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        resumed([1e-2, 1e-3], progress=interrupt)
    assert not (tmp_path / "study.json").exists()
    assert resumed([1e-2, 1e-4]) == [True, False]
    path.write_text(path.read_text().replace("dirichlet: x", "dirichlet: y"))
    assert resumed([1e-2]) == [False]
    shutil.copy(MESHES / "wall.msh", mesh)
    assert resumed([1e-2]) == [False]


def test_a_process_that_dies_costs_one_run(fin):
    worker, job = Worker(threads=1), Job(Path(fin), {"solve.tolerance": 1e-2}, Path("journal"))
    try:
        assert worker.run(job)["converged"]
        worker._child.kill()
        assert "ended with status" in str(worker.run(job))
        assert worker.run(job)["resumed"]
    finally:
        worker.close()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_worker_of_a_killed_study_drops_its_run_and_says_nothing(tmp_path, ending):
    words = [MESHES.parent / "problems/fichera.yaml", "--vary", "solve.tolerance=1e-1,1e-5", "--jobs", "1"]
    line = [sys.executable, "-m", "ridgepde", "study", *words, "--out", tmp_path]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as study:
        while study.poll() is None and not any(tmp_path.glob(".study-runs/[!.]*.json")):
            time.sleep(0.02)
        time.sleep(0.3)  # into the second run, which is long
        study.send_signal(ending)
        said = study.stderr.read()  # the worker shares this pipe, so it has ended too
    assert study.returncode == -ending
    assert "Traceback" not in said and "Error" not in said
    assert len(list(tmp_path.glob(".study-runs/*"))) == 1


@pytest.mark.parametrize(
    ("vary", "keywords", "quoted"),
    [
        ({}, {}, "keys to vary"),
        ({"define.k": []}, {}, "list of one or more"),
        ({"define.k": "12"}, {}, "list of one or more"),
        ({"define.k": range(10**12)}, {}, "limited to 10,000"),
        ({"space.seed": [1], "Space.seed": [2]}, {}, "same key"),
        ({"space.resolutoin": [2, 3]}, {}, "resolution"),
        ({"define.k": [1]}, {"jobs": 0}, "jobs"),
        ({"define.k": [1]}, {"out": "fin.yaml/out"}, "cannot write"),
    ],
)
def test_a_study_that_cannot_start_is_bad_input_and_writes_nothing(fin, vary, keywords, quoted):
    with pytest.raises(rp.InputError, match=quoted):
        rp.study(fin, vary, **keywords)
    assert not Path("results").exists()
