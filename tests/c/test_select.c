#include "check.h"
#include "sketch.h"

#include "base/checked.h"
#include "base/mem.h"

#include <math.h>
#include <string.h>

typedef struct label {
    char text[8];
} label;

typedef struct row {
    const char *text;
    const char *positions; /* with "!" after a position whose axis is dropped */
} row;

static int setup(void **state)
{
    const sketch_array arrays[] = {
        SKETCH("time", "time", "<f8",
               "\"units\": \"days since 2001-01-01\", \"calendar\": \"360_day\",", double, 0, 0.25,
               29.5, 30, 59, 59 + 1 / 24.0, NAN, 360),
        SKETCH("lat", "lat", "<f4", "", float, 20.1F, 10.1F, 0.1F, -9.9F),
        SKETCH("lon", "lon", "<f8", "", double, -0.1, 1e-17, 0.1, 0.2, 0.1 + 0.2),
        SKETCH("id", "id", "<i8", "", int64_t, 9007199254740993, 9007199254740992, 500, 850),
        SKETCH("site", "site", "|S8", "", label, {"Oslo"}, {"a, b"}, {"c:d  "}, {"Rome"}),
        SKETCH("height", "site", "<i2", "\"scale_factor\": 0.1,", int16_t, 3, 7, 3, 9),
        SKETCH("month", "month", "<M8[M]", "", int64_t, -1, 0, 1, 12),
        SKETCH("day", "day", "<M8[D]", "", int64_t, -1, 0, 1, 31),
        SKETCH("north", "site", "<f4", "\"units\": \"degrees_north\",", float, 60, 50, 51, 42),
        SKETCH("east", "site", "<f4", "\"units\": \"degrees_east\",", float, 11, 359, 1, 12),
        SKETCH("bare", "n", "<i2", "", int16_t, 1, 2),
        {0}};
    slab_context *context = NULL;
    if (slab_context_new(NULL, &context, NULL) != SLAB_OK) return -1;
    *state = sketch_open(context, arrays);
    slab_context_close(context);
    return *state ? 0 : -1;
}

static int teardown(void **state)
{
    slab_dataset_close(*state);
    return 0;
}

static slab_status choose(void **state, const char *name, const char *text, bool by_value,
                          char positions[128], slab_error *err)
{
    const slab_array *array = NULL;
    slab_index *index = NULL;
    bool dropped[SLAB_MAX_RANK];
    SLAB_TRY(slab_dataset_find(*state, name, &array, err));
    SLAB_TRY(slab_select(array, &text, !by_value, &text, by_value, &index, dropped, err));
    char *at = positions;
    for (int64_t i = 0; i < index->count; i++) {
        *at++ = (char)('0' + (index->list ? index->list[i] : index->start + i * index->step));
    }
    if (dropped[0]) *at++ = '!';
    *at = '\0';
    slab_free(index);
    return SLAB_OK;
}

static void check_rows(void **state, const char *name, bool by_value, const row *rows)
{
    for (; rows->text; rows++) {
        slab_error err;
        char positions[128];
        assert_ok(choose(state, name, rows->text, by_value, positions, &err));
        if (strcmp(positions, rows->positions) != 0) fail_msg("%s gave %s", rows->text, positions);
    }
}

static void positions_follow_python(void **state)
{
    check_rows(state, "time", false,
               (row[]){{"time=3", "3!"},
                       {" time = -1 ", "7!"},
                       {"time=3,", "3"},
                       {"time=5,1,1", "511"},
                       {"time=:", "01234567"},
                       {"time=1:99:3", "147"},
                       {"time=::-3", "741"},
                       {"time=-2:", "67"},
                       {"time=5:2", ""},
                       {"time=2:-99:-1", "210"},
                       {"time=0:2, 7", "017"},
                       {"time=::99999999999999999999", "0"},
                       {0}});
}

