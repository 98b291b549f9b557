#include "store/http/descriptor.h"

#include "base/checked.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

static _Atomic uint64_t adopted[1024]; /* a bit for each descriptor */
static pthread_once_t at_fork_once = PTHREAD_ONCE_INIT;

static void close_adopted(void)
{
    for (size_t word = 0; word < SLAB_COUNT(adopted); word++) {
        for (uint64_t bits = atomic_exchange(&adopted[word], 0); bits; bits &= bits - 1)
            close((int)word * 64 + __builtin_ctzll(bits));
    }
}

static void register_at_fork(void)
{
    pthread_atfork(NULL, NULL, close_adopted);
}

void slab_descriptors_init(void)
{
    pthread_once(&at_fork_once, register_at_fork);
}

int slab_descriptor_adopt(int fd)
{
    if (fd >= 0 && (size_t)fd / 64 < SLAB_COUNT(adopted)) adopted[fd / 64] |= 1ULL << fd % 64;
    return fd;
}

int slab_descriptor_close(int fd)
{
    if (fd < 0) return 0;
    if ((size_t)fd / 64 < SLAB_COUNT(adopted)) adopted[fd / 64] &= ~(1ULL << fd % 64);
    return close(fd);
}
