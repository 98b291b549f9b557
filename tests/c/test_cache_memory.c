#include "cache_rig.h"

#include "base/mem.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define UNIT (64 * SLAB_KIB)

static cache_rig *memory_rig(uint64_t limit)
{
    return rig_new(2 * limit, (slab_cache_options){.memory = limit});
}

static slab_cache_key local_unit(size_t size, bool cheap, uint64_t read_size)
{
    slab_cache_key unit = rig_unit(0, size);
    unit.remote = false;
    unit.cheap = cheap;
    unit.read_size = read_size;
    return unit;
}

static slab_cache_key table_unit(size_t size)
{
    slab_cache_key unit = rig_unit(0, size);
    unit.class = SLAB_CACHE_INDEX;
    return unit;
}

static void second_read_hits_at_any_size(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(64 * SLAB_MIB);
    uint64_t count = 0;
    for (size_t size = 1; size < 9 * SLAB_MIB; size = size * 3 / 2 + 1, count++) {
        slab_cache_key unit = local_unit(size, true, size);
        assert_int_equal(rig_read_many(rig, unit, count, 1), 0);
        assert_int_equal(rig_read_many(rig, unit, count, 1), 1);
    }
    assert_int_equal(slab_counted(&rig->counters, SLAB_COUNT_CACHE_MISSES), count);
    assert_int_equal(slab_counted(&rig->counters, SLAB_COUNT_TIER_HITS + SLAB_TIER_MEMORY), count);
    rig_free(rig);
}

static void new_version_replaces_an_entry_in_use(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(SLAB_MIB);
    slab_cache_key old = rig_unit(1, UNIT), new = old, any = old;
    new.version = rig_edition(1);
    any.version = NULL;
    rig_read(rig, old);
    slab_cache_ref held = {0}, ref = {0};
    assert_true(slab_cache_peek(rig->cache, &old, &held));
    assert_int_equal(rig_read(rig, new), SLAB_CACHE_CLAIMED);
    assert_true(slab_cache_peek(rig->cache, &any, &ref));
    assert_string_equal(ref.stamp.version.tag, "b");
    rig_finish(rig, &new, NULL, &ref);
    rig_finish(rig, &old, NULL, &held);
    rig_free(rig);
}

static void data_that_nearly_fills_the_tier_stays(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(16 * SLAB_MIB);
    rig_read_many(rig, rig_unit(0, 100000), 0, 150);
    assert_int_equal(rig_read_many(rig, rig_unit(0, 100000), 0, 150), 150);
    rig_free(rig);
}

static void scans_leave_the_hot_set(void **state)
{
    (void)state;
    const slab_cache_key scans[] = {rig_unit(0, UNIT), rig_unit(0, 5 * UNIT), rig_unit(0, UNIT / 3),
                                    local_unit(UNIT, true, UNIT),
                                    local_unit(UNIT, false, SLAB_GIB)};
    for (size_t i = 0; i < 2 * SLAB_COUNT(scans); i++) {
        cache_rig *rig = memory_rig(4 * SLAB_MIB);
        slab_cache_key hot = rig_unit(0, UNIT), scan = scans[i / 2];
        rig_read_many(rig, hot, 0, 30);
        rig_read_many(rig, hot, 0, 30);
        /* Every other scan reads each unit several times running, as a loop over steps does. */
        for (uint64_t number = 1000; number < 1000 + 16 * SLAB_MIB / scan.size; number++) {
            for (size_t turn = 0; turn < 1 + 3 * (i % 2); turn++)
                rig_read_many(rig, scan, number, 1);
        }
        assert_int_equal(rig_read_many(rig, hot, 0, 30), 30);
        assert_true(slab_budget_peak(rig->budget) <= 4 * SLAB_MIB);
        rig_free(rig);
    }
}

static void a_new_working_set_displaces_the_old(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(4 * SLAB_MIB);
    slab_cache_key unit = rig_unit(0, UNIT);
    for (uint64_t first = 0; first < 300; first += 100) {
        for (int round = 0; round < 4; round++) rig_read_many(rig, unit, first, 45);
        assert_int_equal(rig_read_many(rig, unit, first, 45), 45);
    }
    rig_free(rig);
}

