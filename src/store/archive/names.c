/* Which urls are those of archives and their members. */
#include "base/mem.h"
#include "base/words.h"
#include "store/archive/archive.h"
#include "store/url.h"

#include <string.h>
#include <strings.h>

size_t slab_archive_url_size(const char *url)
{
    const char *path = slab_url_path(url), *zip = strcasestr(path, ".zip/");
    if (zip) return (size_t)(zip + 4 - url);
    const char *slash = strrchr(path, '/');
    size_t size = slash ? strlen(slash) : 0; /* of "/a.nc", which must follow "/a.nc.gz" */
    bool gzip = size > 1 && (size_t)(slash - path) >= size + 3 &&
                strncasecmp(slash - 3, ".gz", 3) == 0 && memcmp(slash - 3 - size, slash, size) == 0;
    return gzip ? (size_t)(slash - url) : 0;
}

bool slab_archive_in_url(const char *url)
{
    return slab_archive_url_size(url) > 0;
}

bool slab_url_is_zip(const char *url)
{
    return slab_has_extension(slab_url_path(url), ".zip") && !slab_archive_url_size(url);
}

char *slab_url_of_content(const char *url)
{
    const char *name = strrchr(url, '/');
    if (!slab_has_extension(slab_url_path(url), ".gz") || slab_archive_url_size(url) ||
        strlen(name) == 4)
        return slab_strdup(url);
    return slab_sprintf("%s%.*s", url, (int)strlen(name) - 3, name);
}
