/* Wildcards, for every store that can list. As in a shell, none matches a leading dot. A name that
 * exists as written is never taken for a pattern, so "run[1]/a*.nc" finds what it should. */
#include "base/mem.h"
#include "store/listing.h"
#include "store/local_list.h"
#include "store/schemes.h"
#include "store/url.h"

#include <errno.h>

#define WILDCARDS "*?["

static bool step_ends(const char *text)
{
    return !*text || *text == '/';
}

/* Takes one UTF-8 character, as a number that sorts as code points do. fnmatch would depend on the
 * locale. */
static uint32_t take_char(const char **text)
{
    uint32_t value = (unsigned char)*(*text)++;
    while (value >= 0xc0 && value < 1U << 24 && (**text & 0xc0) == 0x80)
        value = value << 8 | (unsigned char)*(*text)++;
    return value;
}

/* Takes one item of a pattern other than "*", and says whether it matches `wanted`. */
static bool take_item(const char **pattern, uint32_t wanted)
{
    uint32_t first = take_char(pattern);
    if (first == '?') return true;
    if (first != '[') return first == wanted;
    const char *at = *pattern;
    bool negated = *at == '!' || *at == '^', found = false;
    at += negated;
    do {
        if (step_ends(at)) return wanted == '[';
        uint32_t low = take_char(&at), high = low;
        if (*at == '-' && at[1] != ']' && !step_ends(at + 1)) {
            at++;
            high = take_char(&at);
        }
        found |= low <= wanted && wanted <= high;
    } while (*at != ']');
    *pattern = at + 1;
    return found != negated;
}

/* Compares the first steps of two paths. */
static bool step_matches(const char *pattern, const char *name)
{
    if (*name == '.' && *pattern != '.') return false;
    const char *after_star = NULL, *resume = NULL;
    while (!step_ends(name)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (step_ends(pattern) || !take_item(&pattern, take_char(&name))) {
            if (!after_star) return false;
            take_char(&resume);
            pattern = after_star;
            name = resume;
        }
    }
    return step_ends(pattern + strspn(pattern, "*"));
}

static const char *next_step(const char *path)
{
    path = strchrnul(path, '/');
    return path + (*path == '/');
}

static bool is_any_depth(const char *pattern)
{
    return slab_starts_with(pattern, "**") && step_ends(pattern + 2);
}

static bool path_matches(const char *pattern, const char *path)
{
    const char *after_stars = NULL, *resume = NULL;
    while (*path) {
        if (is_any_depth(pattern)) {
            after_stars = pattern = next_step(pattern);
            resume = path;
        } else if (*pattern && step_matches(pattern, path)) {
            pattern = next_step(pattern);
            path = next_step(path);
        } else {
            if (!after_stars || *resume == '.') return false;
            pattern = after_stars;
            path = resume = next_step(resume);
        }
    }
    return !*pattern;
}

/* In these `folder` is a url, or empty for the root of the file system. */
static slab_status list(const slab_io *io, const char *folder, const char *start, bool recursive,
                        slab_listing *out, slab_error *err)
{
    const char *url = *folder ? folder : "/";
    return slab_scheme_list(io, url, start, recursive, out, err);
}

/* Whether `path` is a link to a folder on the way to it. A wildcard that matched
 * those would find the same files again, without end. */
static bool leads_back(char *path)
{
    struct stat target, above;
    if (lstat(path, &target) != 0 || !S_ISLNK(target.st_mode)) return false;
    if (stat(path, &target) != 0) return false;
    bool same = false;
    for (char *slash = path;
         !same && S_ISDIR(target.st_mode) && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        same = stat(path, &above) == 0 && above.st_ino == target.st_ino &&
               above.st_dev == target.st_dev;
        *slash = '/';
    }
    return same;
}

static slab_status add_match(slab_listing *out, const char *folder, const char *name,
                             bool is_folder, bool by_wildcard, slab_error *err)
{
    SLAB_TRY(slab_listing_add(out, folder, name, is_folder, err));
    char *url = out->items[out->count - 1].name;
    if (by_wildcard && slab_url_is_path(url) && leads_back(url)) {
        slab_free(url);
        out->count--;
    }
    return SLAB_OK;
}

