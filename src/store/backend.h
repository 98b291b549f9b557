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
    /* Likewise: pins the version and appends the whole object, of at most `limit` bytes. */
    slab_status (*get)(slab_object *object, uint64_t limit, slab_buf *out, slab_error *err);
    /* Appends names in any order. It may leave out those that do not begin with `start`. */
    slab_status (*list)(const slab_io *io, const char *url, const char *start, bool recursive,
                        slab_listing *out, slab_error *err);
    slab_status (*put)(const slab_io *io, const char *url, const slab_put *put, slab_error *err);
    slab_status (*remove)(const slab_io *io, const char *url, bool tree, slab_error *err);
} slab_store_ops;

extern const slab_store_ops slab_local_ops;
extern const slab_store_ops slab_remote_ops;

const slab_store_ops *slab_store_ops_of(const char *url);

struct slab_stores {
    slab_counters *counters;
    struct slab_remote *remote;
    slab_latency latency; /* of local files */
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
    struct {
        int fd;
        uint64_t inode;
        struct timespec modified;
        struct timespec changed;
    } file;
    struct {
        _Atomic double age;         /* see slab_object_age */
        bool indexed;               /* opened with an expected version */
        atomic_bool encoded;        /* it arrives compressed by HTTP */
        atomic_bool ignores_ranges; /* its server sends all of it, whatever is asked */
    } remote;
    char url[];
};

/* The failures that all stores word alike. */
slab_status slab_object_fail_changed(const slab_object *object, slab_error *err);
slab_status slab_object_fail_truncated(const char *url, uint64_t size, uint64_t needed,
                                       slab_error *err);
slab_status slab_object_fail_too_long(const char *url, uint64_t limit, slab_error *err);

/* Appends "<folder>/<name>", or `name` alone if `folder` is NULL. */
SLAB_CHECK slab_status slab_listing_add(slab_listing *listing, const char *folder, const char *name,
                                        bool is_folder, slab_error *err);
/* Sorts the items from `first` on and drops repeats. A name that is both is a folder. */
void slab_listing_sort(slab_listing *listing, size_t first);
void slab_listing_drop_folders(slab_listing *listing, size_t first);

/* Fails unless the errno `number` means that nothing is at `path`, and no broken link leads there.
 */
SLAB_CHECK slab_status slab_local_check_absent(const char *path, int number, slab_error *err);
/* Appends all below a folder, each folder before what it holds, following no symbolic link. */
slab_status slab_local_walk(const char *path, slab_listing *out, slab_error *err);
slab_status slab_local_put(const slab_io *io, const char *url, const slab_put *put,
                           slab_error *err);
slab_status slab_local_remove(const slab_io *io, const char *url, bool tree, slab_error *err);

#endif
