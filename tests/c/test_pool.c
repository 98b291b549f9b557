/* The pool and the budget. Races are ordered by gates, never by sleeping. */
#include "check.h"

#include "base/budget.h"
#include "base/checked.h"
#include "base/pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

typedef struct shared {
    slab_pool *pool;
    slab_budget *budget;
    atomic_int ran, computing, most, released;
    pthread_barrier_t barrier;
    sem_t signal;
    slab_status outcome;
} shared;

static int setup(void **state)
{
    static shared all;
    slab_error err;
    memset(&all, 0, sizeof all);
    assert_ok(slab_pool_new(2, NULL, NULL, &all.pool, &err));
    assert_ok(slab_budget_new(4 * SLAB_MIB, &all.budget, &err));
    sem_init(&all.signal, 0, 0);
    *state = &all;
    return 0;
}

static int teardown(void **state)
{
    shared *all = *state;
    slab_pool_free(all->pool);
    slab_budget_trim(all->budget);
    uint64_t left = slab_budget_used(all->budget);
    slab_budget_free(all->budget);
    return left != 0;
}

static slab_status count_one(void *arg, size_t index, slab_error *err)
{
    (void)index, (void)err;
    shared *all = arg;
    int now = ++all->computing, most = all->most;
    while (now > most && !atomic_compare_exchange_weak(&all->most, &most, now)) continue;
    all->ran++;
    all->computing--;
    return SLAB_OK;
}

static void note_release(void *arg)
{
    ((shared *)arg)->released++;
}

static slab_status fan_out(void *arg, size_t index, slab_error *err)
{
    shared *all = arg;
    if (index % 2) return slab_parallel(all->pool, 10, count_one, arg, err);
    return slab_spawn(10, count_one, arg, note_release, err);
}

static void nested_and_spawned_tasks_all_run(void **state)
{
    shared *all = *state;
    slab_error err;
    assert_ok(slab_parallel(all->pool, 400, fan_out, all, &err));
    assert_int_equal(all->ran, 4000);
    assert_int_equal(all->released, 200);
    assert_in_range(all->most, 1, 2);
}

static slab_status mark(void *arg, size_t index, slab_error *err)
{
    atomic_int *marks = arg;
    marks[index]++;
    return index == 30000 ? slab_fail(err, SLAB_ERR_STORE, "late") : SLAB_OK;
}

static void long_turns_run_each_task_once(void **state)
{
    (void)state;
    static atomic_int marks[40000];
    slab_error err;
    slab_pool *pool;
    assert_ok(slab_pool_new(64, NULL, NULL, &pool, &err));
    assert_ok(slab_parallel(pool, 30000, mark, marks, &err));
    for (size_t i = 0; i < SLAB_COUNT(marks); i++)
        assert_int_equal(atomic_exchange(&marks[i], 0), i < 30000);
    assert_fails(slab_parallel(pool, SLAB_COUNT(marks), mark, marks, &err), SLAB_ERR_STORE, "late");
    for (size_t i = 0; i < SLAB_COUNT(marks); i++) assert_in_range(marks[i], 0, 1);
    slab_pool_free(pool);
}

static slab_status meet_the_others(void *arg, size_t index, slab_error *err)
{
    slab_blocking_begin();
    pthread_barrier_wait(&((shared *)arg)->barrier);
    slab_blocking_end();
    return count_one(arg, index, err);
}

static void waiting_tasks_hold_no_slot(void **state)
{
    shared *all = *state;
    slab_error err;
    pthread_barrier_init(&all->barrier, NULL, 50);
    assert_ok(slab_parallel(all->pool, 100, meet_the_others, all, &err));
    assert_int_equal(all->ran, 100);
    assert_in_range(all->most, 1, 2);
}

static void compute(void *arg)
{
    if (count_one(arg, 0, NULL) != SLAB_OK) fail();
}

