/* From what a user or a source wrote to a url. */
#include "base/checked.h"
#include "base/mem.h"
#include "store/schemes.h"
#include "store/url.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* Appends the steps of `path` to a url whose first `root` bytes cannot be left. ".." undoes a step
 * only while `may_undo`, because on disk it leads elsewhere after a symbolic link. */
static void add_steps(slab_buf *url, size_t root, const char *path, bool may_undo)
{
    while (*path && !url->failed) {
        size_t size = strcspn(path, "/");
        if (size == 2 && slab_starts_with(path, "..") && may_undo) {
            const char *slash = url->size > root ? strrchr(url->data + root, '/') : NULL;
            if (slash) slab_buf_truncate(url, (size_t)(slash - url->data));
        } else if (size > 1 || (size == 1 && *path != '.')) {
            slab_buf_text(url, "/");
            slab_buf_add(url, path, size);
            may_undo &= root > 0;
        }
        path += size + (path[size] == '/');
    }
}

/* Appends the home folder that `text` starts with, if it does, and returns the rest. */
static const char *add_home(slab_buf *url, const char *text)
{
    size_t size = strcspn(text, "/");
    char name[LOGIN_NAME_MAX] = "", room[4096];
    if (text[0] != '~' || size > sizeof name) return text;
    memcpy(name, text + 1, size - 1);
    const char *home = *name ? NULL : getenv("HOME");
    if (!home) {
        struct passwd entry, *found = NULL;
        if (*name) getpwnam_r(name, &entry, room, sizeof room, &found);
        if (!*name) getpwuid_r(getuid(), &entry, room, sizeof room, &found);
        if (!found) return text;
        home = found->pw_dir;
    }
    add_steps(url, 0, home, false);
    return text + size;
}

static slab_status resolve_path(const char *text, const char *base, slab_buf *url, slab_error *err)
{
    const char *rest = add_home(url, text);
    if (rest != text || text[0] == '/') {
        add_steps(url, 0, rest, false);
    } else if (base && !slab_url_is_path(base)) {
        slab_buf_text(url, base);
        add_steps(url, (size_t)(slab_url_path(base) - base), text, true);
    } else {
        char folder[PATH_MAX];
        if (!base && !getcwd(folder, sizeof folder))
            return slab_fail_errno(err, errno, "the working directory");
        add_steps(url, 0, base ? base : folder, false);
        add_steps(url, 0, text, !base); /* getcwd gives a path without links */
    }
    if (!url->size) slab_buf_text(url, "/");
    return SLAB_OK;
}

/* fsspec writes file URLs as they are and pathlib escapes them, so both readings are in use. */
static slab_status resolve_file_url(const char *path, const char *base, slab_buf *url,
                                    slab_error *err)
{
    if (slab_starts_with(path, "localhost/")) path += strlen("localhost");
    SLAB_TRY(resolve_path(path, base, url, err));
    const char *mode = strstr(path, "#mode="); /* netCDF-C's */
    if (!url->data || !(mode || strchr(path, '%')) || access(url->data, F_OK) == 0) return SLAB_OK;
    slab_buf plain = {0};
    slab_url_unescape(&plain, path, mode ? (size_t)(mode - path) : strlen(path));
    slab_buf_truncate(url, 0);
    slab_status rc = slab_buf_status(&plain, err);
    if (rc == SLAB_OK) rc = resolve_path(plain.data, base, url, err);
    slab_buf_release(&plain);
    return rc;
}

/* Where the query starts, or the end. Outside HTTP a "?" is a wildcard unless "name=" follows. */
static const char *query_of(const char *text, bool http)
{
    const char *mark = strchrnul(text, '?');
    for (; *mark && !http; mark = strchrnul(mark + 1, '?')) {
        size_t name = strspn(mark + 1, SLAB_URL_LETTERS SLAB_URL_DIGITS "-_");
        if (name && mark[1 + name] == '=') break;
    }
    return mark;
}

