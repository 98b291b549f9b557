#include "cache/mappings.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "cache/entry_file.h"
#include "cache/ledger.h"
#include "cache/record.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Together a sixteenth of the mappings that Linux allows a process by default. */
#define SETS 512
#define WAYS 8

typedef struct mapping {
    slab_hash key;
    size_t size; /* of the unit */
    slab_cache_stamp stamp;
    uint64_t seed;
    uint8_t *file;
    ino_t inode;
    double marked; /* the slab_clock when the file was last marked as used */
} mapping;

typedef struct mapping_set {
    pthread_mutex_t lock; /* also held while a mapping is copied from */
    mapping *ways[WAYS];  /* the most recently used first, and then NULLs */
} mapping_set;

struct slab_mappings {
    pid_t process;
    atomic_bool unusable;
    mapping_set sets[SETS];
};

slab_mappings *slab_mappings_new(void)
{
    slab_mappings *mappings = slab_calloc(1, sizeof *mappings);
    if (!mappings) return NULL;
    mappings->process = getpid();
    /* Where address space is limited, the reads themselves need it more. */
    struct rlimit space;
    mappings->unusable = getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur != RLIM_INFINITY;
    for (size_t i = 0; i < SETS; i++) pthread_mutex_init(&mappings->sets[i].lock, NULL);
    return mappings;
}

static void unmap(mapping *map)
{
    if (!map) return;
    slab_pages_free(map->file, slab_entry_file_size(map->size));
    slab_free(map);
}

void slab_mappings_trim(slab_mappings *mappings)
{
    for (mapping_set *set = mappings->sets; set < mappings->sets + SETS; set++) {
        pthread_mutex_lock(&set->lock);
        for (size_t way = 0; way < WAYS; way++) {
            unmap(set->ways[way]);
            set->ways[way] = NULL;
        }
        pthread_mutex_unlock(&set->lock);
    }
}

void slab_mappings_free(slab_mappings *mappings)
{
    if (!mappings) return;
    slab_mappings_trim(mappings);
    for (size_t i = 0; i < SETS; i++) pthread_mutex_destroy(&mappings->sets[i].lock);
    slab_free(mappings);
}

static mapping *map_file(int folder_fd, const slab_cache_key *unit)
{
    int fd = openat(folder_fd, slab_ledger_name(unit->key, unit->size).text,
                    O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return NULL;
    slab_record record;
    size_t size = slab_entry_file_size(unit->size);
    struct stat status;
    bool sound = fstat(fd, &status) == 0 && pread(fd, &record, sizeof record, 0) == sizeof record &&
                 slab_record_matches(&record, unit);
    mapping *map = sound ? slab_malloc(sizeof *map) : NULL;
    void *file = map ? slab_pages_map(fd, size) : NULL;
    if (file) {
        *map = (mapping){unit->key,
                         unit->size,
                         slab_entry_stamp(fd, &record),
                         slab_record_seed(&record),
                         file,
                         status.st_ino,
                         0};
    }
    close(fd);
    if (file) return map;
    slab_free(map);
    return NULL;
}

/* Takes the unit's mapping out of its set. */
static mapping *take(mapping_set *set, const slab_cache_key *unit)
{
    for (size_t way = 0; way < WAYS && set->ways[way]; way++) {
        mapping *map = set->ways[way];
        if (!slab_hash_equal(map->key, unit->key) || map->size != unit->size) continue;
        for (; way + 1 < WAYS; way++) set->ways[way] = set->ways[way + 1];
        set->ways[way] = NULL;
        return map;
    }
    return NULL;
}

static void put_first(mapping_set *set, mapping *map)
{
    unmap(set->ways[WAYS - 1]);
    for (size_t way = WAYS - 1; way > 0; way--) set->ways[way] = set->ways[way - 1];
    set->ways[0] = map;
}

/* False if the file has been removed or replaced. Its number is not reused while it is mapped. */
static bool mark_used(mapping *map, int folder_fd)
{
    double now = slab_clock();
    if (map->marked && now < map->marked + SLAB_LEDGER_MARK_AFTER) return true;
    map->marked = now;
    slab_ledger_file_name name = slab_ledger_name(map->key, map->size);
    struct stat status;
    return fstatat(folder_fd, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_ino == map->inode &&
           utimensat(folder_fd, name.text, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool copy_lines(slab_mappings *mappings, const mapping *map, slab_cache_lines *lines)
{
    uint8_t *data = map->file + slab_entry_data_offset(map->size),
            *sums = map->file + slab_entry_line_sums_offset(map->size);
    struct iovec from[2 * SLAB_CACHE_MOST_LINES];
    size_t runs = 0, sum_size = sizeof(slab_cache_line_sum);
    for (size_t first = 0; first < lines->count; runs++)
        first = slab_cache_lines_run_end(lines, first);
    for (size_t first = 0, run = 0, end; first < lines->count; first = end, run++) {
        end = slab_cache_lines_run_end(lines, first);
        size_t number = lines->numbers[first], count = end - first;
        uint8_t *line = data + number * SLAB_CACHE_LINE, *sum = sums + number * sum_size;
        from[run] = (struct iovec){line, count * SLAB_CACHE_LINE};
        from[runs + run] = (struct iovec){sum, count * sum_size};
        /* The kernel would wait for each in turn. A prefetch never faults. */
        __builtin_prefetch(line);
        __builtin_prefetch(line + SLAB_CACHE_LINE - 1);
        __builtin_prefetch(sum);
    }
    struct iovec to = {lines->data, lines->count * (SLAB_CACHE_LINE + sum_size)};
    ssize_t copied = process_vm_writev(mappings->process, from, 2 * runs, &to, 1, 0);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS)) mappings->unusable = true;
    return copied == (ssize_t)to.iov_len;
}

static bool are_sound(const mapping *map, const slab_cache_lines *lines)
{
    const uint8_t *sums = lines->data + lines->count * SLAB_CACHE_LINE;
    for (size_t i = 0; i < lines->count; i++) {
        slab_cache_line_sum sum = slab_cache_line_check(map->seed, map->size, lines->numbers[i],
                                                        lines->data + i * SLAB_CACHE_LINE);
        if (memcmp(&sum, sums + i * sizeof sum, sizeof sum) != 0) return false;
    }
    return true;
}

bool slab_mappings_gather(slab_mappings *mappings, int folder_fd, const slab_cache_key *unit,
                          slab_cache_lines *lines, slab_cache_stamp *stamp)
{
    if (mappings->unusable) return false;
    mapping_set *set = &mappings->sets[unit->key.high % SETS];
    pthread_mutex_lock(&set->lock);
    mapping *map = take(set, unit);
    if (!map) map = map_file(folder_fd, unit);
    bool hit = map && (!unit->version || slab_version_equal(unit->version, &map->stamp.version)) &&
               copy_lines(mappings, map, lines) && are_sound(map, lines) &&
               mark_used(map, folder_fd);
    if (hit) {
        *stamp = map->stamp;
        put_first(set, map);
    }
    pthread_mutex_unlock(&set->lock);
    if (!hit) unmap(map);
    return hit;
}
