/* Drives the HDF5 parser over bytes in memory, without the reader. */
#ifndef TESTS_HDF5_FILE_H
#define TESTS_HDF5_FILE_H

#include "manifest/manifest.h"

typedef struct hdf5_tally {
    size_t variables;
    size_t chunks;
    size_t string_bytes;
} hdf5_tally;

/* Opens the file with its first `head_size` bytes at hand, loads every chunk table and resolves the
 * strings of every unfiltered chunk. Stops at the first failure. */
slab_status hdf5_parse_all(const uint8_t *data, size_t size, size_t head_size, hdf5_tally *tally,
                           slab_error *err);

#endif