/* `url` holds "scheme://" and `text` is what followed that. */
static slab_status resolve_remote(const char *text, slab_url_secrets *queries, slab_buf *url,
                                  slab_error *err)
{
    SLAB_TRY(slab_buf_status(url, err));
    bool http = slab_url_is_http(url->data);
    const char *query = query_of(text, http), *end = query;
    const char *path = text + SLAB_MIN(strcspn(text, "/"), (size_t)(query - text));
    const char *at = memrchr(text, '@', (size_t)(path - text));
    const char *host = http && at ? at + 1 : text;
    if (host == path) return slab_fail(err, SLAB_ERR_ARGUMENT, "a URL names no host or bucket");
    if (!http && memchr(text, ':', (size_t)(path - text)))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "%s URLs start with a bucket: give keys and endpoints in storage_options",
                         url->data);

    /* "#mode=bytes" is netCDF-C's. Any other "#" is part of a name. */
    const char *mode = strstr(path, "#mode=");
    if (mode && mode < end) end = mode;
    while (end > path && end[-1] == '/') end--;
    slab_buf_add(url, host, (size_t)(path - host));
    if (http) slab_url_unescape_path(url, path, (size_t)(end - path));
    if (!http) slab_buf_add(url, path, (size_t)(end - path));

    slab_buf secret = {0};
    if (*query) slab_buf_add(&secret, query + 1, strcspn(query + 1, "#"));
    if (host != text) slab_buf_printf(&secret, "#%.*s", (int)(host - 1 - text), text);
    slab_status rc = secret.failed || url->failed ? slab_fail_memory(err) : SLAB_OK;
    if (rc == SLAB_OK && secret.size && queries)
        rc = slab_url_secrets_add(queries, url->data, secret.data, err);
    slab_buf_release(&secret);
    return rc;
}

static size_t scheme_size(const char *text)
{
    return strspn(text, SLAB_URL_LETTERS SLAB_URL_DIGITS "+-.");
}

static slab_status resolve(const char *text, const char *base, slab_url_secrets *queries,
                           slab_buf *url, slab_error *err)
{
    if (!*text) return slab_fail(err, SLAB_ERR_ARGUMENT, "a path or URL is empty");
    size_t size = scheme_size(text);
    if (size && slab_starts_with(text + size, "::") && strstr(text, "://"))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "chained URLs are not supported: leave out \"%.*s::\"", (int)size, text);
    if (!size || !slab_starts_with(text + size, "://")) {
        if (slab_starts_with(text, "file:/")) return resolve_file_url(text + 5, base, url, err);
        return resolve_path(text, base, url, err);
    }
    const slab_scheme *scheme = slab_scheme_named(text, size);
    if (!scheme)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "%.*s:// is not supported: use a path, http(s), s3, gs, az or abfs(s)",
                         (int)size, text);
    if (scheme->is_path) return resolve_file_url(text + size + 3, base, url, err);
    slab_buf_printf(url, "%s://", scheme->name);
    return resolve_remote(text + size + 3, queries, url, err);
}

slab_status slab_url_resolve_link(const char *text, const char *base, slab_url_secrets *queries,
                                  char **url, slab_error *err)
{
    slab_buf buf = {0};
    slab_status rc = resolve(text, base, queries, &buf, err);
    if (rc == SLAB_OK) rc = slab_buf_status(&buf, err);
    if (rc != SLAB_OK) slab_buf_release(&buf);
    *url = rc == SLAB_OK ? buf.data : NULL;
    return rc;
}

/* A URL that was pasted or read from a file comes with spaces, quotes, a byte order mark or a line
 * end, and one that passed through a path type has lost a slash. Appends it without those faults,
 * or nothing if `text` is no remote URL. */
static void mend_url(const char *text, slab_buf *out)
{
    const char *start = text + (slab_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    start += strspn(start, " \t\r\n");
    const char *closing = *start == '"' ? "\"" : *start == '\'' ? "'" : *start == '<' ? ">" : "";
    start += strlen(closing);
    size_t size = scheme_size(start);
    const slab_scheme *scheme = slab_scheme_named(start, size);
    if (!scheme || !scheme->is_remote || !slab_starts_with(start + size, ":/")) return;
    const char *rest = start + size + 2, *end = rest + strlen(rest);
    if (*rest != '/' && access(text, F_OK) == 0) return;
    rest += *rest == '/';
    /* A key may end in a space, but the URL of a web server would have it escaped. */
    const char *space = *closing || scheme->service == SLAB_SERVICE_HTTP ? " \t\r\n" : "\r\n";
    while (end > rest && strchr(space, end[-1])) end--;
    if (end > rest && end[-1] == *closing) end--;
    slab_buf_printf(out, "%s://%.*s", scheme->name, (int)(end - rest), rest);
}

slab_status slab_url_resolve(const char *text, const char *base, slab_url_secrets *queries,
                             char **url, slab_error *err)
{
    slab_buf mended = {0};
    mend_url(text, &mended);
    *url = NULL;
    slab_status rc = slab_buf_status(&mended, err);
    if (rc == SLAB_OK)
        rc = slab_url_resolve_link(mended.size ? mended.data : text, base, queries, url, err);
    if (rc == SLAB_OK && mended.size && queries) rc = slab_url_secrets_allow(queries, *url, err);
    slab_buf_release(&mended);
    if (rc == SLAB_OK) return rc;
    slab_free(*url);
    *url = NULL;
    return rc;
}
