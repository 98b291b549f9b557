#include "store/registry.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "store/url.h"

#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the chains and all references */
static slab_store *chains[4096];
static atomic_size_t count;

static void enter(void)
{
    slab_fork_hold();
    pthread_mutex_lock(&lock);
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
    slab_fork_allow();
}

/* Where the store of `url` is in its chain, or would be. Needs the lock. */
static slab_store **link_of(const char *url)
{
    size_t size = (size_t)(slab_url_path(url) - url);
    slab_store **link = &chains[slab_hash_of(url, size).low % SLAB_COUNT(chains)];
    while (*link && (strncmp((*link)->url, url, size) != 0 || !strchr("/", (*link)->url[size])))
        link = &(*link)->next;
    return link;
}

static void destroy(slab_store *store)
{
    if (store->callbacks.release) store->callbacks.release(store->arg);
    slab_free(store->url);
    slab_free(store);
}

slab_status slab_registry_add(const slab_store *model, const char *url, slab_store **out,
                              slab_error *err)
{
    slab_store *fresh = slab_memdup(model, sizeof *model);
    char *name = url ? slab_strdup(url) : NULL;
    *out = NULL;
    if (!fresh || !name) {
        if (model->callbacks.release) model->callbacks.release(model->arg);
        slab_free(fresh);
        slab_free(name);
        return slab_fail_memory(err);
    }
    fresh->url = name;
    enter();
    slab_store **link = link_of(name);
    if (!*link) *link = fresh, count++;
    *out = *link;
    (*out)->references++;
    leave();
    if (*out != fresh) destroy(fresh);
    return SLAB_OK;
}

slab_store *slab_registry_find(const char *url)
{
    enter();
    slab_store *store = *link_of(url);
    if (store) store->references++;
    leave();
    return store;
}

slab_status slab_registry_require(const char *url, slab_store **out, slab_error *err)
{
    if ((*out = slab_registry_find(url))) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE,
                     "%s: this process has no such store. Open the bytes, file or store object "
                     "itself, not its name",
                     url);
}

void slab_registry_drop(slab_store *store)
{
    if (!store) return;
    enter();
    bool last = --store->references == 0;
    if (last) *link_of(store->url) = store->next, count--;
    leave();
    if (last) destroy(store);
}

bool slab_registry_is_empty(void)
{
    return count == 0;
}
