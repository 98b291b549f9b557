/* The stores of a context, and the choice between them. */
#include "base/checked.h"
#include "base/mem.h"
#include "store/remote/remote.h"

const slab_store_ops *slab_store_ops_of(const char *url)
{
    return slab_url_is_local(url) ? &slab_local_ops : &slab_remote_ops;
}

slab_status slab_stores_new(const slab_stores_options *options, slab_stores **out, slab_error *err)
{
    if (!(*out = slab_calloc(1, sizeof **out))) return slab_fail_memory(err);
    (*out)->counters = options->counters;
    slab_latency_init(&(*out)->latency);
    slab_status rc = slab_remote_new(options, &(*out)->remote, err);
    if (rc != SLAB_OK) {
        slab_stores_free(*out);
        *out = NULL;
    }
    return rc;
}

void slab_stores_free(slab_stores *stores)
{
    if (stores) slab_remote_free(stores->remote);
    slab_free(stores);
}

slab_store_costs slab_store_costs_of(const char *url)
{
    /* A system call costs as much as copying a few pages. A request to an object store waits about
     * 30 ms, but many wait at once, so what counts is its CPU time and its price. */
    if (slab_url_is_local(url))
        return (slab_store_costs){4 * SLAB_KIB, 4 * SLAB_MIB, 64 * SLAB_KIB};
    return (slab_store_costs){128 * SLAB_KIB, 4 * SLAB_MIB, 512 * SLAB_KIB};
}

slab_status slab_store_put(const slab_io *io, const char *url, const slab_put *put, slab_error *err)
{
    return slab_store_ops_of(url)->put(io, url, put, err);
}

slab_status slab_store_remove(const slab_io *io, const char *url, slab_error *err)
{
    return slab_store_ops_of(url)->remove(io, url, false, err);
}

slab_status slab_store_remove_tree(const slab_io *io, const char *url, slab_error *err)
{
    return slab_store_ops_of(url)->remove(io, url, true, err);
}