static void dates_are_in_the_coordinates_calendar(void **state)
{
    check_rows(state, "time", true,
               (row[]){{"time=2001", "012345"},
                       {"time=2002", "7"},
                       {"time=2001-01:2001-02", "012345"},
                       {"time=2001-02-30", "45"},
                       {"time=2001-02-30T01", "5!"},
                       {"time=2001-02-01", "3!"},
                       {"time=2001-01-30", "2"},
                       {"time=2001-01-01T06:00:2001-02-01T00:00:00", "123"},
                       {"time=2001-01-01 07:00+01:00", "1!"},
                       {"time=2001-02:", "3457"},
                       {"time=:2001-01-01T06:00", "01"},
                       {"time=2001-02:2001-01", "012345"},
                       {"time=2002,20010201", "73"},
                       {0}});
    check_rows(state, "month", true,
               (row[]){{"month=1970", "12"}, {"month=1969-12-01", "0!"}, {0}});
    check_rows(state, "day", true, (row[]){{"day=1970-01", "12"}, {0}});
}

static void numbers_are_found_despite_rounding(void **state)
{
    check_rows(state, "lat", true,
               (row[]){{"lat=10.1", "1!"},
                       {"lat=-9.9:10.1", "123"},
                       {"lat=10.1:-9.9", "123"},
                       {"lat=0.1:", "012"},
                       {"lat=0.1,20.1", "20"},
                       {0}});
    check_rows(state, "lon", true, (row[]){{"lon=0", "1!"}, {"lon=0.1:0.3", "234"}, {0}});
    check_rows(state, "id", true,
               (row[]){{"id=9007199254740993", "0!"},
                       {"id=850.0", "3!"},
                       {"id=499.5:850.5", "23"},
                       {"id=1e3:500", "23"},
                       {0}});
    check_rows(state, "site", true, (row[]){{"height=0.3", "02"}, {0}});
}

static void labels_may_hold_separators(void **state)
{
    check_rows(state, "site", true,
               (row[]){{"site=Rome", "3!"},
                       {"site=a, b", "1!"},
                       {"site=c:d", "2!"},
                       {"site=Rome, Oslo", "30"},
                       {"site=Oslo:Rome", "0123"},
                       {0}});
}

/* A list this long is looked up in a sorted copy. */
static void each_term_of_a_long_list_takes_what_it_takes_alone(void **state)
{
    static const char *const terms[][3] = {
        {"time", "time", "2001-02:"}, {"time", "time", "2001-02-30T01"},
        {"lat", "lat", "0.1:20.1"},   {"lon", "lon", "0"},
        {"lon", "lon", "0.3"},        {"id", "id", "850:"},
        {"site", "height", "0.3"},    {"site", "site", "a, b"},
        {"site", "site", "c:d"},      {"month", "month", "1970"}};
    for (size_t i = 0; i < SLAB_COUNT(terms); i++) {
        slab_error err;
        char alone[128], all[128];
        slab_buf text = {0}, expected = {0};
        slab_buf_printf(&text, "%s=%s,", terms[i][1], terms[i][2]);
        assert_ok(choose(state, terms[i][0], text.data, true, alone, &err));
        for (int k = 0; k < 30; k++) {
            if (k) slab_buf_printf(&text, "%s,", terms[i][2]);
            slab_buf_text(&expected, alone);
        }
        for (int64_t allowed = 0, failed = true; failed; allowed++) {
            slab_mem_fail_after(allowed);
            slab_status rc = choose(state, terms[i][0], text.data, true, all, &err);
            failed = !slab_mem_fail_after(-1);
            if (rc == SLAB_OK) assert_string_equal(all, expected.data);
            assert_true(rc == SLAB_OK || (failed && rc == SLAB_ERR_MEMORY));
        }
        slab_buf_release(&text);
        slab_buf_release(&expected);
    }
}

static void mistakes_are_named(void **state)
{
    static const struct {
        const char *array, *text;
        bool by_value;
        slab_status code;
        const char *mention;
    } rows[] = {{"time", "time=8", false, SLAB_ERR_INDEX, "length of 8"},
                {"time", "time=1.5", false, SLAB_ERR_ARGUMENT, "'1.5'"},
                {"time", "time=::0", false, SLAB_ERR_ARGUMENT, "step"},
                {"time", "time=1,,2", false, SLAB_ERR_ARGUMENT, "not a position"},
                {"time", "time", false, SLAB_ERR_ARGUMENT, "name=values"},
                {"time", "time=", true, SLAB_ERR_ARGUMENT, "name=values"},
                {"time", "lat=1", false, SLAB_ERR_ARGUMENT, "it has (time)"},
                {"time", "time=2001-01-31", true, SLAB_ERR_ARGUMENT, "360_day"},
                {"time", "time=3", true, SLAB_ERR_ARGUMENT, "not a date"},
                {"time", "time=1999", true, SLAB_ERR_INDEX, "from 2001-01-01T00:00:00 to 2002"},
                {"lat", "lat=10.1001", true, SLAB_ERR_INDEX, "from 20.1 to"},
                {"id", "id=850.5", true, SLAB_ERR_INDEX, "nothing matches"},
                {"site", "site=Paris", true, SLAB_ERR_INDEX, "Paris"},
                {"bare", "n=1", true, SLAB_ERR_ARGUMENT, "isel"}};
    for (size_t i = 0; i < SLAB_COUNT(rows); i++) {
        slab_error err;
        char positions[128];
        assert_fails(choose(state, rows[i].array, rows[i].text, rows[i].by_value, positions, &err),
                     rows[i].code, rows[i].mention);
    }
}

