/* An Icechunk repository: the input is its "repo", a snapshot and a manifest, end to end. No
 * prefix is allowed, so no virtual chunk is followed. */
#include "fuzz.h"
#include "read_all.h"

#include <string.h>

typedef struct file {
    const uint8_t *data;
    size_t size;
} file;

static slab_status open_file(void *arg, const char *key, slab_store_object *out, slab_error *err)
{
    (void)err;
    static const char *const names[] = {"repo", "snapshots/", "manifests/"};
    for (int i = 0; i < 3; i++) {
        if (strncmp(key, names[i], strlen(names[i])) != 0) continue;
        out->handle = (file *)arg + i;
        out->size = ((file *)arg)[i].size;
        return SLAB_OK;
    }
    return SLAB_ERR_NOT_FOUND;
}

static slab_status read_file(void *arg, void *handle, uint64_t offset, size_t size, void *out,
                             slab_error *err)
{
    (void)arg;
    (void)err;
    if (size) memcpy(out, ((file *)handle)->data + offset, size);
    return SLAB_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file files[3];
    for (int i = 0; i < 3; i++) {
        const uint8_t *next = size ? memmem(data + 1, size - 1, "ICE\xF0", 4) : NULL;
        files[i] = (file){data, next ? (size_t)(next - data) : size};
        data = next;
        size -= files[i].size;
    }
    slab_store_callbacks callbacks = {sizeof callbacks, open_file, .read = read_file};
    slab_store *store;
    slab_error err;
    if (slab_store_from_callbacks("repository", &callbacks, files, &store, &err) != SLAB_OK)
        abort();
    read_all(store);
    slab_store_close(store);
    return 0;
}
