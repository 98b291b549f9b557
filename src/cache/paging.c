#include "cache/paging.h"

#include "base/checked.h"
#include "base/mem.h"

#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; before that, pages come by faults */
#endif

/* Seconds a byte that small pages would not beat. */
#define GOOD_COST 0.5e-9
/* The bytes that a cost is averaged over. */
#define WINDOW ((double)(16 * SLAB_MIB))
/* One block in so many tries the dearer size again. */
#define TRIAL_EVERY 12

static double cost_of(slab_paging *paging, bool huge)
{
    double bytes = paging->spent[huge].bytes;
    return bytes > 0 ? paging->spent[huge].seconds / bytes : 0;
}

bool slab_paging_choose(slab_paging *paging)
{
    double huge = cost_of(paging, true);
    if (huge <= GOOD_COST) return true;
    return (huge <= cost_of(paging, false)) != (++paging->choices % TRIAL_EVERY == 0);
}

void slab_paging_note(slab_paging *paging, bool huge, size_t size, double seconds)
{
    double kept = WINDOW / (WINDOW + 2 * (double)size);
    paging->spent[huge].seconds = paging->spent[huge].seconds * kept + seconds;
    paging->spent[huge].bytes = paging->spent[huge].bytes * kept + (double)size;
}

bool slab_paging_advise(slab_paging *paging, void *block, size_t size)
{
    if (size < SLAB_HUGE_PAGE) return false;
    return slab_paging_choose(paging) || madvise(block, size, MADV_NOHUGEPAGE) != 0;
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void slab_paging_touch(slab_paging *paging, bool huge, void *start, size_t size)
{
    size_t before = (uintptr_t)start % (size_t)getpagesize();
    double began = thread_seconds();
    if (madvise((char *)start - before, before + size, MADV_POPULATE_WRITE) == 0)
        slab_paging_note(paging, huge, size, thread_seconds() - began);
}
