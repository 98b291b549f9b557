#include "store/remote/options.h"

#include "base/checked.h"
#include "base/json_read.h"
#include "base/mem.h"
#include "base/words.h"
#include "store/schemes.h"
#include "store/url.h"

#include <strings.h>

enum {
    HTTP = 1 << SLAB_SERVICE_HTTP,
    S3 = 1 << SLAB_SERVICE_S3,
    GCS = 1 << SLAB_SERVICE_GCS,
    AZURE = 1 << SLAB_SERVICE_AZURE,
    ALL = (1 << SLAB_SERVICE_COUNT) - 1,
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
    {"trust_env", FIELD(trust_env), FLAG, ALL},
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

/* These tune fsspec's caches and connections, and change no result. */
static const char ignored[] =
    "access asynchronous assume_container_exists block_size blocksize cache_regions cache_timeout "
    "cache_type check_connection connect_timeout connection_timeout consistency default_block_size "
    "default_cache_type default_fill_cache listings_expiry_time max_paths "
    "max_pool_connections read_timeout requests_timeout retries skip_instance_cache timeout "
    "use_listings_cache";

/* As the name of a group: the top of what the credentials callback gave. */
#define FROM_CALLBACK "callback"

/* The characters of a string, in the arena. */
static slab_status unquote(slab_arena *arena, slab_json_token string, const char **text,
                           size_t *size, slab_error *err)
{
    slab_buf plain = {0};
    slab_json_token_unquote(string, &plain);
    *size = plain.size;
    *text = plain.failed ? NULL : slab_arena_dup(arena, plain.data, plain.size);
    slab_buf_release(&plain);
    return *text ? SLAB_OK : slab_fail_memory(err);
}

static slab_status read_value(slab_arena *arena, const char *name, slab_json_token value,
                              value_kind kind, const char **out, slab_error *err)
{
    char type = slab_json_token_type(value);
    int64_t number = type == 't';
    if (kind != TEXT && (type == 't' || type == 'f' || slab_json_token_int(value, &number))) {
        *out = number ? "true" : "false";
        return SLAB_OK;
    }
    const char *text = NULL;
    size_t size = 0;
    if (type == '"') SLAB_TRY(unquote(arena, value, &text, &size, err));
    if (!text || (kind == FLAG && !slab_setting_on(text) && !slab_setting_off(text)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "storage option \"%s\" must be %s", name,
                         kind == FLAG ? "true or false" : "a string");
    size_t clean = slab_setting_trim(&text, &size);
    if (clean < size)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "storage option \"%s\" holds a line break or other control character",
                         name);
    return slab_setting_copy(arena, text, size, out, err);
}

static slab_status read_header(slab_arena *arena, const slab_json_items *item, slab_buf *all,
                               slab_error *err)
{
    const char *name, *value;
    size_t size, valid = 0;
    SLAB_TRY(unquote(arena, item->name, &name, &size, err));
    while (name[valid] > ' ' && name[valid] <= '~' && name[valid] != ':') valid++;
    if (!size || valid < size)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "storage option \"headers\" has a bad name");
    SLAB_TRY(read_value(arena, name, item->value, TEXT, &value, err));
    if (!value || strcasecmp(name, "range") == 0) return SLAB_OK;
    slab_buf_add(all, name, size + 1);
    slab_buf_add(all, value, strlen(value) + 1);
    return slab_buf_status(all, err);
}

static slab_status read_headers(slab_storage_options *options, slab_json_token headers,
                                slab_error *err)
{
    slab_buf all = {0};
    slab_status rc = SLAB_OK;
    for (slab_json_items items = slab_json_token_items(headers);
         rc == SLAB_OK && slab_json_items_next(&items);)
        rc = read_header(&options->arena, &items, &all, err);
    const char **field = &options->of[SLAB_SERVICE_HTTP].headers;
    if (rc == SLAB_OK && all.size &&
        !(*field = slab_arena_dup(&options->arena, all.data, all.size)))
        rc = slab_fail_memory(err);
    slab_buf_release(&all);
    return rc;
}

