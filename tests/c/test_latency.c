/* Calls that stand in for a local file system's, made by the tasks of a pool with two slots. */
#include "check.h"

#include "base/pool.h"
#include "base/system.h"
#include "store/latency.h"

#include <errno.h>
#include <unistd.h>

typedef struct disk {
    slab_latency latency;
    atomic_int open, most_open;
} disk;

static slab_status read_a_file(void *arg, size_t index, slab_error *err)
{
    (void)index;
    disk *d = arg;
    int now = ++d->open, most = d->most_open;
    while (now > most && !atomic_compare_exchange_weak(&d->most_open, &most, now)) continue;
    for (int i = 0; i < 3; i++) {
        slab_latency_call call = slab_latency_call_begin(&d->latency, 0);
        usleep(3000);
        errno = ENOENT;
        slab_latency_call_end(&call);
        if (errno != ENOENT) return slab_fail(err, SLAB_ERR_STORE, "errno was lost");
    }
    d->open--;
    return SLAB_OK;
}

static int most_open(int enough)
{
    slab_error err;
    slab_pool *pool;
    disk d = {0};
    slab_latency_init(&d.latency);
    d.latency.enough = enough;
    assert_ok(slab_pool_new(2, NULL, NULL, &pool, &err));
    assert_ok(slab_parallel(pool, 200, read_a_file, &d, &err));
    slab_pool_free(pool);
    assert_int_equal(d.latency.waiting, 0);
    return d.most_open;
}

static void calls_that_sleep_overlap_within_a_bound(void **state)
{
    (void)state;
    assert_in_range(most_open(8), 4, 2 * 8 + 2);
    assert_in_range(most_open(0), 1, 2);
}

static double seconds;
static long sleeps;

static double injected_now(void)
{
    return seconds;
}

static long injected_sleeps(void)
{
    return sleeps;
}
/* Returns how many of `count` calls left their slot. */
static int make_calls(slab_latency *latency, int count, bool sleep)
{
    int slotless = 0;
    for (int i = 0; i < count; i++) {
        slab_latency_call call = slab_latency_call_begin(latency, 0);
        sleeps += sleep;
        seconds += 300e-6;
        slab_latency_call_end(&call);
        slotless += call.mode != SLAB_LATENCY_IN_SLOT;
    }
    return slotless;
}

static void only_calls_that_sleep_leave_their_slots(void **state)
{
    (void)state;
    slab_latency latency = {.sleeps = injected_sleeps, .enough = 8};
    slab_clock_inject(&(slab_clock_source){.now = injected_now});
    assert_int_equal(make_calls(&latency, 100, false), 0);
    assert_in_range(make_calls(&latency, 20, true), 14, 17);
    make_calls(&latency, 300, false);
    assert_int_equal(make_calls(&latency, 20, false), 0);
    slab_clock_inject(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_sleep_overlap_within_a_bound),
        cmocka_unit_test(only_calls_that_sleep_leave_their_slots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