static void any_allocation_may_fail(void **state)
{
    for (int64_t allowed = 0;; allowed++) {
        slab_error err;
        char positions[128];
        slab_mem_fail_after(allowed);
        slab_status rc = choose(state, "site", "site=Rome,Oslo:Rome", true, positions, &err);
        if (rc == SLAB_OK) assert_string_equal(positions, "30123");
        if (slab_mem_fail_after(-1)) break;
        assert_true(rc == SLAB_OK || rc == SLAB_ERR_MEMORY);
    }
}

/* Gives the positions that `selector` takes from "height", while each allocation fails in turn. */
static void check_selector(void **state, const slab_selector *selector, const char *wanted)
{
    slab_error err;
    const slab_array *height, *east;
    assert_ok(slab_dataset_find(*state, "height", &height, &err));
    assert_ok(slab_dataset_find(*state, "east", &east, &err));
    for (int64_t allowed = 0, failed = true; failed; allowed++) {
        slab_selected *selected;
        const slab_selected_array *part = NULL;
        slab_mem_fail_after(allowed);
        slab_status rc = slab_selected_new(height, selector, &selected, &err);
        if (rc == SLAB_OK) rc = slab_selected_of(selected, east, &part, &err);
        failed = !slab_mem_fail_after(-1);
        if (rc != SLAB_OK && !(failed && rc == SLAB_ERR_MEMORY)) fail_msg("%s", err.message);
        char positions[16] = "";
        for (int64_t i = 0; rc == SLAB_OK && i < part->index->count; i++) {
            const slab_index *index = part->index;
            positions[i] =
                (char)('0' + (index->list ? index->list[i] : index->start + i * index->step));
        }
        if (rc == SLAB_OK) assert_string_equal(positions, wanted);
        slab_selected_close(selected);
    }
}

static void typed_selectors_survive_failed_allocations(void **state)
{
    static const char table[] = "name;lat;lon\nRome;41,9;12,5\nDover;51,1;1,3\n";
    const slab_value labels[] = {{.kind = SLAB_VALUE_TEXT, .text = {"c:d", 3}},
                                 {.kind = SLAB_VALUE_TEXT, .text = {"a, b", 4}}};
    const slab_value ends[] = {{.kind = SLAB_VALUE_INTEGER, .integer = -5},
                               {.kind = SLAB_VALUE_REAL, .real = 11.5}};
    const slab_indexer indexers[] = {{"site", true, SLAB_INDEXER_LIST, labels, 2, NULL},
                                     {"east", true, SLAB_INDEXER_SLICE, ends, 2, NULL}};
    slab_selector selector;
    slab_selector_init(&selector, sizeof selector);
    check_selector(state, &selector, "0123");
    selector.indexers = &indexers[1];
    selector.indexer_count = 1;
    check_selector(state, &selector, "012");
    selector.indexers = indexers;
    selector.indexer_count = 2;
    check_selector(state, &selector, "21");
    selector.indexer_count = 0;
    selector.points_csv = table;
    selector.points_csv_size = sizeof table - 1;
    check_selector(state, &selector, "32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_follow_python),
        cmocka_unit_test(dates_are_in_the_coordinates_calendar),
        cmocka_unit_test(numbers_are_found_despite_rounding),
        cmocka_unit_test(labels_may_hold_separators),
        cmocka_unit_test(each_term_of_a_long_list_takes_what_it_takes_alone),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(typed_selectors_survive_failed_allocations),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
