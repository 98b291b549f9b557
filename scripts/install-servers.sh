#!/bin/sh
# Installs the servers that the tests start, under build/servers or $HYPERSLAB_TEST_SERVERS.
# Those that are there already are left alone. Needs npm, and python3 with venv; nginx comes from
# the system. MinIO is installed where micromamba exists, and always in CI.
set -eu
dir=${HYPERSLAB_TEST_SERVERS:-$(cd "$(dirname "$0")/.." && pwd)/build/servers}
mkdir -p "$dir"

if [ ! -e "$dir/azurite/installed" ]; then
    npm install --prefix "$dir/azurite" --no-audit --no-fund --ignore-scripts --loglevel=error \
        azurite@3.35.0
    touch "$dir/azurite/installed"
fi

# These get an environment of their own, so their pins do not meet those of s3fs.
if [ ! -e "$dir/python/installed" ]; then
    python3 -m venv "$dir/python"
    "$dir/python/bin/pip" install --quiet --no-compile \
        'moto[s3]==5.2.5' flask flask-cors gcp-storage-emulator==2026.7.19
    touch "$dir/python/installed"
fi

if [ ! -e "$dir/minio/bin/minio" ] && { [ -n "${CI:-}" ] || command -v micromamba >/dev/null; }; then
    micromamba create --yes --quiet --prefix "$dir/minio" --override-channels -c conda-forge \
        minio-server
fi