static slab_status read_queries(slab_storage_options *options, slab_json_token queries,
                                slab_error *err)
{
    for (slab_json_items items = slab_json_token_items(queries); slab_json_items_next(&items);) {
        const char *text, *query;
        size_t size;
        char *url;
        SLAB_TRY(read_value(&options->arena, "query", items.value, TEXT, &query, err));
        if (!query) continue;
        SLAB_TRY(unquote(&options->arena, items.name, &text, &size, err));
        SLAB_TRY(slab_url_resolve(text, NULL, NULL, &url, err));
        slab_status rc = slab_url_secrets_add(&options->queries, url, query + (*query == '?'), err);
        slab_free(url);
        SLAB_TRY(rc);
    }
    return SLAB_OK;
}

/* Takes "*", a URL, or a host's name, which stands for https. */
static slab_status read_host(slab_storage_options *options, slab_json_token value, slab_error *err)
{
    const char *host;
    SLAB_TRY(read_value(&options->arena, "trusted_hosts", value, TEXT, &host, err));
    if (!host) return SLAB_OK;
    if (strcmp(host, "*") == 0) return slab_url_secrets_allow(&options->queries, host, err);
    if (!strstr(host, "://") && !(host = slab_arena_sprintf(&options->arena, "https://%s", host)))
        return slab_fail_memory(err);
    char *url;
    SLAB_TRY(slab_url_resolve(host, NULL, NULL, &url, err));
    slab_status rc = slab_url_secrets_allow(&options->queries, url, err);
    slab_free(url);
    return rc;
}

static slab_status read_hosts(slab_storage_options *options, slab_json_token hosts, slab_error *err)
{
    if (slab_json_token_type(hosts) != '[') return read_host(options, hosts, err);
    for (slab_json_items items = slab_json_token_items(hosts); slab_json_items_next(&items);)
        SLAB_TRY(read_host(options, items.value, err));
    return SLAB_OK;
}

static slab_status read_concurrency(slab_storage_options *options, slab_json_token value,
                                    slab_error *err)
{
    uint64_t most;
    if (!slab_json_token_uint(value, &most) || !most)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "storage option \"max_concurrency\" must be a positive whole number");
    if (!options->max_concurrency || most < options->max_concurrency)
        options->max_concurrency = most;
    return SLAB_OK;
}

static const struct option *option_named(const char *name)
{
    for (const struct option *option = known; option < known + SLAB_COUNT(known); option++)
        if (slab_word_among(name, option->names)) return option;
    return NULL;
}

static slab_status read_setting(slab_storage_options *options, const struct option *option,
                                const char *name, slab_json_token value, unsigned services,
                                slab_error *err)
{
    const char *text = NULL;
    if (slab_json_token_type(value))
        SLAB_TRY(read_value(&options->arena, name, value, option->kind, &text, err));
    for (int id = 0; text && id < SLAB_SERVICE_COUNT; id++)
        if (services & 1U << id) *(const char **)((char *)&options->of[id] + option->field) = text;
    if (option->field == FIELD(endpoint) && services & (services - 1))
        options->shared_endpoint = text;
    return SLAB_OK;
}

static slab_status read_option(slab_storage_options *options, const char *name,
                               slab_json_token value, unsigned services, slab_error *err)
{
    char type = slab_json_token_type(value);
    if (type == '{' && strcmp(name, "headers") == 0 && services & HTTP)
        return read_headers(options, value, err);
    if (type == '{' && strcmp(name, "query") == 0) return read_queries(options, value, err);
    if (type && strcmp(name, "trusted_hosts") == 0) return read_hosts(options, value, err);
    if (type && strcmp(name, "max_concurrency") == 0) return read_concurrency(options, value, err);
    if (slab_word_among(name, "client_id client_secret tenant_id session") ||
        (type == '{' && strcmp(name, "token") == 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "storage option \"%s\" needs the provider's library: pass an adapter from "
                         "hyperslab.credentials as `credentials`",
                         name);
    const struct option *option = option_named(name);
    if (option && option->services & services)
        return read_setting(options, option, name, value, option->services & services, err);
    /* These are accepted where they ask for what happens anyway. */
    if (slab_word_among(name, ignored) ||
        (!type && slab_word_among(name, "headers trusted_hosts max_concurrency")) ||
        (strcmp(name, "version_aware") == 0 && (!type || type == 'f' || type == '0')) ||
        (strcmp(name, "signature_version") == 0 &&
         slab_word_among(slab_json_token_word(value).text, "s3v4 v4")))
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT, "unknown storage option \"%.64s\"", name);
}

