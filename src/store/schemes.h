/* The table of stores, by the scheme of their urls. */
#ifndef SLAB_STORE_SCHEMES_H
#define SLAB_STORE_SCHEMES_H

#include "store/backend.h"
#include "store/remote/service_id.h"

typedef struct slab_scheme {
    const char *name;  /* as a url has it; a local file's url has none */
    const char *alias; /* another name that users write, or NULL */
    const slab_store_ops *ops;
    slab_service_id service; /* if `ops` are the remote ones */
    bool is_remote;
    bool is_slow; /* see slab_url_is_slow and the three after it */
    bool is_path;
    bool may_name_files;
    bool is_in_process;
} slab_scheme;

/* The row for the first `size` bytes of `name`, in any case, or NULL. */
const slab_scheme *slab_scheme_named(const char *name, size_t size);
/* The row for a url, or NULL if it is none. */
const slab_scheme *slab_scheme_of(const char *url);
SLAB_CHECK slab_status slab_scheme_require(const char *url, const slab_scheme **out,
                                           slab_error *err);
/* The store's `list`, or SLAB_ERR_UNSUPPORTED. */
SLAB_CHECK slab_status slab_scheme_list(const slab_io *io, const char *url, const char *start,
                                        bool recursive, slab_listing *out, slab_error *err);

#endif
