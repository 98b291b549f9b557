/* Clocks, the machine's size, and what a fork changes. */
#ifndef SLAB_BASE_SYSTEM_H
#define SLAB_BASE_SYSTEM_H

#include "base/error.h"
#include "base/hash.h"

#include <pthread.h>

/* Seconds on a clock that never steps, and seconds since 1970. */
double slab_clock(void);
double slab_wall_clock(void);
/* Equal in two processes only if they have the same slab_clock. */
slab_hash slab_clock_identity(void);
/* Lets `seconds` pass on slab_clock. Nothing cuts it short. */
void slab_clock_sleep(double seconds);

/* For tests: what slab_clock and slab_clock_sleep do in place of the system's. NULL removes it. */
typedef struct slab_clock_source {
    double (*now)(void);
    void (*sleep)(double seconds);
} slab_clock_source;

void slab_clock_inject(const slab_clock_source *source);
/* The system's steady clock, for deadlines that the kernel or a library keeps. */
double slab_system_clock(void);

/* Waits on a default-initialised condition for at most `seconds`. */
void slab_cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *mutex, double seconds);

/* A count that rises whenever this thread reads from a disk, and not from the page cache. */
long slab_thread_disk_reads(void);
/* The cores and bytes this process may use, cgroup limits considered. */
int slab_usable_cores(void);
uint64_t slab_usable_memory(void);

/* Starts a joinable thread with every signal blocked. */
SLAB_CHECK slab_status slab_thread_start(pthread_t *thread, void *(*run)(void *), void *arg,
                                         slab_error *err);

/* A child abandons, without freeing, everything that has threads, locks or connections, and builds
 * it anew. This number differs from the parent's in a child. */
unsigned slab_fork_generation(void);

/* fork() waits while any thread is between these two. They go round calls into libraries that take
 * process-wide locks, such as OpenSSL, and never round a wait. They may nest. */
void slab_fork_hold(void);
void slab_fork_allow(void);

/* A size for a message, such as "154 MB". Rounds up, so that a suggested budget is enough. */
typedef struct slab_size_text {
    char text[24];
} slab_size_text;

slab_size_text slab_format_size(uint64_t bytes);

#endif
