/* Names as users type them, and what only files can do. */
#include "base/checked.h"
#include "base/mem.h"
#include "check.h"
#include "store/url.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static slab_io io;
static slab_error err;

static void assert_resolves(const char *text, const char *base, const char *wanted,
                            const char *secret)
{
    slab_url_secrets queries = {0};
    char *url;
    assert_ok(slab_url_resolve(text, base, &queries, &url, &err));
    assert_string_equal(url, wanted);
    assert_int_equal(slab_url_secrets_find(&queries, url) != NULL, secret != NULL);
    if (secret) assert_string_equal(slab_url_secrets_find(&queries, url), secret);
    slab_url_secrets_release(&queries);
    slab_free(url);
}

static void paths_become_absolute(void **state)
{
    (void)state;
    setenv("HOME", "/home/me/", 1);
    assert_int_equal(chdir("/usr/lib"), 0);
    const char *cases[][3] = {{"a b/[1] é?#%41.zarr//", NULL, "/usr/lib/a b/[1] é?#%41.zarr"},
                              {"../x/./link/../y", NULL, "/usr/x/link/../y"},
                              {"../../../x", NULL, "/x"},
                              {"../x", "/data/link", "/data/link/../x"},
                              {"x", "/", "/x"},
                              {"/", NULL, "/"},
                              {"~/x", NULL, "/home/me/x"},
                              {"~no-such-user", NULL, "/usr/lib/~no-such-user"},
                              {"t12:00.nc", NULL, "/usr/lib/t12:00.nc"},
                              {"file:///a%20b/c", NULL, "/a b/c"},
                              {"file://localhost/a", NULL, "/a"},
                              {"../b/c", "s3://bucket/a", "s3://bucket/b/c"},
                              {"../../c", "s3://bucket", "s3://bucket/c"}};
    for (size_t i = 0; i < SLAB_COUNT(cases); i++)
        assert_resolves(cases[i][0], cases[i][1], cases[i][2], NULL);
}

static void urls_lose_their_secrets(void **state)
{
    (void)state;
    const char *cases[][3] = {
        {"HTTPS://h/a%20b%/?sig=x%2B", "https://h/a b%", "sig=x%2B"},
        {"http://me:p%40@h:1/a?q#top", "http://h:1/a", "q#me:p%40"},
        {"http://h?q", "http://h", "q"},
        {"http://h/a.nc#mode=bytes", "http://h/a.nc", NULL},
        {"http://h/a#b", "http://h/a#b", NULL},
        {"http://h/a%2Fb", "http://h/a" SLAB_ESCAPED_SLASH "b", NULL},
        {"s3a://b/a%20?.nc/", "s3://b/a%20?.nc", NULL},
        {"gcs://b/", "gs://b", NULL},
        {"az://c/d/f?.nc?sv=1&sig=2", "az://c/d/f?.nc", "sv=1&sig=2"},
        {"abfss://c@a.dfs.core.windows.net/k", "abfss://c@a.dfs.core.windows.net/k", NULL}};
    for (size_t i = 0; i < SLAB_COUNT(cases); i++)
        assert_resolves(cases[i][0], NULL, cases[i][1], cases[i][2]);

    const char *refused[][2] = {{"", "empty"},
                                {"ftp://SECRET@h/a", "ftp://"},
                                {"s3://", "bucket"},
                                {"s3://id:SECRET@b/k", "storage_options"},
                                {"simplecache::s3://b/k?a=SECRET", "chained"}};
    for (size_t i = 0; i < SLAB_COUNT(refused); i++) {
        char *url;
        assert_int_not_equal(slab_url_resolve(refused[i][0], NULL, NULL, &url, &err), SLAB_OK);
        assert_non_null(strstr(err.message, refused[i][1]));
        assert_null(strstr(err.message, "SECRET"));
    }
}

static void a_query_covers_only_what_is_under_its_url(void **state)
{
    (void)state;
    slab_url_secrets queries = {0};
    assert_ok(slab_url_secrets_add(&queries, "http://h/a", "outer&sig=old", &err));
    assert_ok(slab_url_secrets_add(&queries, "http://h/a", "outer", &err));
    assert_ok(slab_url_secrets_add(&queries, "http://h/a/b", "inner", &err));
    assert_ok(slab_url_secrets_add(&queries, "az://c/d/x*.nc", "glob", &err));
    assert_string_equal(slab_url_secrets_find(&queries, "http://h/a/bc/0"), "outer");
    assert_string_equal(slab_url_secrets_find(&queries, "http://h/a/b/0"), "inner");
    assert_string_equal(slab_url_secrets_find(&queries, "az://c/d"), "glob");
    assert_string_equal(slab_url_secrets_find(&queries, "az://c/d/x1.nc"), "glob");
    assert_null(slab_url_secrets_find(&queries, "http://h/ab"));
    assert_null(slab_url_secrets_find(&queries, "az://c/de/x1.nc"));
    slab_url_secrets_release(&queries);
}

