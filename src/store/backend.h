/* What a kind of store implements. Private to this folder. */
#ifndef SLAB_STORE_BACKEND_H
#define SLAB_STORE_BACKEND_H

#include "store/latency.h"
#include "store/store.h"

#include <pthread.h>
#include <sys/stat.h>

typedef struct slab_store_ops {
    /* These two are NULL where opening needs no work. An `open` may pin the version,
     * and add to the identity. */
    slab_status (*open)(slab_object *object, slab_error *err);
    void (*close)(slab_object *object);
    slab_status (*read)(slab_object *object, const slab_range *ranges, size_t count,
                        slab_error *err);
    /* Called only while the size is unknown: pins the version and reads up to `capacity` bytes,
     * which may be none, from one end. */
    slab_status (*probe)(slab_object *object, bool tail, size_t capacity, void *out,
                         slab_error *err);
    /* Likewise: pins the version and appends the whole object, of at most `limit` bytes. If NULL,
     * the object is probed and then read. */
    slab_status (*get)(slab_object *object, uint64_t limit, slab_buf *out, slab_error *err);
    /* NULL unless an object can be written in place while it is open. */
    slab_status (*unchanged)(slab_object *object, slab_error *err);
    /* The rest are NULL in a store that cannot do them.
     * Appends names in any order. It may leave out those that do not begin with `start`. */
    slab_status (*list)(const slab_io *io, const char *url, const char *start, bool recursive,
                        slab_listing *out, slab_error *err);
    /* About the first `most` names directly under a folder. If NULL, all are listed. */
    slab_status (*list_first)(const slab_io *io, const char *url, size_t most, slab_listing *out,
                              slab_error *err);
    slab_status (*put)(const slab_io *io, const char *url, const slab_put *put, slab_error *err);
    slab_status (*copy)(const slab_io *io, const char *from, const char *to, slab_error *err);
    slab_status (*remove)(const slab_io *io, const char *url, bool tree, slab_error *err);
} slab_store_ops;

struct slab_stores {
    slab_counters *counters;
    struct slab_remote *remote;
    slab_latency latency; /* of local files */
    struct slab_kept_table *_Atomic archives;
};

struct slab_object {
    const slab_store_ops *ops;
    slab_io io;
    atomic_size_t references;
    pthread_mutex_t pin_lock;
    atomic_bool pinned; /* once set, `version` is constant */
    slab_version version;
    bool size_is_given; /* `version.size` holds already before the version is pinned */
    slab_hash identity;
    const char *memory;
    void *state; /* for a store that has no fields here */
    struct {
        int fd;
        slab_hash state; /* of its inode and times */
    } file;
    struct {
        _Atomic double age;         /* see slab_object_age */
        _Atomic int64_t modified;   /* at its last reply, in seconds since 1970; or 0 */
        _Atomic uint64_t etag;      /* likewise: slab_object_etag_hash, or 0 */
        bool indexed;               /* opened with an expected version */
        atomic_bool encoded;        /* it arrives compressed by HTTP */
        atomic_bool ignores_ranges; /* its server sends all of it, whatever is asked */
    } remote;
    char url[];
};

#endif
