#include "store/callback.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "store/listing.h"
#include "store/object.h"
#include "store/registry.h"
#include "store/url.h"

/* The most that one call is asked for, which bounds its own buffer and the wait for a cancellation.
 */
#define READ_STEP (8 * SLAB_MIB)

typedef struct opened {
    slab_store *store;
    void *handle;
    bool is_open;
} opened;

struct slab_store_names {
    slab_listing *out;
    const char *under; /* the folder being listed, from the one that was asked for; or NULL */
};

slab_status slab_callback_store_new(const char *name, const slab_store_callbacks *callbacks,
                                    void *arg, slab_store **out, slab_error *err)
{
    bool named = name && *name && !name[strspn(name, SLAB_URL_LETTERS SLAB_URL_DIGITS "-_.")];
    if (!out || !named || !callbacks->open) {
        if (callbacks->release) callbacks->release(arg);
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "a store needs `open`, `out`, and a name of letters, digits and \"-_.\"");
    }
    char *url = slab_sprintf("callback://%s", name);
    slab_status rc =
        slab_registry_add(&(slab_store){.callbacks = *callbacks, .arg = arg}, url, out, err);
    slab_free(url);
    return rc;
}

static const char *key_of(const char *url)
{
    const char *path = slab_url_path(url);
    return path + (*path == '/');
}

/* Only `open` can say that an object is absent; from any other it would pass for an unwritten
 * chunk. */
static slab_status report(slab_status rc, slab_error *cause, const char *url, slab_error *err)
{
    if (rc == SLAB_OK) return rc;
    if (rc == SLAB_ERR_NOT_FOUND || (unsigned)rc > SLAB_ERR_CANCELLED) rc = SLAB_ERR_STORE;
    cause->message[sizeof cause->message - 1] = '\0';
    return slab_fail(err, rc, "%s: %s", url, *cause->message ? cause->message : "the store failed");
}

static slab_status callback_open(slab_object *object, slab_error *err)
{
    opened *self = object->state = slab_calloc(1, sizeof *self);
    if (!self) return slab_fail_memory(err);
    SLAB_TRY(slab_registry_require(object->url, &self->store, err));
    slab_store_object found = {0};
    slab_error cause = {0};
    slab_blocking_begin();
    slab_status rc =
        self->store->callbacks.open(self->store->arg, key_of(object->url), &found, &cause);
    slab_blocking_end();
    if (rc == SLAB_ERR_NOT_FOUND) return slab_fail(err, rc, "%s: no such object", object->url);
    SLAB_TRY(report(rc, &cause, object->url, err));
    self->handle = found.handle;
    self->is_open = true;
    if (!found.data && found.size && !self->store->callbacks.read)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "%s: the store gave no `data` and has no `read`",
                         object->url);
    object->memory = found.data;
    slab_version version = {.size = found.size};
    size_t size = strnlen(found.version, sizeof found.version);
    if (size || found.data)
        slab_hash_hex(size ? slab_hash_of(found.version, size)
                           : slab_hash_of(found.data, found.size),
                      version.tag);
    slab_object_pin(object, &version);
    return SLAB_OK;
}

static void callback_close(slab_object *object)
{
    opened *self = object->state;
    if (!self) return;
    if (self->is_open && self->store->callbacks.close)
        self->store->callbacks.close(self->store->arg, self->handle);
    slab_registry_drop(self->store);
    slab_free(self);
}

static slab_status read_range(const slab_object *object, const slab_range *range, slab_error *err)
{
    const opened *self = object->state;
    for (size_t done = 0; done < range->size; done += READ_STEP) {
        SLAB_TRY(slab_check_cancel(err));
        slab_error cause = {0};
        slab_status rc = self->store->callbacks.read(
            self->store->arg, self->handle, range->offset + done,
            SLAB_MIN(range->size - done, READ_STEP), (char *)range->out + done, &cause);
        SLAB_TRY(report(rc, &cause, object->url, err));
    }
    return SLAB_OK;
}

static slab_status callback_read(slab_object *object, const slab_range *ranges, size_t count,
                                 slab_error *err)
{
    slab_object_count_ranges(object, ranges, count);
    if (object->memory) return slab_object_read_memory(object, ranges, count, err);
    slab_status rc = SLAB_OK;
    slab_blocking_begin();
    for (size_t i = 0; rc == SLAB_OK && i < count; i++) rc = read_range(object, &ranges[i], err);
    slab_blocking_end();
    return rc;
}

slab_status slab_store_names_add(slab_store_names *names, const char *name, bool is_folder,
                                 slab_error *err)
{
    if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return slab_fail(err, SLAB_ERR_STORE, "\"%s\" is not the name of an object or folder",
                         name);
    return slab_listing_add(names->out, names->under, name, is_folder, err);
}

static slab_status list_folder(const slab_store *store, const char *url, slab_store_names names,
                               slab_error *err)
{
    SLAB_TRY(slab_check_cancel(err));
    char *folder =
        slab_sprintf("%s%s%s", url, names.under ? "/" : "", names.under ? names.under : "");
    if (!folder) return slab_fail_memory(err);
    slab_error cause = {0};
    slab_blocking_begin();
    slab_status rc = store->callbacks.list(store->arg, key_of(folder), &names, &cause);
    slab_blocking_end();
    rc = report(rc, &cause, folder, err);
    slab_free(folder);
    return rc;
}

static slab_status callback_list(const slab_io *io, const char *url, const char *start,
                                 bool recursive, slab_listing *out, slab_error *err)
{
    (void)start;
    slab_store *store;
    SLAB_TRY(slab_registry_require(url, &store, err));
    slab_count(io->stores->counters, SLAB_COUNT_REQUESTS, 1);
    size_t first = out->count;
    slab_status rc =
        store->callbacks.list
            ? list_folder(store, url, (slab_store_names){out, NULL}, err)
            : slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: this store cannot list a folder", url);
    for (size_t i = first; recursive && rc == SLAB_OK && i < out->count; i++)
        if (out->items[i].is_folder)
            rc = list_folder(store, url, (slab_store_names){out, out->items[i].name}, err);
    if (recursive) slab_listing_drop_folders(out, first);
    slab_registry_drop(store);
    return rc;
}

const slab_store_ops slab_callback_store_ops = {
    .open = callback_open, .close = callback_close, .read = callback_read, .list = callback_list};
