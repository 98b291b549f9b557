#include "base/error.h"

#include "base/log.h"
#include "base/redact.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Stores "<head>: <tail>", or `head` alone. The tail is the cause, so a long head gives way. */
static void join(slab_error *err, char *head, const char *tail)
{
    slab_redact(head);
    const int room = (int)sizeof err->message - 8;
    int tail_size = (int)strnlen(tail, (size_t)room - 200);
    bool cut = (int)strlen(head) > room - tail_size;
    char message[sizeof err->message];
    if (snprintf(message, sizeof message, "%.*s%s: %.*s", room - tail_size, head, cut ? "..." : "",
                 tail_size, tail) > 0)
        memcpy(err->message, message, sizeof message);
}

void slab_error_set(slab_error *err, slab_status code, const char *format, ...)
{
    if (!err) return;
    char message[sizeof err->message]; /* an argument may be the old message */
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    slab_redact(message);
    err->code = code;
    memcpy(err->message, message, strlen(message) + 1);
}

void slab_error_prefix(slab_error *err, const char *format, ...)
{
    if (!err) return;
    char head[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(head, sizeof head, format, args);
    va_end(args);
    join(err, head, err->message);
}

static slab_status status_of(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR: return SLAB_ERR_NOT_FOUND;
    case EACCES:
    case EPERM: return SLAB_ERR_DENIED;
    case EEXIST: return SLAB_ERR_EXISTS;
    case ENOMEM: return SLAB_ERR_MEMORY;
    default: return SLAB_ERR_STORE;
    }
}

slab_status slab_fail_errno(slab_error *err, int number, const char *format, ...)
{
    if (err) {
        char head[sizeof err->message], reason[128];
        va_list args;
        va_start(args, format);
        vsnprintf(head, sizeof head, format, args);
        va_end(args);
        err->code = status_of(number);
        join(err, head, strerror_r(number, reason, sizeof reason));
    }
    return status_of(number);
}

slab_status slab_error_copy(slab_error *err, const slab_error *from)
{
    if (err && err != from) *err = *from;
    return from->code;
}

void slab_warn(const slab_warner *warner, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    slab_redact(message);
    if (warner && warner->fn) slab_log(SLAB_LOG_WARNING, "%s", message);
    if (warner && warner->fn)
        warner->fn(warner->arg, message);
    else
        fprintf(stderr, "hyperslab: %s\n", message);
}
