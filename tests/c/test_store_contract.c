/* What every store must do. With no arguments it tests a local folder. Else:
 *
 *     test_store_contract URL STORAGE_OPTIONS [FOLDER | --gcs-emulator]
 *
 * FOLDER is what a server that can only be read from serves at URL. --gcs-emulator is for one
 * that has no versions and takes no empty upload. tests/python/test_stores.py runs it on real
 * servers. */
#include "base/checked.h"
#include "base/mem.h"
#include "check.h"
#include "mock_server.h"

#include <stdio.h>
#include <stdlib.h>

static slab_counters counters;
static slab_io io;
static const char *root, *served_from;
static bool faithful = true;
static slab_error err;

/* Valid until the fourth call after. */
static const char *at(const char *key)
{
    static char urls[4][1024];
    static int turn;
    char *url = urls[turn++ % 4];
    snprintf(url, sizeof urls[0], "%s/%s", root, key);
    return url;
}

static slab_status put_with(const char *key, const void *data, size_t size, slab_put put)
{
    put.pieces = &(struct slab_piece){data, size};
    put.count = 1;
    return slab_store_put(&io, at(key), &put, &err);
}

static void put(const char *key, const void *data, size_t size)
{
    if (served_from) {
        write_file(served_from, key, data, size);
    } else {
        assert_ok(put_with(key, data, size, (slab_put){0}));
    }
}

static slab_object *open_key(const char *key)
{
    slab_object *object;
    assert_ok(slab_object_open(&io, at(key), NULL, &object, &err));
    return object;
}

static slab_status get_status(const char *key, uint64_t limit)
{
    slab_buf buf = {0};
    slab_status rc = slab_store_get(&io, at(key), limit, &buf, NULL, &err);
    slab_buf_release(&buf);
    return rc;
}

static void assert_holds(const char *key, const void *data, size_t size)
{
    slab_buf buf = {0};
    slab_version version;
    slab_buf_text(&buf, "before");
    assert_ok(slab_store_get(&io, at(key), size, &buf, &version, &err));
    assert_int_equal(version.size, size);
    assert_int_equal(buf.size, 6 + size);
    assert_int_equal(memcmp(buf.data + 6, data, size), 0);
    slab_buf_release(&buf);
}

/* `wanted` is the names less their first `skip` bytes, each followed by "/" if a folder, and " ".
 */
static void assert_names(slab_listing *listing, size_t skip, const char *wanted)
{
    slab_buf all = {0};
    slab_buf_text(&all, "");
    for (size_t i = 0; i < listing->count; i++)
        slab_buf_printf(&all, "%s%s ", listing->items[i].name + skip,
                        listing->items[i].is_folder ? "/" : "");
    assert_string_equal(all.data, wanted);
    slab_buf_release(&all);
    slab_listing_release(listing);
}

static void assert_list(const char *key, bool recursive, const char *wanted)
{
    slab_listing listing = {0};
    assert_ok(slab_store_list(&io, at(key), recursive, &listing, &err));
    assert_names(&listing, 0, wanted);
}

static void assert_glob(const char *pattern, const char *wanted)
{
    slab_listing listing = {0};
    assert_ok(slab_store_glob(&io, at(pattern), &listing, &err));
    assert_names(&listing, strlen(root) + 3, wanted);
}

