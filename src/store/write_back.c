#include "store/write_back.h"

#include "base/mem.h"
#include "base/system.h"
#include "store/file_io.h"

#define MOST_WAITING 4096

typedef struct file_range {
    char *path;
    uint64_t offset;
    uint64_t size;
} file_range;

struct slab_write_back {
    unsigned generation;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool closing;
    size_t added;
    size_t taken;
    file_range waiting[MOST_WAITING];
};

slab_write_back *slab_write_back_new(void)
{
    slab_write_back *queue = slab_calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->generation = slab_fork_generation();
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

static void *write_all(void *arg)
{
    slab_write_back *queue = arg;
    pthread_mutex_lock(&queue->lock);
    while (!queue->closing) {
        if (queue->taken == queue->added) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        file_range range = queue->waiting[queue->taken++ % MOST_WAITING];
        pthread_mutex_unlock(&queue->lock);
        slab_file_write_back(range.path, range.offset, range.size);
        slab_free(range.path);
        pthread_mutex_lock(&queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void slab_write_back_add(slab_write_back *queue, const char *path, uint64_t offset, uint64_t size)
{
    char *own = queue ? slab_strdup(path) : NULL;
    if (!own) return;
    pthread_mutex_lock(&queue->lock);
    if (!queue->started)
        queue->started = slab_thread_start(&queue->thread, write_all, queue, NULL) == SLAB_OK;
    if (queue->added - queue->taken < MOST_WAITING) {
        queue->waiting[queue->added++ % MOST_WAITING] = (file_range){own, offset, size};
        own = NULL;
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    slab_free(own);
}

void slab_write_back_free(slab_write_back *queue)
{
    if (!queue || queue->generation != slab_fork_generation()) return;
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (queue->started) pthread_join(queue->thread, NULL);
    while (queue->taken < queue->added)
        slab_free(queue->waiting[queue->taken++ % MOST_WAITING].path);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    slab_free(queue);
}
