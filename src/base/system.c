#include "base/system.h"

#include "base/checked.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"
#define STACK_SIZE (2 * SLAB_MIB)

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static const slab_clock_source *_Atomic injected;

void slab_clock_inject(const slab_clock_source *source)
{
    injected = source;
}

double slab_system_clock(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double slab_clock(void)
{
    const slab_clock_source *source = injected;
    return source ? source->now() : slab_system_clock();
}

void slab_clock_sleep(double seconds)
{
    const slab_clock_source *source = injected;
    struct timespec span = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    if (source)
        source->sleep(seconds);
    else
        nanosleep(&span, NULL);
}

double slab_wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

static slab_hash clock_identity;

static bool hash_file(const char *path, slab_hash *hash)
{
    char text[256];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (file) fclose(file);
    *hash = slab_hash_more(*hash, text, size);
    return size > 0;
}

/* The clock starts anew with each boot, and a time namespace shifts it. */
static void identify_clock(void)
{
    hash_file("/proc/self/timens_offsets", &clock_identity);
    if (hash_file("/proc/sys/kernel/random/boot_id", &clock_identity)) return;
    double own[] = {getpid(), slab_wall_clock()};
    clock_identity = slab_hash_of(own, sizeof own);
}

slab_hash slab_clock_identity(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify_clock);
    return clock_identity;
}
void slab_cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *mutex, double seconds)
{
    double deadline = slab_system_clock() + SLAB_MAX(seconds, 0);
    struct timespec until = {.tv_sec = (time_t)deadline};
    until.tv_nsec = (long)((deadline - (double)until.tv_sec) * 999999999);
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until);
}

/* Reads up to two positive numbers from <folder>/<name>; those that are absent or "max" are 0. */
static void read_numbers(const char *folder, const char *name, uint64_t numbers[2])
{
    char path[PATH_MAX + 64], line[64];
    numbers[0] = numbers[1] = 0;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    if (fgets(line, sizeof line, file) && line[0] != '-') {
        char *rest;
        numbers[0] = strtoull(line, &rest, 10);
        numbers[1] = strtoull(rest, NULL, 10);
    }
    fclose(file);
}

static uint64_t memory_limit_in(const char *folder, bool unified)
{
    uint64_t limit[2];
    read_numbers(folder, unified ? "memory.max" : "memory.limit_in_bytes", limit);
    return limit[0];
}

static uint64_t core_limit_in(const char *folder, bool unified)
{
    uint64_t quota[2], period[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (!unified) read_numbers(folder, "cpu.cfs_period_us", period);
    uint64_t each = unified ? quota[1] : period[0];
    return each ? (quota[0] + each - 1) / each : 0;
}

/* Lowers `least` to the limit of this process's cgroup or any above it, in either version. */
static uint64_t cgroup_limit(const char *controller, uint64_t (*limit_in)(const char *, bool),
                             uint64_t least)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return least;
    char line[PATH_MAX - 64], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* id:controllers:path */
        char *names = strchr(line, ':'), *path = names ? strchr(names + 1, ':') : NULL;
        if (!path) continue;
        *path++ = '\0';
        bool unified = names[1] == '\0';
        if (!unified && (!strstr(names, controller) || strstr(names, "cpuset"))) continue;
        snprintf(folder, sizeof folder, CGROUPS "/%s%.*s", unified ? "" : controller,
                 (int)strcspn(path, "\n"), path);
        while (strlen(folder) >= strlen(CGROUPS)) {
            uint64_t limit = limit_in(folder, unified);
            if (limit && limit < least) least = limit;
            *strrchr(folder, '/') = '\0';
        }
    }
    fclose(file);
    return least;
}

long slab_thread_disk_reads(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_inblock;
}
int slab_usable_cores(void)
{
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)cgroup_limit("cpu", core_limit_in, (uint64_t)SLAB_MAX(cores, 1));
}

/* What `ulimit -v` and `ulimit -d` leave. They count all that is mapped, such as libraries and
 * stacks, so that can be far less than the limit. */
static uint64_t mappable_memory(void)
{
    unsigned long long all = 0, data = 0;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file) {
        /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers */
        if (fscanf(file, "%llu %*s %*s %*s %*s %llu", &all, &data) != 2) all = data = 0;
        fclose(file);
    }
    const struct {
        int resource;
        uint64_t pages;
    } kinds[] = {{RLIMIT_AS, all}, {RLIMIT_DATA, data}};
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < SLAB_COUNT(kinds); i++) {
        struct rlimit limit;
        if (getrlimit(kinds[i].resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
        uint64_t used = kinds[i].pages * (uint64_t)getpagesize();
        least = SLAB_MIN(least, limit.rlim_cur - SLAB_MIN(used, limit.rlim_cur));
    }
    return least;
}

uint64_t slab_usable_memory(void)
{
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    return cgroup_limit("memory", memory_limit_in, SLAB_MIN(physical, mappable_memory()));
}

slab_status slab_thread_start(pthread_t *thread, void *(*run)(void *), void *arg, slab_error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE - 64 * SLAB_KIB); /* never a huge page */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(thread, &attributes, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return problem ? slab_fail_errno(err, problem, "cannot start a thread") : SLAB_OK;
}

static atomic_uint generation;
static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local int holds;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&fork_gate);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&fork_gate);
}

static void in_child(void)
{
    /* The lock names its writer by a thread id that the child does not have. */
    fork_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    atomic_fetch_add(&generation, 1);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

unsigned slab_fork_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

void slab_fork_hold(void)
{
    if (holds++ == 0) pthread_rwlock_rdlock(&fork_gate);
}

void slab_fork_allow(void)
{
    if (--holds == 0) pthread_rwlock_unlock(&fork_gate);
}
