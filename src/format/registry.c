#include "format/registry.h"
#include "format/grib/grib.h"

#include "base/words.h"
#include "format/hdf5/hdf5.h"
#include "format/icechunk/icechunk.h"
#include "format/netcdf3.h"
#include "format/references/references.h"
#include "format/slab/index_file.h"
#include "format/zarr/zarr.h"

#include <stdio.h>
#include <strings.h>

const slab_format_ops slab_formats[] = {
    {.name = "netcdf3",
     .extensions = ".nc .nc3 .cdf",
     .detect = slab_netcdf3_detect,
     .open = slab_netcdf3_open},
    {.name = "netcdf4",
     .extensions = ".nc .nc4 .h5 .hdf5 .he5",
     .detect = slab_hdf5_detect,
     .open = slab_hdf5_open},
    {.name = "index", .detect = slab_index_file_detect, .open = slab_index_file_open},
    {.name = "kerchunk", .detect = slab_references_detect, .open = slab_references_open_file},
    {.name = "grib",
     .extensions = ".grib .grib1 .grib2 .grb .grb1 .grb2",
     .detect = slab_grib_detect,
     .open = slab_grib_open,
     .assemble = slab_grib_assemble},
    /* After a user block, which may hold anything. */
    {.name = "netcdf4", .open = slab_hdf5_open},
    {.name = "zarr",
     .extensions = ".zarr",
     .markers = "zarr.json .zgroup .zarray .zmetadata",
     .open = slab_zarr_open},
    {.name = "icechunk",
     .extensions = ".icechunk",
     .markers = "transactions",
     .open = slab_icechunk_open},
    {0},
};

/* `words` are parted by spaces, and may be NULL. */
const slab_format_ops *slab_format_named(const char *name)
{
    for (const slab_format_ops *format = slab_formats; format->name; format++)
        if (strcmp(format->name, name) == 0) return format;
    return NULL;
}
const char *slab_format_extension(const char *name)
{
    const char *dot = strrchr(name, '.'), *end = strchr(name, 0);
    if (dot && slab_has_extension(dot, ".gz .zip")) {
        end = dot;
        dot = memrchr(name, '.', (size_t)(end - name));
    }
    char own[16];
    if (!dot || snprintf(own, sizeof own, "%.*s", (int)(end - dot), dot) >= (int)sizeof own)
        return NULL;
    for (const slab_format_ops *format = slab_formats; format->name; format++)
        if (slab_has_extension(own, format->extensions)) return dot;
    return NULL;
}

bool slab_format_is_marker(const char *name)
{
    for (const slab_format_ops *format = slab_formats; format->name; format++)
        if (slab_word_among(name, format->markers)) return true;
    return false;
}

bool slab_format_is_data(const uint8_t *head, size_t size)
{
    for (const slab_format_ops *format = slab_formats; format->name; format++)
        if (format->extensions && format->detect && format->detect(head, size)) return true;
    return false;
}