static bool is_client_group(const char *name)
{
    return slab_word_among(name, "client_kwargs config_kwargs");
}

/* The services whose options may be nested under `name`. */
static unsigned group_of(const char *name)
{
    const slab_scheme *scheme = slab_scheme_named(name, strlen(name));
    return is_client_group(name) ? ALL : scheme && scheme->is_remote ? 1U << scheme->service : 0;
}

/* The clouds that `object` has options for which no other service takes. */
static unsigned clouds_named(slab_json_token object)
{
    unsigned found = 0;
    for (slab_json_items items = slab_json_token_items(object); slab_json_items_next(&items);) {
        slab_json_word name = slab_json_token_word(items.name);
        const struct option *option = option_named(name.text);
        if (is_client_group(name.text)) found |= clouds_named(items.value);
        if (option && slab_json_token_type(items.value) &&
            !(option->services & (option->services - 1)))
            found |= option->services & ~HTTP;
    }
    return found;
}

static bool has(slab_json_token object, const char *name)
{
    return slab_json_token_type(slab_json_token_get(object, name));
}

/* "token" and "endpoint_url" mean something to several services. Beside an S3 key they are S3's, so
 * that a session token is never sent to Google; and only s3fs has them under client_kwargs. */
static unsigned services_meant(slab_json_token object, const char *name, unsigned services,
                               bool in_client)
{
    bool for_s3 = in_client || has(object, "key") || has(object, "username") ||
                  has(object, "aws_access_key_id");
    return for_s3 && services & S3 && slab_word_among(name, "token endpoint_url") ? S3 : services;
}

/* Plain names come first, so that those nested under a protocol override them. */
static slab_status read_group(slab_storage_options *options, slab_json_token object,
                              unsigned services, const char *group_name, slab_error *err)
{
    for (int nested = 0; nested < 2; nested++) {
        for (slab_json_items items = slab_json_token_items(object); slab_json_items_next(&items);) {
            slab_json_word word = slab_json_token_word(items.name);
            const char *name = word.text;
            unsigned group = group_of(name);
            char type = slab_json_token_type(items.value);
            if (nested != (group != 0) ||
                (strcmp(group_name, FROM_CALLBACK) == 0 && strcmp(name, "expires") == 0))
                continue;
            if (!group)
                SLAB_TRY(read_option(
                    options, name, items.value,
                    services_meant(object, name, services, is_client_group(group_name)), err));
            if (!type || !(group & services)) continue;
            if (type != '{')
                return slab_fail(err, SLAB_ERR_ARGUMENT, "storage option \"%s\" must be a mapping",
                                 name);
            SLAB_TRY(read_group(options, items.value, group & services, name, err));
        }
    }
    return SLAB_OK;
}

slab_status slab_storage_options_parse(slab_storage_options *options, const char *json,
                                       slab_service_id only, slab_error *err)
{
    slab_json_token root;
    if (strcmp(json, "null") == 0) return SLAB_OK;
    if (slab_json_token_parse(json, strlen(json), &root, NULL) != SLAB_OK)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "storage options must be a JSON object");
    if (only == SLAB_SERVICE_COUNT) {
        unsigned named = clouds_named(root) | (has(root, "token") ? GCS : 0);
        options->endpoint_is_for = named ? named : ALL;
        return read_group(options, root, ALL, "", err);
    }
    slab_json_token expires = slab_json_token_get(root, "expires");
    if (slab_json_token_type(expires) &&
        !(slab_json_token_double(expires, &options->expires) && options->expires > 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "\"expires\" must be seconds since 1970");
    return read_group(options, root, 1U << only, FROM_CALLBACK, err);
}

void slab_storage_options_release(slab_storage_options *options)
{
    slab_url_secrets_release(&options->queries);
    slab_arena_release(&options->arena);
}
