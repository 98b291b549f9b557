/* Zip directories and members, and gzip files. */
#include "fuzz.h"
#include "store/archive/expand.h"
#include "store/archive/zip.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t memory[4096];
    slab_object *file;
    slab_error err;
    if (slab_object_from_memory("/a", data, size, &file, &err) != SLAB_OK) abort();
    slab_expansion work = {file, 0, size, .method = SLAB_EXPAND_GZIP};
    slab_zip zip = {0};
    if (slab_expand("/a", &work, &err) != SLAB_OK && slab_zip_read(file, &zip, &err) == SLAB_OK) {
        for (slab_zip_member *m = zip.members; m < zip.members + zip.count; m++) {
            if (slab_zip_seek(&zip, "", m->name) != m) abort();
            work = (slab_expansion){file,
                                    0,
                                    m->stored_size,
                                    m->method ? SLAB_EXPAND_DEFLATED : SLAB_EXPAND_STORED,
                                    m->crc,
                                    m->size,
                                    .memory = m->size <= sizeof memory ? memory : NULL};
            if (slab_zip_locate(file, m, &work.offset, &err) != SLAB_OK ||
                slab_expand("/a", &work, &err) != SLAB_OK)
                break;
        }
    }
    slab_arena_release(&zip.arena);
    slab_object_close(file);
    return 0;
}
