"""What speed.py and scaling.py share: their command line, measuring in a fresh process, and output."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from ridgepde.files import replacing

ROOT = Path(__file__).resolve().parents[1]
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def arguments(description, kind, choices):
    """The options, with the `chosen` among `choices`; none named means all."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("chosen", nargs="*", metavar=kind, help=f"any of {', '.join(choices)}; by default, all")
    parser.add_argument("--quick", action="store_true", help="a small version, for the tests")
    parser.add_argument("--out", type=Path, default=ROOT / "results" / "benchmarks", help="folder for the JSON")
    options = parser.parse_args()
    if unknown := set(options.chosen) - set(choices):
        parser.error(f"no {kind} {', '.join(sorted(unknown))}; choose from {', '.join(choices)}")
    options.chosen = options.chosen or list(choices)
    return options


def isolated(function, *values, ranks=1, threads=1, limit=None):
    """function(*values) in a new process, or None if that takes over `limit` seconds. Values pass as JSON."""
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    environment = os.environ | dict.fromkeys(THREAD_LIMITS, str(threads))
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        call = json.dumps([Path(function.__code__.co_filename).stem, function.__name__, values, str(answer)])
        command = [*launcher, sys.executable, __file__, call]
        try:
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return None
        return json.loads(answer.read_text())


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def print_table(title, header, rows):
    """In Markdown, as the docs show it."""
    print(f"{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def save_results(results, path):
    with replacing(path) as draft:
        draft.write_text(json.dumps(results))


def _answer(module, name, values, path):
    result = getattr(import_module(module), name)(*values)
    if import_module("ridgepde.parallel.communicator").world().rank == 0:
        save_results(result, Path(path))


if __name__ == "__main__":
    _answer(*json.loads(sys.argv[1]))
