#include "base/log.h"

#include "base/checked.h"
#include "base/redact.h"
#include "base/system.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *const names[] = {"off", "error", "warning", "info", "debug", "trace"};

static int level_named(const char *name)
{
    for (size_t level = 0; level < SLAB_COUNT(names); level++)
        if (strcasecmp(name, names[level]) == 0) return (int)level;
    slab_log_line(SLAB_LOG_ERROR,
                  "HYPERSLAB_LOG must be off, error, warning, info, debug or trace");
    return 0;
}

bool slab_log_enabled(slab_log_level level)
{
    static atomic_int wanted = -1;
    if (wanted < 0) {
        const char *name = getenv("HYPERSLAB_LOG");
        wanted = name && *name ? level_named(name) : 0;
    }
    return (int)level <= wanted;
}

void slab_log_line(slab_log_level level, const char *format, ...)
{
    int number = errno;
    char line[2048];
    long long now = (long long)(slab_wall_clock() * 1e3) % (24LL * 3600 * 1000);
    int start =
        snprintf(line, sizeof line, "hyperslab %02lld:%02lld:%02lld.%03lld %d %s: ", now / 3600000,
                 now / 60000 % 60, now / 1000 % 60, now % 1000, (int)gettid(), names[level]);
    va_list args;
    va_start(args, format);
    vsnprintf(line + start, sizeof line - (size_t)start, format, args);
    va_end(args);
    slab_redact(line + start);
    size_t size = strlen(line);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == 0x7f) line[i] = '?';
    line[size] = '\n';
    /* One write keeps threads' lines apart, and takes no lock that a fork could leave held. */
    ssize_t wrote = write(STDERR_FILENO, line, size + 1);
    (void)wrote;
    errno = number;
}

slab_status slab_log_outcome(const char *operation, const char *url, slab_status rc,
                             const slab_error *err)
{
    bool usual = rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_EXISTS || rc == SLAB_ERR_UNSUPPORTED ||
                 rc == SLAB_ERR_CANCELLED;
    if (rc == SLAB_OK)
        slab_log(SLAB_LOG_DEBUG, "%s %s", operation, url);
    else
        slab_log(usual ? SLAB_LOG_DEBUG : SLAB_LOG_ERROR, "%s failed: %s", operation,
                 err ? err->message : url);
    return rc;
}
