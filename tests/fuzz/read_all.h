/* Opening a source through the public interface, and reading those of its arrays that are small. */
#ifndef TESTS_FUZZ_READ_ALL_H
#define TESTS_FUZZ_READ_ALL_H

#include <hyperslab.h>

#include <stdlib.h>

static inline void read_all(const slab_store *store)
{
    static uint64_t values[1 << 15];
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    options.memory = 64 << 20;
    options.threads = 1;
    slab_context *context;
    slab_dataset *dataset;
    slab_error err;
    const char *url = slab_store_url(store);
    if (slab_context_new(&options, &context, &err) != SLAB_OK) abort();
    if (slab_open(context, &url, 1, NULL, &dataset, &err) == SLAB_OK) {
        slab_request request = SLAB_REQUEST_INIT;
        request.out = values;
        request.out_size = sizeof values;
        for (size_t i = 0; i < 32 && (request.array = slab_dataset_array(dataset, i)); i++) {
            slab_kind kind = slab_array_describe(request.array)->dtype.kind;
            if (kind == SLAB_KIND_STRING || kind == SLAB_KIND_BLOB) continue;
            if (slab_read(&request, 1, &err) != SLAB_OK && !*err.message) abort();
        }
        slab_dataset_close(dataset);
    }
    slab_context_close(context);
}

#endif