static slab_status wait_with_an_errand(void *arg, size_t index, slab_error *err)
{
    (void)err;
    slab_on_io_wait(compute, arg);
    if (index % 4 == 1) slab_on_io_wait(NULL, NULL);
    slab_blocking_begin();
    pthread_barrier_wait(&((shared *)arg)->barrier);
    slab_io_wait_run();
    slab_io_wait_run();
    slab_blocking_end();
    return SLAB_OK;
}

static void work_for_a_wait_runs_once_and_in_a_slot(void **state)
{
    shared *all = *state;
    slab_error err;
    pthread_barrier_init(&all->barrier, NULL, 40);
    assert_ok(slab_parallel(all->pool, 40, wait_with_an_errand, all, &err));
    assert_int_equal(all->ran, 30);
    assert_in_range(all->most, 1, 2);
}

static slab_status fail_or_linger(void *arg, size_t index, slab_error *err)
{
    (void)arg;
    return index == 3 ? slab_fail(err, SLAB_ERR_STORE, "task three") : slab_sleep(1e6, err);
}

static void the_first_failure_cancels_the_rest(void **state)
{
    slab_error err;
    assert_fails(slab_parallel(((shared *)*state)->pool, SIZE_MAX, fail_or_linger, NULL, &err),
                 SLAB_ERR_STORE, "task three");
}

static bool always(void *arg)
{
    (void)arg;
    return true;
}

static void an_interrupt_cancels(void **state)
{
    slab_error err;
    slab_set_interrupt(always, NULL);
    assert_fails(slab_parallel(((shared *)*state)->pool, 3, fail_or_linger, NULL, &err),
                 SLAB_ERR_CANCELLED, "");
    slab_set_interrupt(NULL, NULL);
}

static void note_outcome(void *arg, const slab_error *outcome)
{
    shared *all = arg;
    all->outcome = outcome->code;
    sem_post(&all->signal);
}

static void a_small_job_is_not_stuck_behind_an_endless_one(void **state)
{
    shared *all = *state, small = {0};
    slab_error err;
    slab_job *endless;
    assert_ok(slab_job_start(all->pool, SIZE_MAX, count_one, note_outcome, all, &endless, &err));
    assert_ok(slab_parallel(all->pool, 100, count_one, &small, &err));
    assert_int_equal(small.ran, 100);
    slab_job_cancel(endless);
    sem_wait(&all->signal);
    assert_int_equal(all->outcome, SLAB_ERR_CANCELLED);
}

static slab_status use_memory(void *arg, size_t index, slab_error *err)
{
    shared *all = arg;
    slab_workbuf *space;
    size_t size = (index * 7919 % 30 + 1) * 100000;
    SLAB_TRY(slab_workbuf_acquire(all->budget, size, index % 3 * 1000, &space, err));
    slab_blocking_begin();
    space->data[size - 1] = 1;
    slab_blocking_end();
    slab_workbuf_release(space);
    return count_one(arg, index, err);
}

static void tasks_share_a_tight_budget(void **state)
{
    shared *all = *state;
    slab_error err;
    assert_ok(slab_parallel(all->pool, 500, use_memory, all, &err));
    assert_int_equal(all->ran, 500);
    assert_in_range(slab_budget_peak(all->budget), 3000000, 4 * SLAB_MIB);
    assert_fails(slab_budget_reserve(all->budget, 5000000, &err), SLAB_ERR_BUDGET, "of 5 MB");
}

static void a_released_space_is_reused_or_given_up(void **state)
{
    slab_budget *budget = ((shared *)*state)->budget;
    slab_error err;
    slab_workbuf *space;
    /* Each core has its own, so this thread must stay on one. */
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    for (int i = 0; i < 100; i++) {
        assert_ok(slab_workbuf_acquire(budget, SLAB_MIB, 0, &space, &err));
        assert_int_equal(space->data[0]++, i);
        slab_workbuf_release(space);
    }
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(slab_budget_peak(budget), slab_workbuf_cost(SLAB_MIB, 0));
    assert_true(slab_budget_try(budget, 4 * SLAB_MIB));
    slab_budget_release(budget, 4 * SLAB_MIB);
    assert_int_equal(slab_budget_used(budget), 0);
}