/* One deep listing serves all that follows a "**". Folders show as the beginnings of its paths. */
static slab_status expand_deep(const slab_io *io, const char *folder, const char *pattern,
                               slab_listing *out, slab_error *err)
{
    slab_listing below = {0};
    slab_status rc = list(io, folder, "", true, &below, err);
    for (size_t i = 0; rc == SLAB_OK && i < below.count; i++) {
        char *path = below.items[i].name, *slash = NULL;
        do {
            if (slash) *slash = '\0';
            if (path_matches(pattern, path)) rc = add_match(out, folder, path, slash, true, err);
        } while (rc == SLAB_OK && (slash = strrchr(path, '/')));
    }
    slab_listing_release(&below);
    return rc;
}

/* The names in `folder` that may match one step. */
static slab_status candidates(const slab_io *io, const char *folder, const char *step, bool last,
                              slab_listing *out, slab_error *err)
{
    size_t plain = strcspn(step, WILDCARDS);
    if (!step[plain] && !last) return slab_listing_add(out, NULL, step, true, err);
    bool local = !*folder || slab_url_is_path(folder);
    char *text = local ? slab_sprintf("%s/%s", folder, step) : slab_memdup(step, plain);
    if (!text) return slab_fail_memory(err);
    struct stat about;
    slab_status rc = SLAB_OK;
    if (local && lstat(text, &about) == 0) {
        bool is_folder = stat(text, &about) == 0 && S_ISDIR(about.st_mode);
        rc = slab_listing_add(out, NULL, step, is_folder, err);
    } else if (!local || step[plain]) {
        rc = list(io, folder, local ? "" : text, false, out, err);
    } else {
        rc = slab_local_check_absent(text, errno, err);
    }
    slab_free(text);
    return rc;
}

/* Appends the matches of one step in `folder`. */
static slab_status expand_step(const slab_io *io, const char *folder, const char *pattern,
                               slab_listing *out, slab_error *err)
{
    char *step = slab_memdup(pattern, strcspn(pattern, "/"));
    if (!step) return slab_fail_memory(err);
    bool last = !*next_step(pattern), literal = false;
    /* A link that cannot be followed is listed as a file. The next step tells the two apart. */
    bool local = !*folder || slab_url_is_path(folder);
    slab_listing names = {0};
    slab_status rc = candidates(io, folder, step, last, &names, err);
    for (size_t i = 0; i < names.count; i++) literal |= strcmp(names.items[i].name, step) == 0;
    for (size_t i = 0; rc == SLAB_OK && i < names.count; i++) {
        const struct slab_listed *item = &names.items[i];
        bool matches = literal ? strcmp(item->name, step) == 0 : step_matches(step, item->name);
        if (matches && (last || local || item->is_folder))
            rc = add_match(out, folder, item->name, item->is_folder, !literal, err);
    }
    slab_listing_release(&names);
    slab_free(step);
    return rc;
}

static slab_status expand(const slab_io *io, const char *pattern, slab_listing *out,
                          slab_error *err)
{
    const char *path = slab_url_path(pattern);
    slab_listing folders = {0};
    slab_status rc = slab_listing_add(&folders, NULL, pattern, true, err);
    if (rc == SLAB_OK) folders.items[0].name[path - pattern] = '\0';
    for (const char *step = path + 1; rc == SLAB_OK && folders.count; step = next_step(step)) {
        slab_listing deeper = {0}, *into = *next_step(step) ? &deeper : out;
        for (size_t i = 0; rc == SLAB_OK && i < folders.count; i++) {
            rc = is_any_depth(step) ? expand_deep(io, folders.items[i].name, step, out, err)
                                    : expand_step(io, folders.items[i].name, step, into, err);
        }
        slab_listing_release(&folders);
        folders = deeper;
    }
    slab_listing_release(&folders);
    return rc;
}

slab_status slab_store_glob(const slab_io *io, const char *pattern, slab_listing *out,
                            slab_error *err)
{
    struct stat about;
    const char *path = slab_url_path(pattern);
    if (!strpbrk(path, WILDCARDS) || (slab_url_is_path(pattern) && lstat(pattern, &about) == 0))
        return slab_listing_add(out, NULL, pattern, false, err);
    size_t first = out->count;
    slab_status rc = expand(io, pattern, out, err);
    /* Where there is no listing, brackets can only be part of a name. */
    bool unlisted = rc == SLAB_ERR_UNSUPPORTED || rc == SLAB_ERR_DENIED;
    if (unlisted && out->count == first && !strchr(path, '*'))
        return slab_listing_add(out, NULL, pattern, false, err);
    if (rc != SLAB_OK) return rc;
    if (out->count == first)
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "no files to open: nothing matches %s", pattern);
    slab_listing_sort(out, first);
    return SLAB_OK;
}
