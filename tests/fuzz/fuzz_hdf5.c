/* The HDF5 parser: opening, chunk tables and strings. */
#include "fuzz.h"
#include "hdf5_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A short head sends reads through the windows, and into copies of their exact size. */
    size_t head_size = size % 2 ? size : 8;
    hdf5_tally tally;
    slab_error err;
    (void)hdf5_parse_all(data, size, head_size, &tally, &err);
    return 0;
}
