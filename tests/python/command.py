"""Running the hyperslab executable that the package ships."""

import subprocess
import sys
from pathlib import Path

import hyperslab

EXECUTABLE = Path(hyperslab.__file__).with_name("hyperslab")
LAUNCHER = """
import os, sys
_, code, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(code, usage.ru_maxrss)
"""


def run(*args, code=0, limits=(), text=True, **options):
    """Checks the exit code. `limits` are options of prlimit."""
    command = ["prlimit", *limits, EXECUTABLE, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=text, check=False, **options)
    assert done.returncode == code, done.stderr
    return done


def peak_resident(*args):
    """The bytes that a successful run had resident. A child's count starts from its parent's, so a
    small process stands between."""
    command = [sys.executable, "-S", "-c", LAUNCHER, EXECUTABLE, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    code, kilobytes = map(int, done.stdout.split()[-2:])
    assert code == 0, done.stderr
    return 1024 * kilobytes
