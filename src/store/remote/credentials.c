#include "store/remote/credentials.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/remote/call.h"

#include <math.h>

#define CALLBACK_CAPACITY (64 * SLAB_KIB)
#define RENEW_AHEAD 300.0 /* seconds before credentials expire, or half their life if less */
#define RENEW_PAUSE 5.0   /* after the callback has failed, while the old ones still work */

static slab_status ask_callback(const slab_remote *remote, const slab_service *service,
                                slab_storage_options *options, slab_error *err)
{
    char *json = slab_calloc(CALLBACK_CAPACITY, 1);
    if (!json) return slab_fail_memory(err);
    slab_error cause = {SLAB_ERR_DENIED, "it failed"};
    slab_settings *settings = &options->of[service->id], before = *settings;
    settings->key = settings->secret = settings->token = settings->sas = NULL;
    slab_status rc = remote->given.credentials(remote->given.credentials_arg, service->name, json,
                                               CALLBACK_CAPACITY, &cause);
    json[CALLBACK_CAPACITY - 1] = '\0';
    if (rc == SLAB_OK && *json) rc = slab_storage_options_parse(options, json, service->id, &cause);
    slab_free(json);
    slab_log(SLAB_LOG_INFO, "asked the callback for %s credentials", service->name);
    /* Credentials are taken whole from one place. */
    if (!settings->key && !settings->token && !settings->sas) {
        settings->key = before.key;
        settings->secret = before.secret;
        settings->token = before.token;
        settings->sas = before.sas;
    }
    if (rc == SLAB_OK) return rc;
    if (rc == SLAB_ERR_NOT_FOUND) rc = SLAB_ERR_DENIED; /* it must not pass for a missing chunk */
    return slab_fail(err, rc, "the credentials callback: %s", cause.message);
}

static slab_status find_certificates(slab_credentials *credentials, slab_error *err)
{
    const char **verify = &credentials->settings->verify;
    SLAB_TRY(slab_setting_from_env(&credentials->options.arena,
                                   "CURL_CA_BUNDLE REQUESTS_CA_BUNDLE SSL_CERT_FILE SSL_CERT_DIR",
                                   verify, err));
    if (!*verify || slab_setting_off(*verify)) return SLAB_OK;
    char *path;
    SLAB_TRY(slab_url_resolve(*verify, NULL, NULL, &path, err));
    if (!slab_arena_adopt(&credentials->options.arena, path)) return slab_fail_memory(err);
    struct stat about;
    credentials->trust_is_folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    *verify = path;
    return SLAB_OK;
}

static slab_status credentials_new(const slab_remote *remote, const slab_service *service,
                                   bool with_callback, slab_credentials **out, slab_error *err)
{
    slab_credentials *credentials = slab_calloc(1, sizeof *credentials);
    if (!credentials) return slab_fail_memory(err);
    credentials->references = 1;
    slab_settings *settings = credentials->settings = &credentials->options.of[service->id];
    *settings = remote->options.of[service->id];
    slab_status rc = SLAB_OK;
    if (with_callback && remote->given.credentials && service->bucket_noun &&
        !slab_setting_on(settings->anon))
        rc = ask_callback(remote, service, &credentials->options, err);
    if (slab_setting_on(settings->verify)) settings->verify = NULL;
    if (rc == SLAB_OK && service->configure)
        rc = service->configure(settings, &credentials->options.arena, err);
    if (rc == SLAB_OK) rc = find_certificates(credentials, err);
    credentials->made = slab_wall_clock();
    if (rc != SLAB_OK) slab_credentials_release(credentials);
    *out = rc == SLAB_OK ? credentials : NULL;
    return rc;
}

static bool is_usable(const slab_credentials *credentials, const slab_credentials *refused)
{
    return credentials && credentials != refused &&
           (!credentials->options.expires || slab_wall_clock() < credentials->options.expires);
}

/* Needs the lock, and gives it up meanwhile. */
static slab_status renew(slab_remote *remote, const slab_service *service,
                         const slab_credentials *refused, slab_error *err)
{
    struct slab_credentials_slot *slot = &remote->slots[service->id];
    slab_credentials *fresh = NULL;
    slot->renewing = true;
    pthread_mutex_unlock(&remote->lock);
    slab_status rc = credentials_new(remote, service, true, &fresh, err);
    pthread_mutex_lock(&remote->lock);
    slot->renewing = false;
    pthread_cond_broadcast(&remote->renewed);
    if (rc != SLAB_OK) {
        slot->renew_at = slab_wall_clock() + RENEW_PAUSE;
        bool transient = rc != SLAB_ERR_CANCELLED && rc != SLAB_ERR_MEMORY;
        return transient && is_usable(slot->current, refused) ? SLAB_OK : rc;
    }
    slab_credentials_release(slot->current);
    slot->current = fresh;
    double expires = fresh->options.expires;
    slot->renew_at = expires ? expires - fmin(RENEW_AHEAD, (expires - fresh->made) / 2) : INFINITY;
    return SLAB_OK;
}

/* One thread renews. The others go on with the old credentials if they can, and wait if not. */
slab_status slab_credentials_get(slab_remote *remote, const slab_service *service,
                                 const slab_credentials *refused, slab_credentials **out,
                                 slab_error *err)
{
    struct slab_credentials_slot *slot = &remote->slots[service->id];
    slab_status rc = SLAB_OK;
    pthread_mutex_lock(&remote->lock);
    while (rc == SLAB_OK && slot->renewing && !is_usable(slot->current, refused)) {
        slab_cond_wait_for(&remote->renewed, &remote->lock, SLAB_POLL_INTERVAL);
        pthread_mutex_unlock(&remote->lock);
        rc = slab_check_cancel(err);
        pthread_mutex_lock(&remote->lock);
    }
    bool just_fetched = slot->unused && !refused && slab_wall_clock() - slot->current->made < 1;
    slot->unused = false;
    if (rc == SLAB_OK && !slot->renewing && !just_fetched &&
        (!is_usable(slot->current, refused) || slab_wall_clock() >= slot->renew_at))
        rc = renew(remote, service, refused, err);
    *out = rc == SLAB_OK ? slot->current : NULL;
    if (*out) (*out)->references++;
    pthread_mutex_unlock(&remote->lock);
    return rc;
}

slab_status slab_credentials_latest(slab_remote *remote, const slab_service *service,
                                    slab_credentials **out, slab_error *err)
{
    SLAB_TRY(slab_remote_check_process(remote, err));
    pthread_mutex_lock(&remote->lock);
    *out = remote->slots[service->id].current;
    if (*out) (*out)->references++;
    pthread_mutex_unlock(&remote->lock);
    if (*out) return SLAB_OK;
    SLAB_TRY(slab_credentials_get(remote, service, NULL, out, err));
    pthread_mutex_lock(&remote->lock);
    remote->slots[service->id].unused = true;
    pthread_mutex_unlock(&remote->lock);
    return SLAB_OK;
}

slab_status slab_credentials_fixed(slab_remote *remote, const slab_service *service,
                                   const slab_settings **out, slab_error *err)
{
    SLAB_TRY(slab_remote_check_process(remote, err));
    slab_credentials **fixed = &remote->slots[service->id].fixed;
    pthread_mutex_lock(&remote->lock);
    slab_status rc = *fixed ? SLAB_OK : credentials_new(remote, service, false, fixed, err);
    if (rc == SLAB_OK) *out = (*fixed)->settings;
    pthread_mutex_unlock(&remote->lock);
    return rc;
}
