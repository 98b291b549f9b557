#include "store/remote/remote.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"

slab_status slab_remote_new(const slab_stores_options *options, slab_remote **out, slab_error *err)
{
    slab_remote *remote = *out = slab_malloc(sizeof *remote);
    if (!remote) return slab_fail_memory(err);
    *remote = (slab_remote){.given = *options,
                            .fork_generation = slab_fork_generation(),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .renewed = PTHREAD_COND_INITIALIZER};
    remote->given.storage_options = NULL;
    if (!(options->retry_timeout >= 0)) remote->given.retry_timeout = 30;
    if (!options->storage_options || !*options->storage_options) return SLAB_OK;
    return slab_storage_options_parse(&remote->options, options->storage_options,
                                      SLAB_SERVICE_COUNT, err);
}

void slab_remote_free(slab_remote *remote)
{
    if (!remote || remote->fork_generation != slab_fork_generation()) return;
    slab_transports_release(&remote->transports);
    for (size_t i = 0; i < SLAB_COUNT(remote->slots); i++) {
        slab_credentials_release(remote->slots[i].current);
        slab_credentials_release(remote->slots[i].fixed);
    }
    slab_dict_release(&remote->regions);
    slab_storage_options_release(&remote->options);
    slab_free(remote);
}

slab_status slab_remote_check_process(const slab_remote *remote, slab_error *err)
{
    if (remote->fork_generation == slab_fork_generation()) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE, "these connections belong to the parent process");
}

slab_status slab_remote_transport(slab_remote *remote, slab_transport **out, slab_error *err)
{
    SLAB_TRY(slab_remote_check_process(remote, err));
    pthread_mutex_lock(&remote->lock);
    slab_status rc = slab_transports_choose(&remote->transports, remote->given.threads,
                                            remote->options.max_concurrency, out, err);
    pthread_mutex_unlock(&remote->lock);
    return rc;
}

const char *slab_remote_secret_of(const slab_io *io, const char *url)
{
    const char *secret = slab_url_secrets_find(io->queries, url);
    return secret ? secret : slab_url_secrets_find(&io->stores->remote->options.queries, url);
}

void slab_credentials_release(slab_credentials *credentials)
{
    if (!credentials || atomic_fetch_sub(&credentials->references, 1) > 1) return;
    slab_storage_options_release(&credentials->options);
    slab_free(credentials);
}

bool slab_remote_is_allowed(const slab_io *io, const char *url)
{
    return slab_url_secrets_allows(io->queries, url) ||
           slab_url_secrets_allows(&io->stores->remote->options.queries, url);
}

const char *slab_remote_query_of(const slab_io *io, const slab_settings *settings, const char *url)
{
    const char *query = slab_remote_secret_of(io, url);
    if (!query || *query == '#')
        query = settings->query && slab_remote_is_allowed(io, url) ? settings->query : NULL;
    return query ? query + (*query == '?') : NULL;
}
