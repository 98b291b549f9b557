#include "cache_rig.h"

#include "base/pool.h"
#include "cache/entry_file.h"
#include "cache/ledger.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNIT ((size_t)100000)
#define FIXTURE_UNIT ((size_t)33000)

typedef struct path {
    char text[PATH_MAX];
} path;

static cache_rig *directory_rig(const char *dir, int64_t size)
{
    return rig_new(SLAB_MIB, (slab_cache_options){.dir = dir, .dir_size = size});
}

static path in_folder(const char *dir, const char *name)
{
    path out;
    snprintf(out.text, sizeof out.text, "%s/hyperslab-%u/%s", dir, (unsigned)geteuid(), name);
    return out;
}

static path file_of(const char *dir, slab_cache_key unit)
{
    return in_folder(dir, slab_ledger_name(unit.key, unit.size).text);
}

static uint64_t bytes_on_disk(const char *dir)
{
    glob_t found;
    uint64_t bytes = 0;
    assert_int_equal(glob(in_folder(dir, "*").text, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat about;
        if (stat(found.gl_pathv[i], &about) == 0) bytes += (uint64_t)about.st_size;
    }
    globfree(&found);
    return bytes;
}

static uint64_t entry_count(const char *dir)
{
    slab_error err;
    slab_cache_usage usage = {sizeof usage, 0, 0};
    assert_ok(slab_cache_dir_usage(dir, &usage, &err));
    return usage.entries;
}

static void flip_byte(const char *file, off_t offset)
{
    uint8_t byte;
    int fd = open(file, O_RDWR);
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x10;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

static void entries_outlive_their_cache_and_fill_memory(void **state)
{
    cache_rig *rig = directory_rig(*state, 0);
    const size_t sizes[] = {1, 100, 32768, 32769, UNIT};
    for (size_t i = 0; i < SLAB_COUNT(sizes); i++) rig_read(rig, rig_unit(i, sizes[i]));
    rig_free(rig);
    rig = rig_new(8 * SLAB_MIB, (slab_cache_options){.memory = 4 * SLAB_MIB, .dir = *state});
    for (size_t i = 0; i < SLAB_COUNT(sizes); i++) {
        slab_cache_key part = rig_unit(i, sizes[i]);
        part.need_size = 1;
        assert_int_equal(rig_read(rig, part), SLAB_CACHE_HIT);
        assert_int_equal(rig_read(rig, rig_unit(i, sizes[i])), SLAB_CACHE_HIT);
    }
    assert_int_equal(slab_counted(&rig->counters, SLAB_COUNT_TIER_HITS + SLAB_TIER_DIRECTORY), 5);
    assert_int_equal(slab_counted(&rig->counters, SLAB_COUNT_TIER_HITS + SLAB_TIER_MEMORY), 5);
    rig_free(rig);
}

static void a_new_version_replaces_the_file(void **state)
{
    cache_rig *rig = directory_rig(*state, 0);
    slab_cache_key unit = rig_unit(1, UNIT);
    for (int edition = 0; edition < 3; edition++) {
        unit.version = rig_edition(edition);
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_HIT);
    }
    assert_int_equal(entry_count(*state), 1);
    rig_free(rig);
}

static void damage_after_a_hit_is_a_miss(void **state)
{
    cache_rig *rig = directory_rig(*state, 0);
    slab_cache_key unit = rig_unit(1, UNIT), other = rig_unit(2, UNIT);
    path file = file_of(*state, unit);
    size_t head = slab_record_size(UNIT), data = slab_entry_data_offset(UNIT);
    rig_read(rig, unit);
    for (size_t at = 0; at < data + UNIT;
         at = at == head - 1 ? data : at + (at < head ? 1 : 9999)) {
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_HIT);
        flip_byte(file.text, (off_t)at);
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
    }
    const size_t lengths[] = {0, 10, head, data, data + UNIT - 1};
    for (size_t i = 0; i < SLAB_COUNT(lengths); i++) {
        assert_int_equal(truncate(file.text, (off_t)lengths[i]), 0);
        assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
    }
    assert_int_equal(rename(file.text, file_of(*state, other).text), 0);
    assert_int_equal(rig_read(rig, other), SLAB_CACHE_CLAIMED);
    rig_free(rig);
}

