/* GRIB messages, and HDF5 files with their filters, from opening to values. */
#include "fuzz.h"
#include "read_all.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Other formats could name other files. */
    if (size < 4 || (memcmp(data, "GRIB", 4) != 0 && memcmp(data, "\x89HDF", 4) != 0)) return 0;
    slab_store *store;
    slab_error err;
    if (slab_store_from_memory(data, size, NULL, NULL, &store, &err) != SLAB_OK) abort();
    read_all(store);
    slab_store_close(store);
    return 0;
}
