/* Lines on stderr, up to the level that HYPERSLAB_LOG names. Without it there are none. */
#ifndef SLAB_BASE_LOG_H
#define SLAB_BASE_LOG_H

#include "base/error.h"

typedef enum slab_log_level {
    SLAB_LOG_ERROR = 1, /* a request failed for good */
    SLAB_LOG_WARNING,   /* a retry, or a warning to the caller */
    SLAB_LOG_INFO,      /* credentials fetched, a redirect followed */
    SLAB_LOG_DEBUG,     /* an object opened, listed, written or removed */
    SLAB_LOG_TRACE      /* each request */
} slab_log_level;

/* The variable is read once, at the first call. */
bool slab_log_enabled(slab_log_level level);
/* Writes one line, with slab_redact applied and control characters replaced. Keeps errno. */
void slab_log_line(slab_log_level level, const char *format, ...) SLAB_PRINTF(2, 3);

/* Logs how an operation on `url` ended, and returns `rc`. An outcome that callers ask about, such
 * as an absent object, is no error. */
slab_status slab_log_outcome(const char *operation, const char *url, slab_status rc,
                             const slab_error *err);

/* Evaluates its arguments only if the line is wanted. */
#define slab_log(level, ...) (slab_log_enabled(level) ? slab_log_line(level, __VA_ARGS__) : (void)0)

#endif