static void ranges_are_exact(void **state)
{
    (void)state;
    put("big", mock_data(), MOCK_DATA_SIZE);
    slab_object *object = open_key("big");
    slab_range ranges[] = {{5, 1, NULL},
                           {77, 0, NULL},
                           {3, MOCK_DATA_SIZE - 9, NULL},
                           {MOCK_DATA_SIZE - 100, 100, NULL},
                           {0, 70000, NULL}};
    uint64_t wanted = slab_counted(&counters, SLAB_COUNT_BYTES_FETCHED);
    for (size_t i = 0; i < SLAB_COUNT(ranges); i++) {
        ranges[i].out = malloc(ranges[i].size + 1);
        wanted += ranges[i].size;
    }
    assert_ok(slab_object_read_ranges(object, ranges, SLAB_COUNT(ranges), &err));
    for (size_t i = 0; i < SLAB_COUNT(ranges); i++) {
        assert_int_equal(memcmp(ranges[i].out, mock_data() + ranges[i].offset, ranges[i].size), 0);
        free(ranges[i].out);
    }
    assert_int_equal(slab_counted(&counters, SLAB_COUNT_BYTES_FETCHED), wanted);
    assert_ok(slab_object_unchanged(object, &err));
    slab_object_close(object);
}

static void either_end_can_be_read_without_the_size(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, 99, 100, 101, 5000};
    for (size_t i = !faithful; i < SLAB_COUNT(sizes); i++) {
        put("ends", mock_data(), sizes[i]);
        for (int way = 0; way < 3; way++) {
            slab_object *object = open_key("ends");
            slab_version version;
            char out[100];
            size_t got;
            if (way == 2) assert_ok(slab_object_stat(object, &version, &err));
            if (way == 0) assert_ok(slab_object_read_head(object, 100, out, &got, &err));
            if (way > 0) assert_ok(slab_object_read_tail(object, 100, out, &got, &err));
            assert_int_equal(got, SLAB_MIN(sizes[i], 100));
            assert_memory_equal(out, mock_data() + (way ? sizes[i] - got : 0), got);
            assert_true(slab_object_pinned(object, &version));
            assert_int_equal(version.size, sizes[i]);
            slab_object_close(object);
        }
        assert_holds("ends", mock_data(), sizes[i]);
    }
}

static void reading_past_the_end_is_truncation(void **state)
{
    (void)state;
    put("short", mock_data(), 50);
    put("empty", "", !faithful);
    const uint64_t offsets[] = {41, 50, 51, 1000, UINT64_MAX - 3};
    for (size_t i = 0; i < 2 * SLAB_COUNT(offsets); i++) {
        char out[10];
        slab_object *object = open_key(i % 2 ? "short" : "empty");
        assert_fails(slab_object_read(object, offsets[i / 2], 10, out, &err), SLAB_ERR_FORMAT,
                     "truncated");
        slab_object_close(object);
    }
    assert_fails(get_status("short", 49), SLAB_ERR_FORMAT, "limit");
}

static void what_is_absent_is_not_found(void **state)
{
    (void)state;
    put("folder/file", "x", 1);
    assert_fails(get_status("absent", 9), SLAB_ERR_NOT_FOUND, "/absent");
    assert_fails(get_status("folder", 9), SLAB_ERR_NOT_FOUND, "/folder");
    assert_fails(get_status("folder/file/below", 9), SLAB_ERR_NOT_FOUND, "/below");
}

static void versions_are_never_mixed(void **state)
{
    (void)state;
    char out[4];
    slab_version first;
    put("edited", "old text", 8);
    slab_object *object = open_key("edited"), *again;
    assert_ok(slab_object_stat(object, &first, &err));
    /* A time in coarse ticks may not tell two quick writes of one length apart. */
    bool by_tag = faithful && !served_from && !slab_url_is_path(root);
    put("edited", "new words", by_tag ? 8 : 9);
    slab_status rc = slab_object_read(object, 0, 3, out, &err);
    if (slab_url_is_path(root)) {
        assert_ok(rc);
        assert_memory_equal(out, "old", 3);
    } else {
        assert_fails(rc, SLAB_ERR_CHANGED, "/edited");
    }
    slab_object_close(object);

    /* What an index file expects: a version, or only a size. */
    const slab_version expected[] = {first, {7, SLAB_ANY_TAG}, {by_tag ? 8 : 9, SLAB_ANY_TAG}};
    for (size_t i = 0; i < SLAB_COUNT(expected); i++) {
        rc = slab_object_open(&io, at("edited"), &expected[i], &again, &err);
        if (rc == SLAB_OK) rc = slab_object_read(again, 0, 3, out, &err);
        assert_fails(rc, i < 2 ? SLAB_ERR_CHANGED : SLAB_OK, "/edited");
        slab_object_close(again);
    }
}

