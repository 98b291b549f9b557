/* Objects, and ranges of their bytes, on disk or in the cloud.
 *
 * An object is named by a "url": an absolute path, or scheme://... without a query. A url is plain
 * text, so `url + "/" + key` names a child whatever the key holds; escaping for the wire happens
 * below this interface. A url holds no secret and may go into messages, keys and index files.
 *
 * Every call blocks, gives up its pool slot while it waits for a network, can be cancelled, is
 * thread-safe and counts its traffic. Messages name the url. Only "no such object" is
 * SLAB_ERR_NOT_FOUND. */
#ifndef SLAB_STORE_STORE_H
#define SLAB_STORE_STORE_H

#include "base/bytes.h"
#include "base/counters.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/version.h"

/* ---- Names ---- */

/* The secret parts of users' URLs. Each goes with every request at or under its url.
 * Zero-initialise; lookups alone are thread-safe. */
typedef struct slab_url_secrets {
    struct slab_query {
        char *url;
        char *query;
    } *items;
    size_t count;
    size_t capacity;
    slab_dict by_url;
} slab_url_secrets;

/* Fails if `url` has a query already that differs by more than a signature. */
SLAB_CHECK slab_status slab_url_secrets_add(slab_url_secrets *queries, const char *url,
                                            const char *query, slab_error *err);
/* For a url that was written without a query: fails if it would be sent one that picks an object.
 */
SLAB_CHECK slab_status slab_url_secrets_check_bare(const slab_url_secrets *queries, const char *url,
                                                   slab_error *err);
/* Notes that the caller named the host or bucket of `url`, which entitles it to the storage options
 * `headers` and `query`. "*" stands for every host. The note is an item like any other. */
SLAB_CHECK slab_status slab_url_secrets_allow(slab_url_secrets *queries, const char *url,
                                              slab_error *err);
bool slab_url_secrets_allows(const slab_url_secrets *queries, const char *url);
/* Adds to `to` all that `from`, which may be NULL, holds for `url`. */
SLAB_CHECK slab_status slab_url_secrets_inherit(slab_url_secrets *to, const slab_url_secrets *from,
                                                const char *url, slab_error *err);
/* The secret of the closest url at or above `url`, or NULL: a query without its "?", then "#" and
 * "user:password" if the URL had those. */
const char *slab_url_secrets_find(const slab_url_secrets *queries, const char *url);
void slab_url_secrets_release(slab_url_secrets *queries);

/* Turns what a user wrote into a url, to be freed with slab_free: expands "~", drops "file://" and
 * trailing slashes, makes a path absolute moves a query to `queries` and allows the host there. A
 * relative path is taken from the folder `base`, a url, or from the working directory if that is
 * NULL. Does no I/O, but for one look at whether a file:// URL with a "%" or "#mode=" exists as
 * written. `queries` may be NULL. */
SLAB_CHECK slab_status slab_url_resolve(const char *text, const char *base,
                                        slab_url_secrets *queries, char **url, slab_error *err);

/* The same for a url that a source gives, such as the target of a reference. Unlike the caller's
 * own words it is taken as written, and does not entitle its host to the context's secrets. */
SLAB_CHECK slab_status slab_url_resolve_link(const char *text, const char *base,
                                             slab_url_secrets *queries, char **url,
                                             slab_error *err);

/* Whether a request waits, so that many should be made at once, and sizes are not known for free.
 */
bool slab_url_is_slow(const char *url);
/* Whether system calls take the url as a path. */
bool slab_url_is_path(const char *url);
/* Whether references or an index file at `url` may point at local files. A security rule. */
bool slab_url_may_name_files(const char *url);
/* Whether it names a store that the caller made, which no other process can find by that name. */
bool slab_url_is_in_process(const char *url);

/* Whether the url is named like a zip file, which can be read as a folder. */
bool slab_url_is_zip(const char *url);
/* A copy of the url, or for a gzip file that of what it holds. NULL without memory. */
char *slab_url_of_content(const char *url);
static inline bool slab_url_is_local(const char *url)
{
    return url[0] == '/';
}

/* ---- The stores of a context ---- */

typedef struct slab_stores slab_stores;

