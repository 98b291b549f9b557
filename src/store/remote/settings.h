/* storage_options: the names that users of s3fs, gcsfs and adlfs know. */
#ifndef SLAB_STORE_REMOTE_SETTINGS_H
#define SLAB_STORE_REMOTE_SETTINGS_H

#include "base/arena.h"
#include "store/store.h"

typedef enum slab_service_id {
    SLAB_SERVICE_HTTP,
    SLAB_SERVICE_S3,
    SLAB_SERVICE_GCS,
    SLAB_SERVICE_AZURE,
    SLAB_SERVICE_COUNT
} slab_service_id;

/* What is known of one service. Each string is NULL if unset; a flag is "true" or "false". */
typedef struct slab_settings {
    const char *anon;
    const char *endpoint;
    const char *use_ssl;
    const char *verify; /* a flag or a path */
    const char *forbidden_is_missing;
    const char *query;
    const char *key;
    const char *secret;
    const char *token;          /* a session token for S3, else a bearer token */
    const char *requester_pays; /* a flag, or the Google project to bill */
    const char *profile;
    const char *region;
    const char *addressing;
    const char *project;
    const char *account;
    const char *account_host;
    const char *connection_string;
    const char *credential;
    const char *sas;
    const char *headers; /* names and values, each ended by a NUL, and then a further NUL */
} slab_settings;

typedef struct slab_storage_options {
    slab_settings of[SLAB_SERVICE_COUNT];
    double expires; /* seconds since 1970; 0 for never */
    slab_url_secrets queries;
    slab_arena arena;
} slab_storage_options;

/* Lays the options in `json` over `options`. For what a callback gave, `only` is its service, and
 * "expires" is allowed; else it is SLAB_SERVICE_COUNT. No message quotes a value. */
SLAB_CHECK slab_status slab_storage_options_parse(slab_storage_options *options, const char *json,
                                                  slab_service_id only, slab_error *err);
void slab_storage_options_release(slab_storage_options *options);

/* A copy of `text` without the white space round it, and cut at any control character, so that it
 * can go in a header. Sets `*out` to NULL if nothing is left. */
SLAB_CHECK slab_status slab_setting_copy(slab_arena *arena, const char *text, size_t size,
                                         const char **out, slab_error *err);
/* Unless `*setting` is set, takes it from the first of the space-separated variables that is. */
SLAB_CHECK slab_status slab_setting_from_env(slab_arena *arena, const char *names,
                                             const char **setting, slab_error *err);
bool slab_setting_on(const char *flag);
bool slab_setting_off(const char *flag);

/* Fills what is unset from a profile in the AWS credentials and config files. Keys are taken only
 * if `want_keys`. A NULL `profile` is "default", which need not exist. */
SLAB_CHECK slab_status slab_aws_profile(slab_arena *arena, const char *profile, bool want_keys,
                                        slab_settings *settings, slab_error *err);

#endif
