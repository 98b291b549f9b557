#!/bin/bash
# Installs the Debian or Ubuntu packages that are missing: install-packages.sh build|test
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: install what docs/install.md lists yourself." >&2
    exit 0
fi

mapfile -t wanted < <(sed -n 's/^slab_require(.* \(.*\))$/\1/p' cmake/dependencies.cmake)
wanted+=(build-essential ca-certificates cmake ninja-build python3-dev python3-venv)
if [ "$1" = test ]; then
    wanted+=(cdo gfortran netcdf-bin zsh clang libblosc-dev libclang-rt-dev libcmocka-dev memcached openssl pkg-config)
    command -v npm >/dev/null || wanted+=(nodejs npm)
    [ -x /usr/sbin/nginx ] || wanted+=(nginx-light)
    [ "$(uname -m)" = aarch64 ] || wanted+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
fi

missing=()
for package in "${wanted[@]}"; do
    status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
    [[ $status = installed* ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
echo "Installing ${missing[*]}"
# One unreachable source should not stop an install that does not need it.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