static void a_hit_checks_only_what_it_needs(void **state)
{
    cache_rig *rig = directory_rig(*state, 0);
    slab_cache_key unit = rig_unit(1, UNIT);
    rig_read(rig, unit);
    flip_byte(file_of(*state, unit).text, (off_t)slab_entry_data_offset(UNIT));
    unit.need_offset = 40001;
    unit.need_size = UNIT - unit.need_offset;
    assert_int_equal(rig_read(rig, unit), SLAB_CACHE_HIT);
    unit.need_offset = 0;
    assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
    rig_free(rig);
}

static void caches_decode_each_unit_once(void **state)
{
    cache_rig *rigs[] = {directory_rig(*state, 0),
                         rig_new(SLAB_MIB, (slab_cache_options){.memory = 500000, .dir = *state})};
    rig_race(rigs, 2, rig_unit(0, UNIT), 60, 2);
    assert_int_equal(rigs[0]->decodes + rigs[1]->decodes, 60);
    rig_free(rigs[0]);
    rig_free(rigs[1]);
}

static void the_limit_holds_for_all_users_of_the_folder(void **state)
{
    cache_rig *rigs[] = {directory_rig(*state, SLAB_MIB), directory_rig(*state, SLAB_MIB)};
    rig_race(rigs, 2, rig_unit(0, UNIT), 40, 2);
    for (uint64_t i = 100; i < 160; i++) {
        if (i % 7 == 0) flip_byte(in_folder(*state, "ledger").text, 2);
        rig_read(rigs[i % 2], rig_unit(i, UNIT));
        assert_in_range(bytes_on_disk(*state), SLAB_MIB / 2, SLAB_MIB);
    }
    assert_int_equal(rig_read(rigs[0], rig_unit(1000, SLAB_MIB)), SLAB_CACHE_CLAIMED);
    assert_in_range(bytes_on_disk(*state), SLAB_MIB / 2, SLAB_MIB);
    assert_int_equal(rigs[0]->warnings + rigs[1]->warnings, 0);
    rig_free(rigs[0]);
    rig_free(rigs[1]);
}

static void eviction_takes_the_least_recently_used(void **state)
{
    cache_rig *rig = directory_rig(*state, SLAB_MIB);
    rig_read_many(rig, rig_unit(0, UNIT), 0, 9);
    /* What a killed writer leaves. */
    assert_int_equal(truncate(file_of(*state, rig_unit(1, UNIT)).text, 0), 0);
    for (uint64_t i = 0; i < 9; i++) {
        struct timespec times[2] = {{0, UTIME_OMIT}, {time(NULL) - 1000 + 100 * (time_t)i, 0}};
        assert_int_equal(utimensat(AT_FDCWD, file_of(*state, rig_unit(i, UNIT)).text, times, 0), 0);
    }
    assert_int_equal(rig_read(rig, rig_unit(0, UNIT)), SLAB_CACHE_HIT);
    rig_read_many(rig, rig_unit(0, UNIT), 9, 1);
    assert_int_equal(access(file_of(*state, rig_unit(1, UNIT)).text, F_OK), -1);
    assert_int_equal(rig_probe(rig, rig_unit(0, UNIT)), SLAB_CACHE_HIT);
    assert_int_equal(rig_probe(rig, rig_unit(8, UNIT)), SLAB_CACHE_HIT);
    rig_free(rig);
}

/* Claims a unit, forks a child that lives until `lifeline` closes, and waits to be killed. */
static void hold_claim(const char *dir, slab_cache_key unit, int ready, int lifeline)
{
    cache_rig *rig = directory_rig(dir, 0);
    slab_cache_ref ref;
    static uint8_t spare[UNIT];
    slab_cache_claim(rig->cache, &unit, spare, &ref);
    char outcome = (char)ref.outcome;
    if (fork() == 0 && write(ready, &outcome, 1) != 1) _exit(1);
    _exit((int)read(lifeline, &outcome, 1));
}