typedef struct slab_stores_options {
    const char *storage_options; /* JSON or NULL; an unknown name is SLAB_ERR_ARGUMENT */
    double retry_timeout;
    slab_credentials_fn credentials;
    void *credentials_arg;
    slab_warner warner;
    slab_counters *counters; /* may be NULL */
    size_t threads;          /* that compute, which those that transfer are in proportion to */
} slab_stores_options;

/* Cheap: starts no thread and reads no file until a remote url is used. */
SLAB_CHECK slab_status slab_stores_new(const slab_stores_options *options, slab_stores **out,
                                       slab_error *err);
void slab_stores_free(slab_stores *stores);

typedef struct slab_io {
    slab_stores *stores;
    const slab_url_secrets *queries; /* may be NULL */
} slab_io;

/* Drops what is kept of a remote archive that `url` is or is in, since it may have been replaced.
 */
void slab_store_invalidate(const slab_io *io, const char *url);
/* A dataset is being opened or restored: each remote archive that any context keeps is checked
 * against its server before its next use. */
void slab_store_doubt_archives(void);
/* Has the system start to read the beginning of a local file. */
void slab_store_read_ahead(const slab_io *io, const char *path);
/* How a planner should shape its requests, in bytes. */
typedef struct slab_store_costs {
    uint64_t gap;     /* fetching this much that is not needed beats making another request */
    uint64_t request; /* ranges longer than this are better split */
    uint64_t whole;   /* an object this small is better fetched whole than probed first */
} slab_store_costs;

slab_store_costs slab_store_costs_of(const char *url);

/* ---- Reading ---- */

/* One version of one object. The version is pinned by whichever comes first: opening a local file,
 * slab_object_pin, or the first reply. Bytes of another version are SLAB_ERR_CHANGED. */
typedef struct slab_object slab_object;

/* Opens a local file, where a folder is SLAB_ERR_NOT_FOUND; makes no request for a remote object.
 * `expected` may be NULL; with SLAB_ANY_TAG only its size is checked. `io->queries` must outlive
 * the object. */
SLAB_CHECK slab_status slab_object_open(const slab_io *io, const char *url,
                                        const slab_version *expected, slab_object **out,
                                        slab_error *err);
/* An object over bytes that outlive it, named `url` in messages. Counts no traffic. */
SLAB_CHECK slab_status slab_object_from_memory(const char *url, const void *data, size_t size,
                                               slab_object **out, slab_error *err);
slab_object *slab_object_retain(slab_object *object);
/* Drops one reference. Harmless on NULL. */
void slab_object_close(slab_object *object);
const char *slab_object_url(const slab_object *object);
/* What caches should know it by: its url, the endpoint and account that the url leads to, and any
 * part of its query that is not a signature. */
slab_hash slab_object_identity(const slab_object *object);

/* The pinned version, if there is one yet. */
bool slab_object_pinned(slab_object *object, slab_version *out);
/* Pins `version` unless one is pinned. Returns whether it matches the pinned one. */
bool slab_object_pin(slab_object *object, const slab_version *version);
/* The pinned version, asking the store if there is none yet. */
SLAB_CHECK slab_status slab_object_stat(slab_object *object, slab_version *out, slab_error *err);
/* The pinned version as caches should know it: for a local file the tag also covers its inode and
 * change time. False if none is pinned, or if a rewrite might keep this version: a file changed
 * within the clock's last tick, or a server that gives no validator. */
bool slab_object_cache_version(slab_object *object, slab_version *out);
/* How long a remote object had been unchanged at its last reply, in whole seconds by the server's
 * clock. -1 if that is not known. */
double slab_object_age(slab_object *object);
/* SLAB_ERR_CHANGED if a local file was written in place since it was opened. Call it after reading
 * and before trusting the bytes. */
SLAB_CHECK slab_status slab_object_unchanged(slab_object *object, slab_error *err);

/* SLAB_ERR_CHANGED unless the object has that ETag, and was last modified no later than that second
 * since 1970. "" and 0 are not checked. Pins the version. */
SLAB_CHECK slab_status slab_object_check_origin(slab_object *object, const char *etag,
                                                int64_t modified, slab_error *err);
