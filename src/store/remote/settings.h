/* One service's settings, and the variables and files that they come from. */
#ifndef SLAB_STORE_REMOTE_SETTINGS_H
#define SLAB_STORE_REMOTE_SETTINGS_H

#include "base/arena.h"
#include "store/remote/service_id.h"
#include "store/store.h"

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
    const char *trust_env; /* a flag: use ~/.netrc */
    const char *logins;    /* the text of ~/.netrc */
    const char *headers;   /* names and values, each ended by a NUL, and then a further NUL */
} slab_settings;

/* Drops the white space round `*text`, and says how much of it comes before a control character. */
size_t slab_setting_trim(const char **text, size_t *size);
/* A copy of `text` without the white space round it, and cut at any control character, so that it
 * can go in a header. Sets `*out` to NULL if nothing is left. */
SLAB_CHECK slab_status slab_setting_copy(slab_arena *arena, const char *text, size_t size,
                                         const char **out, slab_error *err);
/* Unless `*setting` is set, takes it from the first of the space-separated variables that is. */
SLAB_CHECK slab_status slab_setting_from_env(slab_arena *arena, const char *names,
                                             const char **setting, slab_error *err);
/* The text of the file that `variable` names, or else of `fallback`. NULL if it cannot be read. */
SLAB_CHECK slab_status slab_setting_from_file(slab_arena *arena, const char *variable,
                                              const char *fallback, char **text, slab_error *err);
bool slab_setting_on(const char *flag);
bool slab_setting_off(const char *flag);

#endif