static slab_hash identity_of(const char *text)
{
    slab_url_secrets queries = {0};
    slab_object *object;
    char *url;
    assert_ok(slab_url_resolve(text, NULL, &queries, &url, &err));
    assert_ok(slab_object_open(&(slab_io){io.stores, &queries}, url, NULL, &object, &err));
    slab_hash identity = slab_object_identity(object);
    slab_object_close(object);
    slab_url_secrets_release(&queries);
    slab_free(url);
    return identity;
}

static void a_query_may_choose_the_object_but_a_signature_does_not(void **state)
{
    (void)state;
    assert_false(
        slab_hash_equal(identity_of("http://h/get?id=1"), identity_of("http://h/get?id=2")));
    assert_false(slab_hash_equal(identity_of("http://h/a?versionid=1&sig=x"),
                                 identity_of("http://h/a?sig=x")));
    assert_true(
        slab_hash_equal(identity_of("http://me:pw@h/a?se=1&sig=x"), identity_of("http://h/a")));
    slab_url_secrets queries = {0};
    assert_ok(slab_url_secrets_add(&queries, "http://h/get", "id=1", &err));
    assert_fails(slab_url_secrets_add(&queries, "http://h/get", "id=2", &err), SLAB_ERR_UNSUPPORTED,
                 "two different");
    assert_string_equal(slab_url_secrets_find(&queries, "http://h/get"), "id=1");
    slab_url_secrets_release(&queries);
}

/* Valid until the call after next. */
static const char *in(void **state, const char *name)
{
    static char paths[2][PATH_MAX];
    static int turn;
    snprintf(paths[turn ^= 1], PATH_MAX, "%s/%s", (const char *)*state, name);
    return paths[turn];
}

static void only_regular_files_open(void **state)
{
    slab_object *object;
    assert_int_equal(mkfifo(in(state, "pipe"), 0600), 0);
    assert_int_equal(symlink("gone", in(state, "link")), 0);
    assert_fails(slab_object_open(&io, in(state, "pipe"), NULL, &object, &err), SLAB_ERR_STORE,
                 "pipe");
    assert_fails(slab_object_open(&io, "/dev/zero", NULL, &object, &err), SLAB_ERR_STORE, "device");
    assert_fails(slab_object_open(&io, in(state, "link"), NULL, &object, &err), SLAB_ERR_STORE,
                 "broken");
}

static void a_write_in_place_is_noticed(void **state)
{
    char out[8];
    slab_object *object;
    write_file(*state, "file", "12345678", 8);
    assert_ok(slab_object_open(&io, in(state, "file"), NULL, &object, &err));
    assert_int_equal(truncate(in(state, "file"), 4), 0);
    assert_fails(slab_object_read(object, 0, 8, out, &err), SLAB_ERR_FORMAT, "truncated");
    assert_fails(slab_object_unchanged(object, &err), SLAB_ERR_CHANGED, "/file");
    slab_object_close(object);
}

static slab_version settled_cache_version(const char *path)
{
    for (slab_version version;; usleep(5000)) {
        slab_object *object;
        assert_ok(slab_object_open(&io, path, NULL, &object, &err));
        bool settled = slab_object_cache_version(object, &version);
        slab_object_close(object);
        if (settled) return version;
    }
}

static void caches_see_a_rewrite_that_keeps_the_time(void **state)
{
    const struct timespec times[2] = {{1000, 0}, {1000, 0}};
    slab_version versions[2];
    for (int i = 0; i < 2; i++) {
        write_file(*state, "file", i ? "new" : "old", 3);
        assert_int_equal(utimensat(AT_FDCWD, in(state, "file"), times, 0), 0);
        versions[i] = settled_cache_version(in(state, "file"));
    }
    assert_false(slab_version_equal(&versions[0], &versions[1]));
}

static slab_status open_as(const char *path, const slab_version *expected)
{
    slab_object *object;
    slab_status rc = slab_object_open(&io, path, expected, &object, &err);
    slab_object_close(object);
    return rc;
}

/* Writes a file of a fixed size and time, and waits for the file system's clock to tick. */
static slab_version write_dated(void **state, const char *name, const char *text)
{
    const struct timespec times[2] = {{1000, 0}, {1000, 0}};
    write_file(*state, name, text, 3);
    assert_int_equal(utimensat(AT_FDCWD, in(state, name), times, 0), 0);
    settled_cache_version(in(state, name));
    slab_buf bytes = {0};
    slab_version version;
    assert_ok(slab_store_get(&io, in(state, name), 3, &bytes, &version, &err));
    slab_buf_release(&bytes);
    return version;
}

