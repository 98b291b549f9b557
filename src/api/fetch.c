/* Raw objects, for front ends that parse a format themselves. */
#include "api/handles.h"
#include "base/mem.h"

slab_status slab_fetch(slab_context *context, const char *url, uint64_t limit, void **bytes,
                       size_t *size, slab_error *err)
{
    if (!context || !url || !bytes || !size)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context, a url, `bytes` and `size` are needed");
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(context, &engine, err));

    slab_url_secrets queries = {0};
    slab_io io = {engine->stores, &queries};
    slab_buf body = {0};
    char *resolved = NULL;
    slab_status rc = slab_url_resolve(url, NULL, &queries, &resolved, err);
    if (rc == SLAB_OK) rc = slab_store_get(&io, resolved, limit, &body, NULL, err);
    if (rc != SLAB_OK) slab_buf_release(&body);
    *bytes = body.data;
    *size = body.size;
    slab_free(resolved);
    slab_url_secrets_release(&queries);
    return rc;
}