static uint64_t give_back(void *arg, uint64_t bytes)
{
    slab_budget_release(arg, bytes);
    return bytes;
}

static void idle_buffers_and_the_cache_give_way(void **state)
{
    slab_budget *budget = ((shared *)*state)->budget;
    slab_error err;
    void *result = slab_budget_lend(budget, 3 * SLAB_MIB);
    slab_budget_take_back(budget, result, 3 * SLAB_MIB);
    assert_int_equal(slab_budget_used(budget), 3 * SLAB_MIB);
    assert_true(slab_budget_try(budget, 4 * SLAB_MIB));
    assert_false(slab_budget_try(budget, 1));
    slab_budget_set_reclaimer(budget, give_back, budget);
    assert_ok(slab_budget_reserve(budget, SLAB_MIB, &err));
    assert_int_equal(slab_budget_peak(budget), 4 * SLAB_MIB);
    slab_budget_release(budget, 4 * SLAB_MIB);
}

static void results_are_made_of_those_that_came_back(void **state)
{
    slab_budget *budget = ((shared *)*state)->budget;
    const size_t sizes[] = {7 * SLAB_MIB, 3 * SLAB_MIB + 1, 2 * SLAB_MIB, 5 * SLAB_MIB};
    for (size_t i = 0; i < SLAB_COUNT(sizes); i++) {
        uint8_t *result = slab_budget_lend(budget, sizes[i]);
        assert_int_equal(result[0], i);
        assert_int_equal(slab_budget_used(budget), 0);
        memset(result, (int)i + 1, sizes[i]);
        slab_budget_take_back(budget, result, sizes[i]);
        assert_in_range(slab_budget_used(budget), 2 * SLAB_MIB, 4 * SLAB_MIB);
    }
}

static void a_carved_budget_goes_back_between_tasks(void **state)
{
    (void)state;
    slab_error err;
    slab_budget *parent, *job, *boxes;
    slab_workbuf *box;
    assert_ok(slab_budget_new(8 * SLAB_MIB, &parent, &err));
    assert_ok(slab_budget_carve(parent, 7 * SLAB_MIB, &job, &err));
    assert_ok(slab_budget_carve(job, 4 * SLAB_MIB, &boxes, &err));
    for (int round = 0; round < 2; round++) {
        bool entered;
        assert_ok(slab_budget_enter(job, &entered, &err));
        assert_true(entered);
        assert_int_equal(slab_budget_used(parent), 7 * SLAB_MIB);
        assert_ok(slab_workbuf_acquire(boxes, SLAB_MIB, 0, &box, &err));
        slab_workbuf_release(box);
        slab_budget_leave(job);
        assert_ok(slab_budget_reserve(parent, 6 * SLAB_MIB, &err));
        assert_int_equal(slab_budget_used(parent), 6 * SLAB_MIB);
        assert_int_equal(slab_budget_used(boxes), 0);
        slab_budget_release(parent, 6 * SLAB_MIB);
    }
    slab_budget_free(boxes);
    slab_budget_free(job);
    assert_int_equal(slab_budget_used(parent), 0);
    slab_budget_free(parent);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nested_and_spawned_tasks_all_run),
        TEST(long_turns_run_each_task_once),
        TEST(waiting_tasks_hold_no_slot),
        TEST(work_for_a_wait_runs_once_and_in_a_slot),
        TEST(the_first_failure_cancels_the_rest),
        TEST(an_interrupt_cancels),
        TEST(a_small_job_is_not_stuck_behind_an_endless_one),
        TEST(tasks_share_a_tight_budget),
        TEST(a_carved_budget_goes_back_between_tasks),
        TEST(a_released_space_is_reused_or_given_up),
        TEST(idle_buffers_and_the_cache_give_way),
        TEST(results_are_made_of_those_that_came_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
