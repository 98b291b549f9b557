#include "store/remote/settings.h"

#include "base/checked.h"
#include "base/json.h"
#include "base/mem.h"
#include "store/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    HTTP = 1 << SLAB_SERVICE_HTTP,
    S3 = 1 << SLAB_SERVICE_S3,
    GCS = 1 << SLAB_SERVICE_GCS,
    AZURE = 1 << SLAB_SERVICE_AZURE,
    ALL = HTTP | S3 | GCS | AZURE,
};

typedef enum value_kind { TEXT, FLAG, TEXT_OR_FLAG } value_kind;

#define FIELD(name) offsetof(slab_settings, name)

/* Lists of names are separated by spaces. */
static const struct option {
    const char *names;
    size_t field;
    value_kind kind;
    unsigned services;
} known[] = {
    {"anon", FIELD(anon), FLAG, ALL},
    {"endpoint_url", FIELD(endpoint), TEXT, S3 | GCS | AZURE},
    {"use_ssl", FIELD(use_ssl), FLAG, S3},
    {"verify", FIELD(verify), TEXT_OR_FLAG, ALL},
    {"ssl verify_ssl", FIELD(verify), FLAG, HTTP},
    {"connection_verify", FIELD(verify), TEXT_OR_FLAG, AZURE},
    {"treat_403_as_missing", FIELD(forbidden_is_missing), FLAG, ALL},
    {"query", FIELD(query), TEXT, ALL},
    {"key username aws_access_key_id", FIELD(key), TEXT, S3},
    {"secret password aws_secret_access_key", FIELD(secret), TEXT, S3},
    {"token", FIELD(token), TEXT, S3 | GCS},
    {"aws_session_token", FIELD(token), TEXT, S3},
    {"requester_pays", FIELD(requester_pays), TEXT_OR_FLAG, S3 | GCS},
    {"profile profile_name", FIELD(profile), TEXT, S3},
    {"region region_name", FIELD(region), TEXT, S3},
    {"addressing_style", FIELD(addressing), TEXT, S3},
    {"project", FIELD(project), TEXT, GCS},
    {"account_name", FIELD(account), TEXT, AZURE},
    {"account_key", FIELD(key), TEXT, AZURE},
    {"account_host", FIELD(account_host), TEXT, AZURE},
    {"connection_string", FIELD(connection_string), TEXT, AZURE},
    {"credential", FIELD(credential), TEXT, AZURE},
    {"sas_token", FIELD(sas), TEXT, AZURE},
    {"bearer_token", FIELD(token), TEXT, AZURE},
};

static const struct group {
    const char *names;
    unsigned services;
} groups[] = {{"client_kwargs config_kwargs", ALL},
              {"http https", HTTP},
              {"s3 s3a", S3},
              {"gs gcs", GCS},
              {"az abfs abfss", AZURE}};

/* These tune fsspec's caches and connections, and change no result. */
static const char ignored[] =
    "access asynchronous assume_container_exists block_size blocksize cache_regions cache_timeout "
    "cache_type check_connection connect_timeout connection_timeout consistency default_block_size "
    "default_cache_type default_fill_cache listings_expiry_time max_concurrency max_paths "
    "max_pool_connections read_timeout requests_timeout retries skip_instance_cache timeout "
    "trust_env use_listings_cache";

static bool is_among(const char *name, const char *names)
{
    while (*names) {
        size_t size = strcspn(names, " ");
        if (strncmp(name, names, size) == 0 && !name[size]) return true;
        names += size + (names[size] == ' ');
    }
    return false;
}

bool slab_setting_on(const char *flag)
{
    return flag && (strcasecmp(flag, "true") == 0 || strcmp(flag, "1") == 0);
}

bool slab_setting_off(const char *flag)
{
    return flag && (strcasecmp(flag, "false") == 0 || strcmp(flag, "0") == 0);
}