/* Exactly `size` bytes. An object that ends sooner is SLAB_ERR_FORMAT, "truncated". Long remote
 * ranges are split and fetched side by side. */
SLAB_CHECK slab_status slab_object_read(slab_object *object, uint64_t offset, size_t size,
                                        void *out, slab_error *err);
/* The first, or the last, `capacity` bytes, or all if there are fewer. Pins the version. */
SLAB_CHECK slab_status slab_object_read_head(slab_object *object, size_t capacity, void *out,
                                             size_t *got, slab_error *err);
SLAB_CHECK slab_status slab_object_read_tail(slab_object *object, size_t capacity, void *out,
                                             size_t *got, slab_error *err);

typedef struct slab_range {
    uint64_t offset;
    size_t size;
    void *out;
} slab_range;

/* slab_object_read for each range, all in flight together. */
SLAB_CHECK slab_status slab_object_read_ranges(slab_object *object, const slab_range *ranges,
                                               size_t count, slab_error *err);

/* Appends a whole metadata object to `out`; SLAB_ERR_FORMAT if it is longer than `limit`. `version`
 * may be NULL. */
SLAB_CHECK slab_status slab_store_get(const slab_io *io, const char *url, uint64_t limit,
                                      slab_buf *out, slab_version *version, slab_error *err);

/* ---- Listing ---- */

typedef struct slab_listing {
    struct slab_listed {
        char *name;
        bool is_folder;
    } *items; /* sorted by name */
    size_t count;
    size_t capacity;
} slab_listing;

/* The names directly under a folder; with `recursive`, the relative paths of all objects below it.
 * A folder that does not exist is empty. SLAB_ERR_UNSUPPORTED on plain HTTP. */
SLAB_CHECK slab_status slab_store_list(const slab_io *io, const char *url, bool recursive,
                                       slab_listing *out, slab_error *err);
/* The same for about the first `most` names directly under a remote folder, in small pages. */
SLAB_CHECK slab_status slab_store_list_first(const slab_io *io, const char *url, size_t most,
                                             slab_listing *out, slab_error *err);
/* Appends the urls that match *, ?, [...] and **, sorted. A url without those, or a local one that
 * exists as written, stands for itself. No match is SLAB_ERR_NOT_FOUND. */
SLAB_CHECK slab_status slab_store_glob(const slab_io *io, const char *pattern, slab_listing *out,
                                       slab_error *err);
void slab_listing_release(slab_listing *listing);

/* ---- Writing ---- */

typedef struct slab_put {
    const struct slab_piece {
        const void *data;
        size_t size;
    } *pieces; /* the object is these, end to end */
    size_t count;
    bool sync;                    /* on disk, name included, before the call returns */
    bool if_absent;               /* else SLAB_ERR_EXISTS */
    const slab_version *if_match; /* remote only; else SLAB_ERR_CHANGED */
    slab_version *written;        /* receives the new version, unless NULL */
} slab_put;

/* The start of the name that a local object has until it is complete. */
#define SLAB_PARTIAL_PREFIX ".hyperslab-partial-"

/* The object appears whole or not at all. Creates folders as needed. */
SLAB_CHECK slab_status slab_store_put(const slab_io *io, const char *url, const slab_put *put,
                                      slab_error *err);
/* Makes `to` a copy of `from` within one store, without the bytes passing through this process;
 * a local copy is a hard link. After SLAB_ERR_UNSUPPORTED, `to` may have been overwritten. */
SLAB_CHECK slab_status slab_store_copy(const slab_io *io, const char *from, const char *to,
                                       slab_error *err);
/* Removes an object or an empty folder. One that does not exist is no error. */
SLAB_CHECK slab_status slab_store_remove(const slab_io *io, const char *url, slab_error *err);
/* Removes a folder and all below it, following no symbolic link. */
SLAB_CHECK slab_status slab_store_remove_tree(const slab_io *io, const char *url, slab_error *err);
/* Bytes that can be written at `url`, which need not exist; UINT64_MAX if remote. */
SLAB_CHECK slab_status slab_store_free_space(const char *url, uint64_t *bytes, slab_error *err);

#endif