static void large_local_reads_are_kept_only_when_repeated(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(SLAB_GIB);
    slab_cache_key cheap = local_unit(UNIT, true, 300 * SLAB_MIB);
    for (int round = 0; round < 9; round++)
        assert_int_equal(rig_read(rig, cheap), SLAB_CACHE_BYPASS);
    assert_int_equal(slab_budget_peak(rig->budget), 0);
    assert_int_equal(rig_read(rig, cheap), SLAB_CACHE_CLAIMED);
    assert_int_equal(rig_read(rig, cheap), SLAB_CACHE_HIT);

    slab_cache_key dear = local_unit(UNIT, false, 900 * SLAB_MIB);
    for (int round = 0; round < 3; round++)
        assert_int_equal(rig_read_many(rig, dear, 1, 1), round / 2);
    cheap.wanted = true;
    for (int round = 0; round < 2; round++)
        assert_int_equal(rig_read_many(rig, cheap, 2, 1), round);
    rig_free(rig);
}

static int kept_of_a_scan(bool cheap)
{
    cache_rig *rig = memory_rig(64 * SLAB_GIB);
    slab_cache_key unit = local_unit(4 * SLAB_MIB, cheap, 4 * SLAB_MIB);
    int kept = 0;
    for (uint64_t number = 0; number < 4000; number++) {
        slab_cache_ref ref;
        unit.key = rig_unit(number, 0).key;
        slab_cache_claim(rig->cache, &unit, NULL, &ref);
        kept += slab_cache_fill(rig->cache, &ref, unit.size) != NULL;
        slab_cache_release(rig->cache, &ref);
    }
    rig_free(rig);
    return kept;
}

static void a_scan_of_small_reads_runs_out_of_credit(void **state)
{
    (void)state;
    assert_in_range(kept_of_a_scan(true), 32, 120);
    assert_in_range(kept_of_a_scan(false), 32, 120);
}

static void room_is_reserved_ahead_only_while_it_is_free(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(4 * SLAB_MIB);
    slab_cache_key unit = rig_unit(0, 256 * SLAB_KIB);
    rig_read_many(rig, unit, 0, 8);
    slab_cache_ref refs[30];
    int fresh = 0;
    for (size_t i = 0; i < SLAB_COUNT(refs); i++) {
        unit.key = rig_unit(100 + i, 0).key;
        slab_cache_claim(rig->cache, &unit, NULL, &refs[i]);
        fresh += slab_cache_reserve(rig->cache, &refs[i], unit.size);
    }
    assert_in_range(fresh, 6, 8);
    assert_int_equal(rig_read_many(rig, unit, 0, 8), 8);
    assert_non_null(slab_cache_fill(rig->cache, &refs[0], unit.size));
    assert_false(slab_cache_reserve(rig->cache, &refs[0], unit.size));
    for (size_t i = 0; i < SLAB_COUNT(refs); i++) slab_cache_release(rig->cache, &refs[i]);
    rig_free(rig);
}

static void a_dear_unit_of_a_scan_is_shared_with_a_waiter(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(SLAB_MIB);
    slab_cache_key unit = local_unit(1000, false, SLAB_GIB);
    uint8_t own[1000];
    slab_cache_ref ref;
    slab_cache_claim(rig->cache, &unit, own, &ref);
    assert_int_equal(ref.outcome, SLAB_CACHE_CLAIMED);
    assert_null(slab_cache_fill(rig->cache, &ref, sizeof own));
    assert_int_equal(rig_probe(rig, unit), SLAB_CACHE_BUSY);
    rig_bytes(&unit, own);
    slab_cache_publish(rig->cache, &ref, own, sizeof own, &(slab_cache_stamp){*unit.version, 1});
    assert_int_equal(rig_read(rig, unit), SLAB_CACHE_HIT);
    slab_cache_release(rig->cache, &ref);
    rig_free(rig);
}