static const char *const odd_names[] = {"odd/100%",    "odd/a b", "odd/a#b", "odd/a%20b",
                                        "odd/a&b=<c>", "odd/a+b", "odd/a?b", "odd/~é 雪"};

static void keys_stay_text(void **state)
{
    (void)state;
    for (size_t i = 0; i < SLAB_COUNT(odd_names); i++)
        put(odd_names[i], odd_names[i], strlen(odd_names[i]));
    for (size_t i = 0; i < SLAB_COUNT(odd_names); i++)
        assert_holds(odd_names[i], odd_names[i], strlen(odd_names[i]));
    if (!served_from) assert_list("odd", false, "100% a b a#b a%20b a&b=<c> a+b a?b ~é 雪 ");
}

static void folders_are_listed_and_matched(void **state)
{
    (void)state;
    const char *keys[] = {"g/b2.nc",     "g/b1.nc",   "g/._b1.nc",       "g/é.nc",
                          "g/r[1]/x.nc", "g/r1/y.nc", "g/r1/s.zarr/t/0", "gg/other.nc"};
    for (size_t i = 0; i < SLAB_COUNT(keys); i++) put(keys[i], "x", 1);
    assert_list("g", false, "._b1.nc b1.nc b2.nc r1/ r[1]/ é.nc ");
    assert_list("g/r1", true, "s.zarr/t/0 y.nc ");
    assert_list("nowhere", false, "");
    assert_glob("g/*.nc", "b1.nc b2.nc é.nc ");
    assert_glob("g/?.nc", "é.nc ");
    assert_glob("g/b[!1].nc", "b2.nc ");
    assert_glob("g/[a-c]*", "b1.nc b2.nc ");
    assert_glob("g/r[1]/*.nc", "r[1]/x.nc ");
    assert_glob("g/r*/y.nc", "r1/y.nc ");
    assert_glob("g/**/*.nc", "b1.nc b2.nc r1/y.nc r[1]/x.nc é.nc ");
    assert_glob("g/**/*.zarr", "r1/s.zarr/ ");
    assert_glob("g/plain", "plain ");
    slab_listing none = {0};
    assert_fails(slab_store_glob(&io, at("g/*.h5"), &none, &err), SLAB_ERR_NOT_FOUND, "*.h5");
    slab_listing_release(&none);
}

static void removal_stops_at_its_folder(void **state)
{
    (void)state;
    const char *keys[] = {"rm/a/1", "rm/a/b/2 +", "rm/ab", "rm/c"};
    for (size_t i = 0; i < SLAB_COUNT(keys); i++) put(keys[i], "x", 1);
    for (int again = 0; again < 2; again++) {
        assert_ok(slab_store_remove(&io, at("rm/c"), &err));
        assert_ok(slab_store_remove_tree(&io, at("rm/a"), &err));
        assert_list("rm", false, "ab ");
    }
}

static void conditions_guard_a_write(void **state)
{
    (void)state;
    slab_version first, seen;
    assert_ok(
        put_with("lock", "one", 3, (slab_put){.if_absent = true, .sync = true, .written = &first}));
    if (!faithful) return;
    slab_object *object = open_key("lock");
    assert_ok(slab_object_stat(object, &seen, &err));
    assert_true(slab_version_matches(&first, &seen));
    slab_object_close(object);
    assert_fails(put_with("lock", "two", 3, (slab_put){.if_absent = true}), SLAB_ERR_EXISTS,
                 "/lock");
    assert_holds("lock", "one", 3);
    if (slab_url_is_path(root)) return;
    assert_ok(put_with("lock", "two", 3, (slab_put){.if_match = &first}));
    assert_fails(put_with("lock", "six", 3, (slab_put){.if_match = &first}), SLAB_ERR_CHANGED,
                 "/lock");
    assert_holds("lock", "two", 3);
}

