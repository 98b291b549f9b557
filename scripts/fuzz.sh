#!/bin/bash
# Runs fuzz targets from their stored inputs: fuzz.sh BUILD LIBFUZZER_OPTION [NAME...]
# New inputs stay in BUILD/corpus, and one that crashes is written to BUILD.
set -euo pipefail
cd "$(dirname "$0")/.."
export build=$1 limit=$2
shift 2
[ $# -gt 0 ] || set -- $(basename -a -s .c tests/fuzz/fuzz_*.c | sed 's/^fuzz_//')

fuzz() {
    local folders=("$build/corpus/$1") log=$build/$1.log
    mkdir -p "${folders[0]}"
    [ ! -d "tests/fuzz/inputs/$1" ] || folders+=("tests/fuzz/inputs/$1")
    if "$build/tests/fuzz_$1" -seed=1 -timeout=25 -artifact_prefix="$build/$1-" "$limit" \
        "${folders[@]}" >"$log" 2>&1; then
        echo "fuzz_$1: $(tail -n 1 "$log")"
    else
        tail -n 60 "$log"
        return 1
    fi
}
export -f fuzz

printf '%s\n' "$@" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$0"'
echo "fuzz: $# targets passed"
