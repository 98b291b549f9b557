/* NetCDF-3 headers. Whatever opens must lie inside the file. */
#include "formats.h"
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slab_manifest *manifest;
    slab_error err;
    if (parse_netcdf3(data, size, size % 2 ? size : 4, &manifest, &err) != SLAB_OK) return 0;
    for (size_t i = 0; i < manifest->var_count; i++) {
        const slab_part *part = manifest->vars[i].parts;
        uint64_t cells =
            part->layout->rank ? slab_layout_cells(part->layout, 0, part->extent[0]) : 1;
        if (cells && part->map.offset + (cells - 1) * part->map.stride + part->map.length > size)
            abort();
    }
    slab_manifest_release(manifest);
    return 0;
}
