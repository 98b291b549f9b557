/* Filling a caller's slab_error. Every function here accepts a NULL `err`. */
#ifndef SLAB_BASE_ERROR_H
#define SLAB_BASE_ERROR_H

#include "hyperslab.h"

#define SLAB_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

void slab_error_set(slab_error *err, slab_status code, const char *format, ...) SLAB_PRINTF(3, 4);

/* Sets the error and evaluates to `code`. A macro, so that analysers see the value. */
#define slab_fail(err, code, ...) (slab_error_set(err, code, __VA_ARGS__), (code))
#define slab_fail_memory(err) slab_fail(err, SLAB_ERR_MEMORY, "out of memory")

/* Puts "<text>: " before the message. */
void slab_error_prefix(slab_error *err, const char *format, ...) SLAB_PRINTF(2, 3);

/* Sets "<text>: <strerror(number)>" and returns the status, never SLAB_OK, that `number` means. */
slab_status slab_fail_errno(slab_error *err, int number, const char *format, ...) SLAB_PRINTF(3, 4);

/* Copies `from` and returns its code. */
slab_status slab_error_copy(slab_error *err, const slab_error *from);

/* Returns a failure to the caller. Only for functions that hold nothing to release. */
#define SLAB_TRY(call)                                                                             \
    do {                                                                                           \
        slab_status try_rc_ = (call);                                                              \
        if (try_rc_ != SLAB_OK) return try_rc_;                                                    \
    } while (0)

/* Where warnings go. */
typedef struct slab_warner {
    void (*fn)(void *arg, const char *message); /* NULL: stderr */
    void *arg;
} slab_warner;

void slab_warn(const slab_warner *warner, const char *format, ...) SLAB_PRINTF(2, 3);

#endif
