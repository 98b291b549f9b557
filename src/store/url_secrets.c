#include "store/url_secrets.h"

#include "base/mem.h"
#include "store/url.h"

#include <strings.h>

#define ORIGIN_SIZE 320 /* a host has at most 253 characters */

static bool is_one_of(const char *parameter, const char *const *starts)
{
    while (*starts && strncasecmp(parameter, *starts, strlen(*starts)) != 0) starts++;
    return *starts != NULL;
}

static const char *next_parameter(const char *at)
{
    at += strcspn(at, "&#");
    return *at == '&' ? at + 1 : "";
}

slab_hash slab_url_secrets_identity(slab_hash before, const char *query)
{
    static const char *const signatures[] = {
        "sig=", "signature=", "x-amz-signature=", "x-goog-signature=", NULL};
    static const char *const signing[] = {"sig=",
                                          "sv=",
                                          "ss=",
                                          "srt=",
                                          "sp=",
                                          "se=",
                                          "st=",
                                          "spr=",
                                          "sr=",
                                          "sip=",
                                          "si=",
                                          "skoid=",
                                          "sktid=",
                                          "skt=",
                                          "ske=",
                                          "sks=",
                                          "skv=",
                                          "sdd=",
                                          "scid=",
                                          "saoid=",
                                          "suoid=",
                                          "x-amz-",
                                          "x-goog-",
                                          "signature=",
                                          "expires=",
                                          "awsaccesskeyid=",
                                          "googleaccessid=",
                                          "policy=",
                                          "key-pair-id=",
                                          NULL};
    bool is_signed = false;
    for (const char *at = query; *at; at = next_parameter(at))
        is_signed |= is_one_of(at, signatures);
    for (const char *at = query; *at; at = next_parameter(at)) {
        size_t size = strcspn(at, "&#");
        if (size && !(is_signed && is_one_of(at, signing)))
            before = slab_hash_more(before, at, size);
    }
    return before;
}

slab_status slab_url_secrets_add(slab_url_secrets *queries, const char *url, const char *query,
                                 slab_error *err)
{
    struct slab_query added = {slab_strdup(url), slab_strdup(query)};
    uint64_t index = queries->count;
    slab_status rc = added.url && added.query ? SLAB_OK : slab_fail_memory(err);
    if (rc == SLAB_OK && slab_dict_get(&queries->by_url, url, strlen(url), &index)) {
        struct slab_query replaced = queries->items[index];
        if (slab_hash_equal(slab_url_secrets_identity((slab_hash){0}, replaced.query),
                            slab_url_secrets_identity((slab_hash){0}, query))) {
            queries->items[index] = added;
            added = replaced;
        } else {
            rc = slab_fail(err, SLAB_ERR_UNSUPPORTED,
                           "%s is named with two different queries, but the objects of one dataset "
                           "must differ in their paths",
                           url);
        }
    } else if (rc == SLAB_OK) {
        rc = slab_grow(&queries->items, &queries->capacity, index + 1, sizeof added, err);
        if (rc == SLAB_OK) rc = slab_dict_put(&queries->by_url, url, strlen(url), index, err);
        if (rc == SLAB_OK) {
            queries->items[queries->count++] = added;
            return SLAB_OK;
        }
    }
    slab_free(added.url);
    slab_free(added.query);
    return rc;
}

slab_status slab_url_secrets_check_bare(const slab_url_secrets *queries, const char *url,
                                        slab_error *err)
{
    uint64_t place;
    slab_hash none = {0};
    if (!slab_dict_get(&queries->by_url, url, strlen(url), &place) ||
        slab_hash_equal(slab_url_secrets_identity(none, queries->items[place].query), none))
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT,
                     "%s is named both with a query and without, but the objects of one dataset "
                     "must differ in their paths",
                     url);
}

void slab_url_secrets_release(slab_url_secrets *queries)
{
    for (size_t i = 0; i < queries->count; i++) {
        slab_free(queries->items[i].url);
        slab_free(queries->items[i].query);
    }
    slab_free(queries->items);
    slab_dict_release(&queries->by_url);
    *queries = (slab_url_secrets){0};
}

static const char *find_above(const slab_url_secrets *queries, const char *url)
{
    const char *path = slab_url_path(url);
    for (const char *end = path + strlen(path); end; end = memrchr(path, '/', end - path)) {
        uint64_t index;
        if (slab_dict_get(&queries->by_url, url, (size_t)(end - url), &index))
            return queries->items[index].query;
    }
    return NULL;
}

const char *slab_url_secrets_find(const slab_url_secrets *queries, const char *url)
{
    if (!queries || !queries->count) return NULL;
    const char *found = find_above(queries, url);
    /* The query of a glob covers the folder that is listed for it. */
    for (size_t i = 0; !found && i < queries->count; i++) {
        const char *pattern = queries->items[i].url, *path = slab_url_path(pattern);
        size_t plain = strcspn(path, "*?[");
        if (!path[plain] || *pattern == '@') continue;
        size_t size = (size_t)((const char *)memrchr(path, '/', plain) - pattern);
        if (strncmp(url, pattern, size) == 0 && (url[size] == '/' || !url[size]))
            found = queries->items[i].query;
    }
    return found;
}

/* The key of an allowed host is "@" and its origin, in lower case, which no url can be. */
static bool origin_key(const char *url, char key[ORIGIN_SIZE])
{
    size_t size = strcmp(url, "*") == 0 ? 1 : (size_t)(slab_url_path(url) - url);
    if (!size || size + 2 > ORIGIN_SIZE) return false;
    key[0] = '@';
    for (size_t i = 0; i < size; i++)
        key[i + 1] = (char)(url[i] >= 'A' && url[i] <= 'Z' ? url[i] - 'A' + 'a' : url[i]);
    key[size + 1] = '\0';
    return true;
}

static bool has_origin(const slab_url_secrets *queries, const char *url)
{
    char key[ORIGIN_SIZE];
    uint64_t unused;
    return origin_key(url, key) && slab_dict_get(&queries->by_url, key, strlen(key), &unused);
}

slab_status slab_url_secrets_allow(slab_url_secrets *queries, const char *url, slab_error *err)
{
    char key[ORIGIN_SIZE];
    if (has_origin(queries, url) || !origin_key(url, key)) return SLAB_OK;
    return slab_url_secrets_add(queries, key, "", err);
}

bool slab_url_secrets_allows(const slab_url_secrets *queries, const char *url)
{
    return queries && (has_origin(queries, url) || has_origin(queries, "*"));
}

slab_status slab_url_secrets_inherit(slab_url_secrets *to, const slab_url_secrets *from,
                                     const char *url, slab_error *err)
{
    const char *secret = slab_url_secrets_find(from, url);
    if (secret) SLAB_TRY(slab_url_secrets_add(to, url, secret, err));
    return slab_url_secrets_allows(from, url) ? slab_url_secrets_allow(to, url, err) : SLAB_OK;
}