static void a_large_object_is_its_pieces(void **state)
{
    (void)state;
    const size_t size = MOCK_DATA_SIZE - 8;
    struct slab_piece pieces[] = {{mock_data(), size},
                                  {NULL, 0},
                                  {mock_data() + 1, size},
                                  {mock_data() + 2, size},
                                  {mock_data() + 3, size}};
    slab_version written, seen;
    slab_put whole = {pieces, SLAB_COUNT(pieces), .if_absent = true, .written = &written};
    assert_ok(slab_store_put(&io, at("large"), &whole, &err));
    slab_buf buf = {0};
    assert_ok(slab_store_get(&io, at("large"), 4 * size, &buf, &seen, &err));
    assert_int_equal(buf.size, 4 * size);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(memcmp(buf.data + i * size, mock_data() + i, size), 0);
    assert_true(!faithful || slab_version_matches(&written, &seen));
    slab_buf_release(&buf);
}

static void plain_http_is_only_read(void **state)
{
    (void)state;
    slab_listing listing = {0};
    assert_fails(slab_store_list(&io, root, false, &listing, &err), SLAB_ERR_UNSUPPORTED, "list");
    assert_fails(slab_store_glob(&io, at("*.nc"), &listing, &err), SLAB_ERR_UNSUPPORTED, "list");
    assert_glob("g/a[1].nc", "a[1].nc ");
    assert_fails(put_with("new", "x", 1, (slab_put){0}), SLAB_ERR_UNSUPPORTED, "written");
    assert_fails(slab_store_remove(&io, at("big"), &err), SLAB_ERR_UNSUPPORTED, "written");
}

int main(int count, char **args)
{
    const struct CMUnitTest reading[] = {cmocka_unit_test(ranges_are_exact),
                                         cmocka_unit_test(either_end_can_be_read_without_the_size),
                                         cmocka_unit_test(reading_past_the_end_is_truncation),
                                         cmocka_unit_test(what_is_absent_is_not_found),
                                         cmocka_unit_test(versions_are_never_mixed),
                                         cmocka_unit_test(keys_stay_text)};
    const struct CMUnitTest writing[] = {cmocka_unit_test(folders_are_listed_and_matched),
                                         cmocka_unit_test(removal_stops_at_its_folder),
                                         cmocka_unit_test(conditions_guard_a_write),
                                         cmocka_unit_test(a_large_object_is_its_pieces)};
    const struct CMUnitTest refusing[] = {cmocka_unit_test(plain_http_is_only_read)};

    mock_clear_environment();
    void *folder = NULL;
    if (count < 3 && temp_dir_setup(&folder) != 0) return 1;
    if (count > 3) faithful = strcmp(args[3], "--gcs-emulator") != 0;
    if (count > 3 && faithful) served_from = args[3];
    slab_url_secrets queries = {0};
    char *url;
    slab_stores_options options = {folder ? NULL : args[2], 30, .counters = &counters};
    assert_ok(slab_stores_new(&options, &io.stores, &err));
    assert_ok(slab_url_resolve(folder ? folder : args[1], NULL, &queries, &url, &err));
    io.queries = &queries;
    root = url;

    int failures = cmocka_run_group_tests(reading, NULL, NULL);
    failures += served_from ? cmocka_run_group_tests(refusing, NULL, NULL)
                            : cmocka_run_group_tests(writing, NULL, NULL);
    slab_stores_free(io.stores);
    slab_url_secrets_release(&queries);
    slab_free(url);
    return failures + (folder ? temp_dir_teardown(&folder) : 0);
}
