/* Where virtual chunks may point. */
#include "format/icechunk/icechunk.h"

#include "base/mem.h"
#include "store/url.h"

#include <string.h>

slab_status slab_icechunk_add_prefixes(const slab_format_request *request, slab_buf *rules,
                                       slab_error *err)
{
    for (size_t i = 0; i < request->options.virtual_count; i++) {
        char *url;
        SLAB_TRY(slab_url_resolve(request->options.virtual_prefixes[i], NULL,
                                  &request->manifest->queries, &url, err));
        slab_buf_le(rules, 0, 1);
        slab_buf_add(rules, url, strlen(url) + 1);
        slab_free(url);
    }
    return slab_buf_status(rules, err);
}

static const char *take_text(slab_cursor *rules)
{
    size_t left = slab_cursor_left(rules);
    return left ? (const char *)slab_cursor_take(rules, strnlen((const char *)rules->at, left) + 1)
                : NULL;
}

/* Appends the location with a container's name replaced by its prefix. */
static void expand(slab_cursor rules, const char *location, slab_buf *out)
{
    const char *rest = slab_starts_with(location, "vcc://") ? location + 6 : NULL, *name, *prefix;
    while (rest && (name = take_text(&rules)) && (prefix = take_text(&rules))) {
        size_t size = strlen(name);
        if (!size || !*prefix || strncmp(rest, name, size) != 0 || rest[size] != '/') continue;
        slab_buf_text(out, prefix);
        location = rest + size + (strchr(prefix, 0)[-1] == '/');
        break;
    }
    slab_buf_text(out, location);
}

static bool is_allowed(slab_cursor rules, const char *url)
{
    for (const char *dots = url; (dots = strstr(dots, "/..")); dots++)
        if (!dots[3] || dots[3] == '/') return false;
    for (const char *name, *prefix; (name = take_text(&rules)) && (prefix = take_text(&rules));) {
        size_t size = strlen(prefix);
        if (!*name && size && strncmp(url, prefix, size) == 0 &&
            (!url[size] || url[size] == '/' || prefix[size - 1] == '/'))
            return true;
    }
    return false;
}

void slab_icechunk_follow(slab_cursor rules, const char *repository, const char *location,
                          slab_buf *out)
{
    slab_buf full = {0}, plain = {0};
    char *url = NULL;
    expand(rules, location, &full);
    /* Resolving unescapes a web address itself. A path that is unescaped is no URL any more. */
    if (full.size && !slab_url_is_http(full.data)) {
        size_t skip = slab_starts_with(full.data, "file:///") ? strlen("file://") : 0;
        slab_url_unescape(&plain, full.data + skip, full.size - skip);
    }
    const char *text = plain.size ? plain.data : full.data;
    slab_status rc = full.size && strstr(full.data, "://")
                         ? slab_url_resolve_link(text, NULL, NULL, &url, NULL)
                         : SLAB_ERR_FORMAT;
    if (rc != SLAB_OK || slab_url_is_in_process(url))
        slab_buf_printf(out, "%cthe virtual chunk at \"%s\" is in no store that can be read",
                        SLAB_TARGET_REFUSED, location);
    else if (slab_url_is_path(url) && !slab_url_may_name_files(repository))
        slab_buf_printf(out, "%ca remote repository may not point at the local file %s",
                        SLAB_TARGET_REFUSED, url);
    else if (!is_allowed(rules, url))
        slab_buf_printf(out, "%ca virtual chunk is in %s; to allow that, name a prefix of it in %s",
                        SLAB_TARGET_REFUSED, url, "`virtual`");
    else
        slab_buf_printf(out, "%c%s", SLAB_TARGET_URL, url);
    out->failed |= full.failed || plain.failed || rc == SLAB_ERR_MEMORY;
    slab_free(url);
    slab_buf_release(&full);
    slab_buf_release(&plain);
}
