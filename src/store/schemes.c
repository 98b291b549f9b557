#include "store/schemes.h"

#include "base/checked.h"
#include "base/log.h"
#include "store/archive/archive.h"
#include "store/callback.h"
#include "store/local.h"
#include "store/memory.h"
#include "store/remote/read.h"

#include <strings.h>

#define REMOTE(id) &slab_remote_ops, id, .is_remote = true, .is_slow = true

static const slab_scheme schemes[] = {
    {"file", "local", &slab_local_ops, .is_path = true, .may_name_files = true},
    {"http", NULL, REMOTE(SLAB_SERVICE_HTTP)},
    {"https", NULL, REMOTE(SLAB_SERVICE_HTTP)},
    {"s3", "s3a", REMOTE(SLAB_SERVICE_S3)},
    {"gs", "gcs", REMOTE(SLAB_SERVICE_GCS)},
    {"az", NULL, REMOTE(SLAB_SERVICE_AZURE)},
    {"abfs", NULL, REMOTE(SLAB_SERVICE_AZURE)},
    {"abfss", NULL, REMOTE(SLAB_SERVICE_AZURE)},
    {"bytes", NULL, &slab_memory_store_ops, .is_in_process = true},
    {"callback", NULL, &slab_callback_store_ops, .is_slow = true, .is_in_process = true},
};

static bool is_named(const char *known, const char *name, size_t size)
{
    return known && strncasecmp(known, name, size) == 0 && !known[size];
}

const slab_scheme *slab_scheme_named(const char *name, size_t size)
{
    for (const slab_scheme *row = schemes; row < schemes + SLAB_COUNT(schemes); row++)
        if (is_named(row->name, name, size) || is_named(row->alias, name, size)) return row;
    return NULL;
}

const slab_scheme *slab_scheme_of(const char *url)
{
    if (url[0] == '/') return &schemes[0];
    for (const slab_scheme *row = schemes; row < schemes + SLAB_COUNT(schemes); row++) {
        size_t size = 0;
        while (row->name[size] && row->name[size] == url[size]) size++;
        if (!row->name[size] && !row->is_path && strncmp(url + size, "://", 3) == 0) return row;
    }
    return NULL;
}

slab_status slab_scheme_require(const char *url, const slab_scheme **out, slab_error *err)
{
    if ((*out = slab_scheme_of(url))) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "%s is not an absolute path or a known URL", url);
}

slab_status slab_scheme_list(const slab_io *io, const char *url, const char *start, bool recursive,
                             slab_listing *out, slab_error *err)
{
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(url, &scheme, err));
    bool listed;
    SLAB_TRY(slab_archive_list(io, url, recursive, out, &listed, err));
    if (listed) return SLAB_OK;
    if (!scheme->ops->list)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: this store cannot list a folder", url);
    return slab_log_outcome("list", url, scheme->ops->list(io, url, start, recursive, out, err),
                            err);
}

bool slab_url_is_slow(const char *url)
{
    const slab_scheme *scheme = slab_scheme_of(url);
    return !scheme || scheme->is_slow;
}

bool slab_url_is_path(const char *url)
{
    const slab_scheme *scheme = slab_scheme_of(url);
    return scheme && scheme->is_path;
}

bool slab_url_may_name_files(const char *url)
{
    const slab_scheme *scheme = slab_scheme_of(url);
    return scheme && scheme->may_name_files;
}

bool slab_url_is_in_process(const char *url)
{
    const slab_scheme *scheme = slab_scheme_of(url);
    return scheme && scheme->is_in_process;
}
