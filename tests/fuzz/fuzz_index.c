/* Index files and serialised datasets. The input is a manifest's bytes, which this wraps as both
 * with good checksums; it is also tried as it is, and as a page of a chunk table. Only arrays that
 * are held inline are read, so no input makes this open a source. */
#include "api/handles.h"
#include "base/checked.h"
#include "base/mem.h"
#include "export/inline_coords.h"
#include "format/slab/index_file.h"
#include "fuzz.h"
#include "manifest/serial/envelope.h"
#include "manifest/serial/pages.h"
#include "manifest/serial/serial.h"

#include <stdlib.h>

static slab_buf wrap(const slab_envelope *kind, const void *start, size_t start_size,
                     const void *data, size_t size)
{
    slab_buf body = {0}, out = {0};
    slab_buf_add(&body, start, start_size);
    slab_buf_add(&body, data, size);
    slab_buf_extend(&out, SLAB_ENVELOPE_HEADER);
    if (slab_envelope_close(kind, &body, &out, NULL) != SLAB_OK) abort();
    slab_buf_release(&body);
    return out;
}

static slab_status restore(slab_context *context, const void *data, size_t size, slab_dataset **out)
{
    const char no_digest_time_or_queries[25] = {0};
    slab_buf bytes = wrap(&slab_pickle_envelope, no_digest_time_or_queries, 25, data, size);
    slab_status rc = slab_dataset_restore(context, bytes.data, bytes.size, out, NULL);
    slab_buf_release(&bytes);
    return rc;
}

/* What was accepted must encode to bytes that are accepted and encode to themselves. */
static void check_fixed_point(const slab_dataset *dataset)
{
    slab_buf once = {0}, twice = {0};
    slab_dataset *again;
    if (slab_manifest_encode(dataset->manifest, &once, NULL) != SLAB_OK ||
        restore(dataset->context, once.data, once.size, &again) != SLAB_OK ||
        slab_manifest_encode(again->manifest, &twice, NULL) != SLAB_OK || once.size != twice.size ||
        memcmp(once.data, twice.data, once.size) != 0)
        abort();
    slab_dataset_close(again);
    slab_buf_release(&once);
    slab_buf_release(&twice);
}

static void read_if_inline(const slab_dataset *dataset, const slab_var *var)
{
    int64_t size;
    if (!slab_product(var->shape, var->rank, var->type.size, &size) || size > 4096) return;
    for (size_t i = 0; i < var->part_count; i++) {
        if (!slab_part_is_inline(&var->parts[i])) return;
    }
    const slab_engine *engine;
    void *values;
    if (slab_context_engine(dataset->context, &engine, NULL) != SLAB_OK ||
        slab_engine_read_all(engine, dataset->manifest, var, true, SLAB_DTYPE(NONE, 0), &values,
                             NULL) != SLAB_OK)
        return;
    if (slab_dtype_is_variable(var->type)) slab_strings_free(values, size / sizeof(slab_string));
    slab_free(values);
}

static void use(const slab_dataset *dataset)
{
    check_fixed_point(dataset);
    for (size_t i = 0; i < dataset->manifest->var_count; i++) {
        const slab_var *var = &dataset->manifest->vars[i];
        int64_t start[SLAB_MAX_RANK], stop[SLAB_MAX_RANK];
        for (int axis = 0; axis < var->rank; axis++) {
            start[axis] = var->shape[axis] / 3;
            stop[axis] = var->shape[axis] - start[axis];
        }
        slab_dataset *excerpt;
        if (slab_array_excerpt(&dataset->arrays[i], start, stop, &excerpt, NULL) == SLAB_OK) {
            check_fixed_point(excerpt);
            slab_dataset_close(excerpt);
        }
        read_if_inline(dataset, var);
    }
}

/* As if from the network and moved, in which case opening looks at nothing but these bytes. */
static void open_as_index(const void *data, size_t size)
{
    const slab_source source = {"http://127.0.0.1/a/b/index.slab", NULL};
    slab_format_request opening = {.source = &source, .head = data, .head_size = size};
    if (slab_manifest_new("", source.url, &opening.manifest, NULL) != SLAB_OK ||
        slab_object_from_memory(source.url, data, size, &opening.file, NULL) != SLAB_OK)
        abort();
    bool opened = slab_index_file_open(&opening, NULL) == SLAB_OK &&
                  slab_manifest_seal(opening.manifest, NULL) == SLAB_OK;
    for (size_t i = 0; opened && i < opening.manifest->var_count; i++) {
        const slab_var *var = &opening.manifest->vars[i];
        for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
            if (slab_url_is_local(part->source->url)) abort();
            for (size_t n = 0; n < part->map.target_count; n++) {
                if (slab_url_is_local(part->map.targets[n].url)) abort();
            }
        }
    }
    slab_object_close(opening.file);
    slab_manifest_release(opening.manifest);
}

static void decode_as_page(const uint8_t *data, size_t size)
{
    slab_page page = {.checksum = slab_hash_of(data, size).low, .size = (uint32_t)size};
    slab_map map = {
        .loader_args = (const uint8_t *)&page, .loader_args_size = sizeof page, .blob_size = 99};
    slab_entry *entries;
    size_t count;
    if (slab_pages_decode(&map, data, &entries, &count, NULL) == SLAB_OK) slab_free(entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static slab_context *context;
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    options.memory = 64 * SLAB_MIB;
    options.cache = 0;
    if (!context && slab_context_new(&options, &context, NULL) != SLAB_OK) abort();
    slab_dataset *dataset;
    if (restore(context, data, size, &dataset) == SLAB_OK) {
        use(dataset);
        slab_dataset_close(dataset);
    }
    slab_buf index = wrap(&slab_index_envelope, "\7/tmp/a\0\0", 10, data, size);
    open_as_index(index.data, index.size);
    slab_buf_release(&index);
    open_as_index(data, size);
    decode_as_page(data, size);
    return 0;
}
