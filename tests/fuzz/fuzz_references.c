/* Kerchunk references and their templates. The outcome must not depend on where the text is cut,
 * and arrays whose chunks are all inline are read. No target is ever touched. */
#include "api/handles.h"
#include "base/checked.h"
#include "formats.h"
#include "fuzz.h"

#include <stdlib.h>

/* A few bytes of "gen" can ask for millions of references. */
static bool give_up(void *arg)
{
    (void)arg;
    return true;
}

static void read_inline(slab_dataset *dataset, size_t index)
{
    static slab_string out[1024];
    const slab_var *var = &dataset->manifest->vars[index];
    int64_t bytes;
    if (var->parts->map.target_count ||
        !slab_product(var->shape, var->rank, var->type.size, &bytes) || bytes > (int64_t)sizeof out)
        return;
    slab_request request = SLAB_REQUEST_INIT;
    request.array = slab_dataset_array(dataset, index);
    request.out = out;
    request.out_size = sizeof out;
    if (slab_read(&request, 1, NULL) == SLAB_OK && slab_dtype_is_variable(var->type))
        slab_strings_free(out, (size_t)bytes / sizeof *out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static slab_context *context;
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    options.memory = 16 << 20;
    options.threads = 1;
    options.cache = 0;
    if (!context && slab_context_new(&options, &context, NULL) != SLAB_OK) abort();
    slab_set_interrupt(give_up, NULL);

    slab_manifest *whole, *cut;
    slab_error err, cut_err;
    slab_status rc = parse_references(data, size, size, &whole, &err);
    if (rc == SLAB_ERR_CANCELLED) return 0;
    const uint8_t *brace = memchr(data, '{', size);
    size_t least = brace ? (size_t)(brace - data) + 1 : size;
    size_t head_size = least + slab_hash_of(data, size).low % (size - least + 1);
    slab_status cut_rc = parse_references(data, size, head_size, &cut, &cut_err);
    if (cut_rc != SLAB_ERR_CANCELLED &&
        (cut_rc != rc || (rc != SLAB_OK && strcmp(err.message, cut_err.message) != 0)))
        abort();
    slab_manifest_release(cut);

    slab_dataset *dataset;
    if (rc != SLAB_OK || slab_dataset_wrap(context, whole, &dataset, &err) != SLAB_OK) return 0;
    for (size_t i = 0; i < whole->var_count; i++) read_inline(dataset, i);
    slab_dataset_close(dataset);
    return 0;
}
