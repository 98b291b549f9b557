#!/bin/bash
# Installs a build in a temporary folder and uses it as a C programmer would: check-install.sh BUILD
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/prefix" >/dev/null
cd "$work"
PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name hyperslab.pc)")
export PKG_CONFIG_PATH
lib=$(pkg-config --variable=libdir hyperslab)
strict=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Werror)

passed=0
check() {
    if ! "${@:2}"; then
        echo "FAILED: $1"
        exit 1
    fi
    passed=$((passed + 1))
}

has_soname() {
    [[ $(objdump -p "$lib/libhyperslab.so") =~ SONAME\ +libhyperslab\.so\.0 ]]
}

exports_are_declared() {
    cat prefix/include/*.h | sed '/^#/d' | tr '\n' ' ' | grep -oP 'SLAB_API[^(;]*\b\K\w+(?=\()' |
        sort >declared
    nm --dynamic --defined-only --just-symbols "$lib/libhyperslab.so" | sort >exported
    [ -s declared ] && diff declared exported
}

# Compiles a header alone, with a use of each of its initialisers.
compiles() {
    {
        echo "#include <$(basename "$1")>"
        sed -n 's/^#define \(SLAB_\w*\)_INIT\b.*/\L\1 an_\1\E = \1_INIT;/p' "$1" | uniq
    } | "${@:2}" "${strict[@]}" -Iprefix/include -fsyntax-only -
}

reads() {
    [ "$(LD_LIBRARY_PATH=$lib "$1" "" array.zarr)" = ": the mean of 3 values is 5" ]
}

fortran_reads() {
    ncgen -o dated.nc <<<'netcdf dated { dimensions: time = 1; x = 3; variables: int time(time);
        time:units = "days since 2001-02-01"; time:calendar = "360_day"; short tas(time, x);
        tas:units = "K"; tas:scale_factor = 0.5; tas:_FillValue = -1s; data: time = 29; tas = 2, 5, -1; }'
    [ "$(LD_LIBRARY_PATH=$lib ./fortran dated.nc tas | xargs)" = "units: K first date: 2001-02-30 mean: 1.75" ]
}
names_missing_packages() {
    local output
    output=$(cmake -S "$root" -B bare -DCMAKE_FIND_ROOT_PATH="$work/nothing" \
        -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY 2>&1) && return 1
    [[ $output = *"apt-get install "*liblz4-dev* ]]
}

mkdir array.zarr
echo '{"zarr_format": 2, "shape": [2, 3], "chunks": [2, 3], "dtype": "|u1", "order": "C",
       "compressor": null, "filters": null, "fill_value": null}' >array.zarr/.zarray
printf '\1\2\3\4\5\6' >array.zarr/0.0

check "the soname" has_soname
check "exported symbols equal declared ones" exports_are_declared
for header in prefix/include/*.h; do
    check "$header as C" compiles "$header" cc -x c -std=c11 -Wstrict-prototypes
    check "$header as C++" compiles "$header" c++ -x c++ -std=c++11
done

read -ra flags < <(pkg-config --cflags --libs hyperslab)
cc -std=c11 "${strict[@]}" "$root/examples/read.c" "${flags[@]}" -o shared
check "the example through pkg-config" reads ./shared
gfortran -std=f2018 -Wall -Werror "$root/examples/read.f90" "${flags[@]}" -o fortran
check "the Fortran example" fortran_reads
read -ra flags < <(pkg-config --static --cflags --libs hyperslab)
cc "$root/examples/read.c" "${flags[@]/%-lhyperslab/-l:libhyperslab.a}" -o static
check "the static example through pkg-config" reads ./static

cmake -S "$root/examples" -B example -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build example >/dev/null
check "the example through CMake" reads example/read
check "the static example through CMake" reads example/read_static
check "the command" prefix/bin/hyperslab verify array.zarr
check "the manual page" grep -q resample prefix/share/man/man1/hyperslab.1
check "a missing library is named" names_missing_packages

echo "install: $passed checks passed"
