#!/bin/bash
# Proves both ways of installing, in clean environments outside the checkout:
#   check-wheel.sh WHEEL PYTHON...
# The install from git takes the last commit, and compiles it once for each interpreter.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(realpath "$1")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
cd "$work"

# Libraries that the wheel takes from outside itself, other than those that manylinux promises.
foreign_libraries() {
    find env -path '*/hyperslab/*' \( -name '*.so' -o -name hyperslab \) -type f -exec ldd {} + |
        grep '=>' | grep -vE 'hyperslab\.libs|\blib(c|m|z|expat|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so'
}

for python in "$@"; do
    for source in "$wheel" "git+file://$root"; do
        rm -rf env
        "$python" -m venv env
        env/bin/pip install --quiet --no-compile "$source"
        env/bin/python "$root/tests/installed/main_job.py"
        if [ "$source" = "$wheel" ] && foreign_libraries; then
            echo "FAILED: the wheel is not self-contained"
            exit 1
        fi
        echo "passed: $(env/bin/python --version), $source"
    done
done
