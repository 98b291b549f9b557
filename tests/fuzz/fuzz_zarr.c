/* Zarr metadata of both versions, alone or consolidated. */
#include "formats.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slab_manifest *manifest;
    slab_error err;
    if (parse_zarr(data, size, &manifest, &err) == SLAB_OK) slab_manifest_release(manifest);
    return 0;
}
