/* Doing something to each of many sources, side by side. */
#ifndef SLAB_BASE_PARALLEL_H
#define SLAB_BASE_PARALLEL_H

#include "base/pool.h"

/* How many sources to work on at once. Local ones each hold a descriptor, and a slot unless
 * their file system is slow; remote ones mostly wait. */
size_t slab_parallel_width(bool remote);

/* slab_parallel with at most `width` tasks begun and not ended. If several fail, the outcome is
 * that of the lowest index, whatever the timing. Without a pool they run on this thread, in order.
 */
SLAB_CHECK slab_status slab_parallel_bounded(slab_pool *pool, size_t count, size_t width,
                                             slab_task_fn task, void *arg, slab_error *err);

#endif