static bool interrupt_at_once(void *arg)
{
    (void)arg;
    return true;
}

static void a_claim_is_waited_for_and_passed_on(void **state)
{
    (void)state;
    slab_error err;
    cache_rig *rig = memory_rig(SLAB_MIB);
    slab_cache_key unit = rig_unit(1, UNIT);
    slab_cache_ref ref;
    slab_cache_claim(rig->cache, &unit, NULL, &ref);
    assert_non_null(slab_cache_fill(rig->cache, &ref, UNIT));
    assert_int_equal(rig_probe(rig, unit), SLAB_CACHE_BUSY);
    slab_set_interrupt(interrupt_at_once, NULL);
    assert_fails(slab_cache_wait(rig->cache, &unit, &err), SLAB_ERR_CANCELLED, "");
    slab_set_interrupt(NULL, NULL);
    slab_cache_release(rig->cache, &ref);
    assert_int_equal(slab_budget_used(rig->budget), 0);
    assert_ok(slab_cache_wait(rig->cache, &unit, &err));
    assert_int_equal(rig_read(rig, unit), SLAB_CACHE_CLAIMED);
    rig_free(rig);
}

static void threads_decode_each_unit_once(void **state)
{
    (void)state;
    cache_rig *rigs[] = {memory_rig(32 * SLAB_MIB), NULL};
    rigs[1] = rigs[0];
    rig_race(rigs, 2, rig_unit(0, UNIT), 300, 2);
    assert_int_equal(rigs[0]->decodes, 300);
    rig_free(rigs[0]);
}

static void *reserve_repeatedly(void *arg)
{
    cache_rig *rig = arg;
    for (int i = 0; i < 200; i++) {
        rig->wrong += slab_budget_reserve(rig->budget, 900 * SLAB_KIB, NULL) != SLAB_OK;
        slab_budget_release(rig->budget, 900 * SLAB_KIB);
        rig_read_many(rig, table_unit(100 + 50 * (size_t)i), 5000 + (uint64_t)i, 1);
    }
    return NULL;
}

static void threads_race_with_eviction_and_reclaiming(void **state)
{
    (void)state;
    cache_rig *rig = memory_rig(SLAB_MIB / 2);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, reserve_repeatedly, rig), 0);
    rig_race(&rig, 1, rig_unit(0, 3000), 300, 10);
    pthread_join(thread, NULL);
    rig_free(rig);
}

static void tables_need_no_data_tier_and_outlast_data(void **state)
{
    (void)state;
    slab_error err;
    cache_rig *rig = rig_new(SLAB_MIB, (slab_cache_options){0});
    assert_false(slab_cache_holds_data(rig->cache));
    assert_int_equal(rig_read(rig, rig_unit(1, 100)), SLAB_CACHE_BYPASS);
    rig_read(rig, table_unit(100));
    assert_int_equal(rig_read(rig, table_unit(100)), SLAB_CACHE_HIT);
    assert_int_equal(slab_counted(&rig->counters, SLAB_COUNT_TIER_HITS), 0);
    rig_free(rig);

    rig = memory_rig(4 * SLAB_MIB);
    rig_read_many(rig, table_unit(UNIT), 1000, 4);
    rig_read_many(rig, rig_unit(0, UNIT), 0, 100);
    assert_ok(slab_budget_reserve(rig->budget, 7 * SLAB_MIB, &err));
    assert_int_equal(rig_read_many(rig, table_unit(UNIT), 1000, 4), 4);
    assert_ok(slab_budget_reserve(rig->budget, SLAB_MIB, &err));
    slab_budget_release(rig->budget, 8 * SLAB_MIB);
    rig_free(rig);
}

static int64_t resident_bytes(void)
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    assert_int_equal(fscanf(file, "%*d %ld", &pages), 1);
    fclose(file);
    return pages * getpagesize();
}