static void a_claim_dies_with_its_process_but_not_its_child(void **state)
{
    slab_error err;
    slab_cache_key unit = rig_unit(1, UNIT);
    int ready[2], lifeline[2];
    assert_int_equal(pipe(ready) | pipe(lifeline), 0);
    pid_t holder = fork();
    if (holder == 0) {
        close(lifeline[1]);
        hold_claim(*state, unit, ready[1], lifeline[0]);
    }
    char outcome;
    assert_int_equal(read(ready[0], &outcome, 1), 1);
    assert_int_equal(outcome, SLAB_CACHE_CLAIMED);
    cache_rig *rig = directory_rig(*state, 0);
    assert_int_equal(rig_probe(rig, unit), SLAB_CACHE_BUSY);

    cache_rig *hasty =
        rig_new(SLAB_MIB, (slab_cache_options){.dir = *state, .lease_timeout = 0.01});
    assert_ok(slab_cache_wait(hasty->cache, &unit, &err));
    assert_int_equal(rig_probe(hasty, unit), SLAB_CACHE_CLAIMED);
    rig_free(hasty);

    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    assert_int_equal(rig_probe(rig, unit), SLAB_CACHE_CLAIMED);
    for (int i = 0; i < 2; i++) assert_int_equal(close(ready[i]) | close(lifeline[i]), 0);
    rig_free(rig);
}

static void claims_take_no_descriptors(void **state)
{
    cache_rig *rig = directory_rig(*state, 0);
    static slab_cache_ref refs[500];
    uint8_t spare[100];
    rig_read(rig, rig_unit(1000, sizeof spare));
    int before = dup(2);
    close(before);
    for (size_t i = 0; i < SLAB_COUNT(refs); i++) {
        slab_cache_key unit = rig_unit(i, sizeof spare);
        slab_cache_claim(rig->cache, &unit, spare, &refs[i]);
        assert_int_equal(refs[i].outcome, SLAB_CACHE_CLAIMED);
    }
    assert_int_equal(dup(2), before);
    close(before);
    for (size_t i = 0; i < SLAB_COUNT(refs); i++) slab_cache_release(rig->cache, &refs[i]);
    rig_free(rig);
}

static void files_are_private_and_only_ours_are_removed(void **state)
{
    slab_error err;
    assert_int_equal(entry_count(*state), 0);
    assert_ok(slab_cache_dir_clear(*state, &err));
    cache_rig *rig = directory_rig(*state, SLAB_MIB);
    rig_read(rig, rig_unit(0, UNIT));
    struct stat folder, file;
    assert_int_equal(stat(in_folder(*state, "").text, &folder), 0);
    assert_int_equal(stat(file_of(*state, rig_unit(0, UNIT)).text, &file), 0);
    assert_int_equal((folder.st_mode | file.st_mode) & 077, 0);

    const char *theirs[] = {"notes.unit", "../notes", "0123456789abcdef0123456789abcdef-1.unit~"};
    for (size_t i = 0; i < 3; i++) write_file(in_folder(*state, "").text, theirs[i], "x", 1);
    rig_read_many(rig, rig_unit(0, UNIT), 1, 20);
    assert_in_range(entry_count(*state), 5, 10);
    assert_ok(slab_cache_dir_clear(*state, &err));
    assert_int_equal(entry_count(*state), 0);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(access(in_folder(*state, theirs[i]).text, F_OK), 0);
    assert_int_equal(rig_read(rig, rig_unit(20, UNIT)), SLAB_CACHE_CLAIMED);
    assert_int_equal(rig_read(rig, rig_unit(20, UNIT)), SLAB_CACHE_HIT);
    assert_fails(slab_cache_dir_clear(in_folder(*state, "absent").text, &err), SLAB_ERR_NOT_FOUND,
                 "absent");
    rig_free(rig);
}

static void a_removed_folder_is_made_again(void **state)
{
    path dir = in_folder(*state, "new/cache");
    cache_rig *rig = directory_rig(dir.text, 0);
    rig_read(rig, rig_unit(1, UNIT));
    void *doomed = strdup(dir.text);
    assert_int_equal(temp_dir_teardown(&doomed), 0);
    assert_int_equal(rig_read(rig, rig_unit(1, UNIT)), SLAB_CACHE_CLAIMED);
    assert_int_equal(rig_read(rig, rig_unit(1, UNIT)), SLAB_CACHE_HIT);
    assert_int_equal(rig->warnings, 0);
    rig_free(rig);
}