/* Drops the white space round `*text`, and says how much of it comes before a control character. */
static size_t trim(const char **text, size_t *size)
{
    while (*size && (unsigned char)**text <= ' ') ++*text, --*size;
    while (*size && (unsigned char)(*text)[*size - 1] <= ' ') --*size;
    size_t clean = 0;
    while (clean < *size && (unsigned char)(*text)[clean] >= ' ') clean++;
    return clean;
}

slab_status slab_setting_copy(slab_arena *arena, const char *text, size_t size, const char **out,
                              slab_error *err)
{
    size_t clean = trim(&text, &size);
    *out = clean ? slab_arena_dup(arena, text, clean) : NULL;
    return clean && !*out ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_setting_from_env(slab_arena *arena, const char *names, const char **setting,
                                  slab_error *err)
{
    while (!*setting && *names) {
        char name[64];
        size_t size = strcspn(names, " ");
        snprintf(name, sizeof name, "%.*s", (int)size, names);
        const char *value = getenv(name);
        if (value) SLAB_TRY(slab_setting_copy(arena, value, strlen(value), setting, err));
        names += size + (names[size] == ' ');
    }
    return SLAB_OK;
}

static slab_status read_value(slab_arena *arena, const char *name, json_object *value,
                              value_kind kind, const char **out, slab_error *err)
{
    const char *text = slab_json_string(value);
    size_t size = (size_t)json_object_get_string_len(value);
    if (kind != TEXT && (json_object_is_type(value, json_type_boolean) ||
                         json_object_is_type(value, json_type_int))) {
        *out = json_object_get_boolean(value) ? "true" : "false";
        return SLAB_OK;
    }
    if (!text || (kind == FLAG && !slab_setting_on(text) && !slab_setting_off(text)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "storage option \"%s\" must be %s", name,
                         kind == FLAG ? "true or false" : "a string");
    size_t clean = trim(&text, &size);
    if (clean < size)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "storage option \"%s\" holds a line break or other control character",
                         name);
    return slab_setting_copy(arena, text, size, out, err);
}

static slab_status read_headers(slab_storage_options *options, json_object *headers,
                                slab_error *err)
{
    slab_buf all = {0};
    slab_status rc = SLAB_OK;
    json_object_object_foreach(headers, name, member)
    {
        const char *value = NULL, *at = name;
        while (*at > ' ' && *at <= '~' && *at != ':') at++;
        rc = *at || at == name
                 ? slab_fail(err, SLAB_ERR_ARGUMENT, "storage option \"headers\" has a bad name")
                 : read_value(&options->arena, name, member, TEXT, &value, err);
        if (rc != SLAB_OK) break;
        if (!value || strcasecmp(name, "range") == 0) continue;
        slab_buf_add(&all, name, strlen(name) + 1);
        slab_buf_add(&all, value, strlen(value) + 1);
    }
    const char **field = &options->of[SLAB_SERVICE_HTTP].headers;
    if (rc == SLAB_OK) rc = slab_buf_status(&all, err);
    if (rc == SLAB_OK && all.size &&
        !(*field = slab_arena_dup(&options->arena, all.data, all.size)))
        rc = slab_fail_memory(err);
    slab_buf_release(&all);
    return rc;
}

static slab_status read_queries(slab_storage_options *options, json_object *queries,
                                slab_error *err)
{
    json_object_object_foreach(queries, text, member)
    {
        const char *query;
        char *url;
        SLAB_TRY(read_value(&options->arena, "query", member, TEXT, &query, err));
        if (!query) continue;
        SLAB_TRY(slab_url_resolve(text, NULL, NULL, &url, err));
        slab_status rc = slab_url_secrets_add(&options->queries, url, query + (*query == '?'), err);
        slab_free(url);
        SLAB_TRY(rc);
    }
    return SLAB_OK;
}

static slab_status read_option(slab_storage_options *options, const char *name, json_object *value,
                               unsigned services, slab_error *err)
{
    bool is_object = json_object_is_type(value, json_type_object);
    if (is_object && strcmp(name, "headers") == 0 && services & HTTP)
        return read_headers(options, value, err);
    if (is_object && strcmp(name, "query") == 0) return read_queries(options, value, err);
    if (is_among(name, "client_id client_secret tenant_id session") ||
        (is_object && strcmp(name, "token") == 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "storage option \"%s\" needs the provider's library: pass an adapter from "
                         "hyperslab.credentials as `credentials`",
                         name);
    for (const struct option *option = known; option < known + SLAB_COUNT(known); option++) {
        if (!(option->services & services) || !is_among(name, option->names)) continue;
        const char *text = NULL;
        if (value) SLAB_TRY(read_value(&options->arena, name, value, option->kind, &text, err));
        for (int id = 0; text && id < SLAB_SERVICE_COUNT; id++) {
            if (option->services & services & 1U << id)
                *(const char **)((char *)&options->of[id] + option->field) = text;
        }
        return SLAB_OK;
    }
    /* These are accepted where they ask for what happens anyway. */
    const char *text = slab_json_string(value);
    if (is_among(name, ignored) || (!value && strcmp(name, "headers") == 0) ||
        (strcmp(name, "version_aware") == 0 && !json_object_get_boolean(value)) ||
        (strcmp(name, "signature_version") == 0 && text && is_among(text, "s3v4 v4")))
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "unknown storage option \"%.64s\"", name);
}

static unsigned group_of(const char *name)
{
    for (size_t i = 0; i < SLAB_COUNT(groups); i++) {
        if (is_among(name, groups[i].names)) return groups[i].services;
    }
    return 0;
}

/* Plain names come first, so that those nested under a protocol override them. */
static slab_status read_group(slab_storage_options *options, json_object *object, unsigned services,
                              slab_error *err)
{
    /* "token" and "endpoint_url" mean something to several services. Beside an S3 key they are
     * S3's, so that a session token is never sent to Google. */
    bool for_s3 = slab_json_get(object, "key") || slab_json_get(object, "username") ||
                  slab_json_get(object, "aws_access_key_id");
    for (int nested = 0; nested < 2; nested++) {
        json_object_object_foreach(object, name, value)
        {
            unsigned group = group_of(name), meant = services;
            if (nested != (group != 0)) continue;
            if (for_s3 && is_among(name, "token endpoint_url")) meant &= S3;
            if (!group) SLAB_TRY(read_option(options, name, value, meant, err));
            if (!group || !value || !(group & services)) continue;
            if (!json_object_is_type(value, json_type_object))
                return slab_fail(err, SLAB_ERR_ARGUMENT, "storage option \"%s\" must be a mapping",
                                 name);
            SLAB_TRY(read_group(options, value, group & services, err));
        }
    }
    return SLAB_OK;
}

slab_status slab_storage_options_parse(slab_storage_options *options, const char *json,
                                       slab_service_id only, slab_error *err)
{
    json_object *root = NULL;
    slab_status rc = slab_json_parse(json, strlen(json), &root, NULL);
    if (rc == SLAB_ERR_MEMORY) return slab_fail_memory(err);
    if (rc != SLAB_OK || (root && !json_object_is_type(root, json_type_object)))
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "storage options must be a JSON object");
    if (rc == SLAB_OK && root && only != SLAB_SERVICE_COUNT) {
        json_object *expires = slab_json_get(root, "expires");
        options->expires = json_object_get_double(expires);
        if (expires && (slab_json_string(expires) || !(options->expires > 0)))
            rc = slab_fail(err, SLAB_ERR_ARGUMENT, "\"expires\" must be seconds since 1970");
        json_object_object_del(root, "expires");
    }
    if (rc == SLAB_OK && root)
        rc = read_group(options, root, only == SLAB_SERVICE_COUNT ? ALL : 1U << only, err);
    json_object_put(root);
    return rc;
}

void slab_storage_options_release(slab_storage_options *options)
{
    slab_url_secrets_release(&options->queries);
    slab_arena_release(&options->arena);
}