static void reclaiming_lowers_resident_memory(void **state)
{
    (void)state;
    slab_error err;
    cache_rig *rig = memory_rig(32 * SLAB_MIB);
    rig_read_many(rig, rig_unit(0, 2000), 0, 6000);
    rig_read_many(rig, rig_unit(0, 4 * UNIT), 10000, 60);
    int64_t resident = resident_bytes(), charged = (int64_t)slab_budget_used(rig->budget);
    assert_ok(slab_budget_reserve(rig->budget, 60 * SLAB_MIB, &err));
    slab_budget_release(rig->budget, 60 * SLAB_MIB);
    int64_t refunded = charged - (int64_t)slab_budget_used(rig->budget);
    assert_in_range(refunded, 20 * SLAB_MIB, 30 * SLAB_MIB);
    assert_true(resident - resident_bytes() > refunded * 8 / 10);
    rig_free(rig);
}

static void the_latest_answer_is_recalled(void **state)
{
    (void)state;
    cache_rig *rig = rig_new(SLAB_MIB, (slab_cache_options){0});
    slab_hash object = rig_unit(1, 0).key;
    slab_cache_stamp stamp;
    assert_false(slab_cache_recall(rig->cache, object, &stamp));
    slab_cache_remember(rig->cache, object, &(slab_cache_stamp){*rig_edition(0), 1});
    slab_cache_remember(rig->cache, object, &(slab_cache_stamp){*rig_edition(2), 3});
    slab_cache_remember(rig->cache, object, &(slab_cache_stamp){*rig_edition(1), 2});
    assert_true(slab_cache_recall(rig->cache, object, &stamp));
    assert_string_equal(stamp.version.tag, "c");
    rig_free(rig);
}

static void any_allocation_may_fail(void **state)
{
    slab_budget *budget;
    slab_error err;
    assert_ok(slab_budget_new(SLAB_MIB, &budget, &err));
    slab_cache_options options = {
        .budget = budget, .memory = 1000, .dir = *state, .memcached = "127.0.0.1:1"};
    for (int64_t count = 0, done = 0; !done; count++) {
        slab_cache *cache;
        slab_mem_fail_after(count);
        slab_status rc = slab_cache_new(&options, &cache, &err);
        done = slab_mem_fail_after(-1);
        assert_int_equal(rc, done ? SLAB_OK : SLAB_ERR_MEMORY);
        slab_cache_free(cache);
    }
    slab_budget_free(budget);
    for (int64_t count = 0, done = 0; !done; count++) {
        cache_rig *rig = rig_new(SLAB_MIB, (slab_cache_options){.memory = 50000, .dir = *state});
        slab_mem_fail_after(count);
        for (int i = 0; i < 2; i++) rig_read_many(rig, rig_unit(0, 9000), 8 * (uint64_t)count, 8);
        done = slab_mem_fail_after(-1);
        rig_free(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(second_read_hits_at_any_size),
        cmocka_unit_test(new_version_replaces_an_entry_in_use),
        cmocka_unit_test(data_that_nearly_fills_the_tier_stays),
        cmocka_unit_test(scans_leave_the_hot_set),
        cmocka_unit_test(a_new_working_set_displaces_the_old),
        cmocka_unit_test(large_local_reads_are_kept_only_when_repeated),
        cmocka_unit_test(a_scan_of_small_reads_runs_out_of_credit),
        cmocka_unit_test(room_is_reserved_ahead_only_while_it_is_free),
        cmocka_unit_test(a_dear_unit_of_a_scan_is_shared_with_a_waiter),
        cmocka_unit_test(a_claim_is_waited_for_and_passed_on),
        cmocka_unit_test(threads_decode_each_unit_once),
        cmocka_unit_test(threads_race_with_eviction_and_reclaiming),
        cmocka_unit_test(tables_need_no_data_tier_and_outlast_data),
        cmocka_unit_test(reclaiming_lowers_resident_memory),
        cmocka_unit_test(the_latest_answer_is_recalled),
        cmocka_unit_test_setup_teardown(any_allocation_may_fail, temp_dir_setup, temp_dir_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