static void an_unusable_or_full_folder_warns_once(void **state)
{
    write_file(in_folder(*state, "").text, "file", "x", 1);
    cache_rig *rig = directory_rig(in_folder(*state, "file").text, 0);
    assert_int_equal(rig_read_many(rig, rig_unit(0, UNIT), 0, 5), 0);
    assert_int_equal(rig->warnings, 1);
    rig_free(rig);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    rig = directory_rig(*state, 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){UNIT / 2, usual.rlim_max});
    rig_read_many(rig, rig_unit(0, UNIT), 0, 5);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(rig->warnings, 1);
    assert_int_equal(entry_count(*state), 0);
    rig_free(rig);
}

static void the_first_format_is_read(void **state)
{
    static uint8_t stored[2 * FIXTURE_UNIT];
    FILE *fixture = fopen(TESTS_DIR "/fixtures/cache-entry-1.unit", "rb");
    assert_non_null(fixture);
    size_t size = fread(stored, 1, sizeof stored, fixture);
    fclose(fixture);
    slab_cache_key unit = rig_unit(1, FIXTURE_UNIT);
    write_file(in_folder(*state, "").text, slab_ledger_name(unit.key, unit.size).text, stored,
               size);
    cache_rig *rig = directory_rig(*state, 0);
    assert_int_equal(rig_read(rig, unit), SLAB_CACHE_HIT);
    rig_free(rig);
}

typedef struct queue {
    slab_directory_locks *folder;
    atomic_int arrived;
    sem_t finished;
} queue;

static slab_status pass_through_ledger(void *arg, size_t index, slab_error *err)
{
    (void)index;
    queue *q = arg;
    q->arrived++;
    SLAB_TRY(slab_directory_lock(q->folder, err));
    slab_directory_unlock(q->folder);
    return SLAB_OK;
}

static void queue_finished(void *arg, const slab_error *outcome)
{
    (void)outcome;
    sem_post(&((queue *)arg)->finished);
}

static slab_status take_a_turn(void *arg, size_t index, slab_error *err)
{
    (void)arg, (void)index;
    return slab_check_cancel(err);
}

/* Each task that waits may have a file open. */
static void tasks_do_not_pile_up_at_the_ledger(void **state)
{
    slab_error err;
    slab_pool *pool;
    slab_job *job;
    queue q = {0};
    sem_init(&q.finished, 0, 0);
    assert_ok(slab_directory_locks_open(*state, true, &q.folder, &err));
    assert_ok(slab_pool_new(1, NULL, NULL, &pool, &err));
    assert_ok(slab_directory_lock(q.folder, &err));
    assert_ok(slab_job_start(pool, 50, pass_through_ledger, queue_finished, &q, &job, &err));
    for (int i = 0; i < 10; i++) assert_ok(slab_parallel(pool, 1, take_a_turn, NULL, &err));
    int waiting = q.arrived;
    slab_directory_unlock(q.folder);
    sem_wait(&q.finished);
    slab_pool_free(pool);
    slab_directory_locks_close(q.folder);
    assert_int_equal(waiting, 1);
    assert_int_equal(q.arrived, 50);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, temp_dir_setup, temp_dir_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_claim_dies_with_its_process_but_not_its_child),
        IN_FOLDER(entries_outlive_their_cache_and_fill_memory),
        IN_FOLDER(a_new_version_replaces_the_file),
        IN_FOLDER(damage_after_a_hit_is_a_miss),
        IN_FOLDER(a_hit_checks_only_what_it_needs),
        IN_FOLDER(caches_decode_each_unit_once),
        IN_FOLDER(the_limit_holds_for_all_users_of_the_folder),
        IN_FOLDER(eviction_takes_the_least_recently_used),
        IN_FOLDER(claims_take_no_descriptors),
        IN_FOLDER(tasks_do_not_pile_up_at_the_ledger),
        IN_FOLDER(files_are_private_and_only_ours_are_removed),
        IN_FOLDER(a_removed_folder_is_made_again),
        IN_FOLDER(an_unusable_or_full_folder_warns_once),
        IN_FOLDER(the_first_format_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
