/* The stores of a context, and the operations that take a url. */
#include "base/checked.h"
#include "base/log.h"
#include "base/mem.h"
#include "store/archive/archive.h"
#include "store/archive/archive_cache.h"
#include "store/listing.h"
#include "store/remote/remote.h"
#include "store/schemes.h"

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
    if (!stores) return;
    slab_kept_free_all(stores);
    slab_remote_free(stores->remote);
    slab_free(stores);
}

slab_store_costs slab_store_costs_of(const char *url)
{
    /* A system call costs as much as copying a few pages. A request to an object store waits about
     * 30 ms, but many wait at once, so what counts is its CPU time and its price. */
    if (!slab_url_is_slow(url))
        return (slab_store_costs){4 * SLAB_KIB, 4 * SLAB_MIB, 64 * SLAB_KIB};
    return (slab_store_costs){128 * SLAB_KIB, 4 * SLAB_MIB, 512 * SLAB_KIB};
}

static slab_status fail_read_only(const char *url, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: this store cannot be written to", url);
}

slab_status slab_store_list(const slab_io *io, const char *url, bool recursive, slab_listing *out,
                            slab_error *err)
{
    size_t first = out->count;
    SLAB_TRY(slab_scheme_list(io, url, "", recursive, out, err));
    slab_listing_sort(out, first);
    return SLAB_OK;
}

slab_status slab_store_list_first(const slab_io *io, const char *url, size_t most,
                                  slab_listing *out, slab_error *err)
{
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(url, &scheme, err));
    if (!scheme->ops->list_first || slab_archive_in_url(url) || slab_url_is_zip(url))
        return slab_store_list(io, url, false, out, err);
    size_t first = out->count;
    SLAB_TRY(slab_log_outcome("list", url, scheme->ops->list_first(io, url, most, out, err), err));
    slab_listing_sort(out, first);
    return SLAB_OK;
}

slab_status slab_store_put(const slab_io *io, const char *url, const slab_put *put, slab_error *err)
{
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(url, &scheme, err));
    if (!scheme->ops->put) return fail_read_only(url, err);
    return slab_log_outcome("put", url, scheme->ops->put(io, url, put, err), err);
}

slab_status slab_store_copy(const slab_io *io, const char *from, const char *to, slab_error *err)
{
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(to, &scheme, err));
    if (!scheme->ops->copy || scheme != slab_scheme_of(from))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s cannot be copied to %s", from, to);
    return slab_log_outcome("copy to", to, scheme->ops->copy(io, from, to, err), err);
}

static slab_status remove_at(const slab_io *io, const char *url, bool tree, slab_error *err)
{
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(url, &scheme, err));
    if (!scheme->ops->remove) return fail_read_only(url, err);
    return slab_log_outcome("remove", url, scheme->ops->remove(io, url, tree, err), err);
}

slab_status slab_store_remove(const slab_io *io, const char *url, slab_error *err)
{
    return remove_at(io, url, false, err);
}

slab_status slab_store_remove_tree(const slab_io *io, const char *url, slab_error *err)
{
    return remove_at(io, url, true, err);
}