static void a_version_tells_a_rewrite_that_keeps_size_and_time(void **state)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s", in(state, "file"));
    slab_version first = write_dated(state, "file", "one"), kept = slab_version_portable(&first);
    assert_string_equal(kept.tag, "1000.000000000");
    assert_int_equal(chmod(file, 0700), 0);
    assert_ok(open_as(file, &first));

    first = write_dated(state, "file", "one");
    slab_version second = write_dated(state, "file", "two");
    assert_int_equal(open_as(file, &first), SLAB_ERR_CHANGED);
    assert_ok(open_as(file, &second));
    write_dated(state, "other", "six");
    assert_int_equal(rename(in(state, "other"), file), 0);
    assert_int_equal(open_as(file, &second), SLAB_ERR_CHANGED);
    assert_ok(open_as(file, &kept));
}

static void a_replaced_file_keeps_its_mode(void **state)
{
    struct stat about;
    write_file(*state, "file", "old", 3);
    assert_int_equal(chmod(in(state, "file"), 0600), 0);
    slab_put put = {.pieces = &(struct slab_piece){"new", 3}, .count = 1};
    assert_ok(slab_store_put(&io, in(state, "file"), &put, &err));
    assert_int_equal(stat(in(state, "file"), &about), 0);
    assert_int_equal(about.st_mode & 0777, 0600);
}

static void links_are_not_followed_downwards(void **state)
{
    write_file(*state, "kept/file", "x", 1);
    write_file(*state, "tree/a/file", "x", 1);
    assert_int_equal(symlink("../../kept", in(state, "tree/a/out")), 0);
    assert_int_equal(symlink("..", in(state, "tree/a/loop")), 0);
    slab_listing found = {0};
    assert_ok(slab_store_glob(&io, in(state, "tree/**/file"), &found, &err));
    assert_int_equal(found.count, 1);
    assert_ok(slab_store_glob(&io, in(state, "tree/a/o*/file"), &found, &err));
    assert_int_equal(found.count, 2);
    slab_listing_release(&found);
    assert_ok(slab_store_remove_tree(&io, in(state, "tree"), &err));
    assert_int_equal(access(in(state, "tree"), F_OK), -1);
    assert_int_equal(access(in(state, "kept/file"), F_OK), 0);
}

static void a_failed_write_leaves_nothing(void **state)
{
    write_file(*state, "folder/file", "x", 1);
    slab_put put = {.pieces = &(struct slab_piece){"y", 1}, .count = 1};
    assert_fails(slab_store_put(&io, in(state, "folder"), &put, &err), SLAB_ERR_STORE,
                 "cannot write");
    slab_listing left = {0};
    assert_ok(slab_store_list(&io, *state, true, &left, &err));
    assert_int_equal(left.count, 1);
    slab_listing_release(&left);
    uint64_t bytes;
    assert_ok(slab_store_free_space(in(state, "not/yet"), &bytes, &err));
    assert_true(bytes > 0 && bytes < UINT64_MAX);
}

static void memory_is_an_object(void **state)
{
    (void)state;
    slab_object *object;
    char out[8];
    size_t got;
    assert_ok(slab_object_from_memory("name", "abcde", 5, &object, &err));
    slab_object_close(slab_object_retain(object));
    assert_ok(slab_object_read_tail(object, 2, out, &got, &err));
    assert_memory_equal(out, "de", got);
    assert_fails(slab_object_read(object, 4, 2, out, &err), SLAB_ERR_FORMAT, "name is truncated");
    slab_object_close(object);
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, temp_dir_setup, temp_dir_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_become_absolute),
        cmocka_unit_test(urls_lose_their_secrets),
        cmocka_unit_test(a_query_covers_only_what_is_under_its_url),
        cmocka_unit_test(a_query_may_choose_the_object_but_a_signature_does_not),
        in_folder(only_regular_files_open),
        in_folder(a_write_in_place_is_noticed),
        in_folder(caches_see_a_rewrite_that_keeps_the_time),
        in_folder(a_version_tells_a_rewrite_that_keeps_size_and_time),
        in_folder(a_replaced_file_keeps_its_mode),
        in_folder(links_are_not_followed_downwards),
        in_folder(a_failed_write_leaves_nothing),
        cmocka_unit_test(memory_is_an_object)};
    assert_ok(slab_stores_new(&(slab_stores_options){0}, &io.stores, &err));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    slab_stores_free(io.stores);
    return failures;
}
