/* Serialised datasets, excerpts and index files, through the C API. */
#include "base/checked.h"
#include "base/mem.h"
#include "check.h"
#include "manifest/manifest.h"
#include "manifest/serial/envelope.h"

#include <stdio.h>

#define RANK 3
#define ELEMENTS (23 * 9 * 10)

static const int64_t shape[RANK] = {23, 9, 10};
static slab_error err;
static slab_context *context;

/* References to an array "g/a" of bytes in chunks of 2 x 2 x 3. Of its chunks some are absent, some
 * inline, and the rest spread over 40 files. Its coordinate "g/t" is in a file too. */
static slab_dataset *open_scattered(const char *dir)
{
    const char *rest =
        "\"dtype\": \"|u1\", \"order\": \"C\", \"zarr_format\": 2, \"fill_value\": 1,"
        "\"compressor\": null, \"filters\": null}";
    slab_buf json = {0};
    slab_buf_printf(
        &json,
        "{\".zgroup\": {\"zarr_format\": 2}, \"g/.zgroup\": {\"zarr_format\": 2},"
        "\"g/a/.zarray\": {\"shape\": [23, 9, 10], \"chunks\": [2, 2, 3], %s,"
        "\"g/a/.zattrs\": {\"scale_factor\": 0.5},"
        "\"g/t/.zarray\": {\"shape\": [23], \"chunks\": [23], %s,"
        "\"g/t/.zattrs\": {\"_ARRAY_DIMENSIONS\": [\"t\"]}, \"g/t/0\": [\"%s/0\", 0, 23]",
        rest, rest, dir);
    uint64_t seed = 1;
    for (int file = 0; file < 40; file++) {
        char name[8], data[64];
        for (size_t i = 0; i < sizeof data; i++) data[i] = (char)next_random(&seed);
        snprintf(name, sizeof name, "%d", file);
        write_file(dir, name, data, sizeof data);
    }
    for (int cell = 0; cell < 12 * 5 * 4; cell++) {
        int kind = (int)(next_random(&seed) % 5), file = (int)(next_random(&seed) % 40);
        if (kind == 0) continue;
        slab_buf_printf(&json, ", \"g/a/%d.%d.%d\": ", cell / 20, cell / 4 % 5, cell % 4);
        if (kind == 1)
            slab_buf_printf(&json, "\"inline %05d\"", cell);
        else
            slab_buf_printf(&json, "[\"%s/%d\", %d, 12]", dir, file, cell % 50);
    }
    slab_buf_text(&json, "}");
    slab_dataset *dataset;
    assert_ok(
        slab_open_references(context, json.data, json.size, NULL, 0, NULL, NULL, &dataset, &err));
    slab_buf_release(&json);
    return dataset;
}

static slab_status round_trip(slab_dataset *dataset, slab_dataset **out)
{
    void *bytes;
    size_t size;
    SLAB_TRY(slab_dataset_serialize(dataset, &bytes, &size, &err));
    slab_status rc = slab_dataset_restore(context, bytes, size, out, &err);
    slab_free(bytes);
    return rc;
}

static slab_status read_box(const slab_dataset *dataset, const char *name, const int64_t *start,
                            const int64_t *stop, double *out)
{
    slab_index index[RANK];
    slab_request request = SLAB_REQUEST_INIT;
    SLAB_TRY(slab_dataset_find(dataset, name, &request.array, &err));
    request.out_size = sizeof *out;
    for (int axis = 0; axis < slab_array_describe(request.array)->rank; axis++) {
        index[axis] = (slab_index){start[axis], 1, stop[axis] - start[axis], NULL, false};
        request.out_size *= index[axis].count;
    }
    request.index = index;
    request.out = out;
    request.decode = true;
    request.dtype = SLAB_DTYPE(FLOAT, 8);
    return slab_read(&request, 1, &err);
}

static void excerpts_read_their_box(void **state)
{
    slab_dataset *sources[2] = {open_scattered(*state)};
    char *index = slab_sprintf("%s/all.slab", (char *)*state);
    assert_ok(slab_dataset_save(sources[0], index, &err));
    assert_ok(slab_open(context, (const char *const *)&index, 1, NULL, &sources[1], &err));
    uint64_t seed = 2;
    for (int round = 0; round < 400; round++) {
        const char *name = round % 5 ? "g/a" : "g/t";
        int64_t start[RANK], stop[RANK];
        for (int axis = 0; axis < RANK; axis++) {
            start[axis] = (int64_t)(next_random(&seed) % shape[axis]);
            stop[axis] =
                start[axis] + (int64_t)(next_random(&seed) % (shape[axis] - start[axis] + 1));
        }
        const slab_array *array;
        slab_dataset *excerpt, *restored;
        assert_ok(slab_dataset_find(sources[round % 2], name, &array, &err));
        assert_ok(slab_array_excerpt(array, start, stop, &excerpt, &err));
        assert_ok(round_trip(excerpt, &restored));
        double expected[ELEMENTS] = {0}, got[ELEMENTS] = {0};
        assert_ok(read_box(sources[0], name, start, stop, expected));
        assert_ok(read_box(restored, name, start, stop, got));
        assert_memory_equal(got, expected, sizeof got);
        slab_dataset_close(restored);

        /* What the excerpt has dropped must not pass for fill. */
        if (stop[0] < shape[0]) {
            assert_int_not_equal(read_box(excerpt, name, (int64_t[RANK]){0}, shape, got), SLAB_OK);
            assert_fails(
                slab_array_excerpt(slab_dataset_array(excerpt, 0), start, shape, &restored, &err),
                SLAB_ERR_INDEX, "axis 0");
        }
        slab_dataset_close(excerpt);
    }
    slab_dataset_close(sources[0]);
    slab_dataset_close(sources[1]);
    slab_free(index);
}

static void the_digest_survives_a_round_trip_that_does_no_io(void **state)
{
    slab_dataset *first = open_scattered(*state), *second = open_scattered(*state), *restored;
    char digests[3][33];
    void *bytes;
    size_t size;
    slab_stats before = {.struct_size = sizeof before}, after = before;
    assert_ok(slab_dataset_serialize(first, &bytes, &size, &err));
    slab_context_stats(context, &before);
    assert_ok(slab_dataset_restore(context, bytes, size, &restored, &err));
    double times[23];
    assert_ok(read_box(restored, "g/t", (int64_t[RANK]){0}, shape, times));
    slab_context_stats(context, &after);
    assert_int_equal(after.requests, before.requests);

    assert_ok(slab_dataset_digest(first, digests[0], &err));
    assert_ok(slab_dataset_digest(second, digests[1], &err));
    assert_ok(slab_dataset_digest(restored, digests[2], &err));
    assert_string_equal(digests[0], digests[1]);
    assert_string_equal(digests[0], digests[2]);
    slab_dataset_close(restored);

    for (size_t at = 0; at < size; at++) {
        assert_fails(slab_dataset_restore(context, bytes, at, &restored, &err), SLAB_ERR_FORMAT,
                     "serialised dataset");
        ((uint8_t *)bytes)[at] ^= 2;
        assert_fails(slab_dataset_restore(context, bytes, size, &restored, &err), SLAB_ERR_FORMAT,
                     "serialised dataset");
        ((uint8_t *)bytes)[at] ^= 2;
    }
    slab_free(bytes);
    slab_dataset_close(first);
    slab_dataset_close(second);
}

/* Saves, opens, excerpts, serialises, restores and reads. */
static slab_status travel(slab_dataset *dataset, const char *index)
{
    const int64_t start[RANK] = {3, 0, 0}, stop[RANK] = {4, 2, 3};
    slab_dataset *opened = NULL, *excerpt = NULL, *restored = NULL;
    const slab_array *array;
    double got[6];
    slab_status rc = slab_dataset_save(dataset, index, &err);
    if (rc == SLAB_OK) rc = slab_open(context, &index, 1, NULL, &opened, &err);
    if (rc == SLAB_OK) rc = slab_dataset_find(opened, "g/a", &array, &err);
    if (rc == SLAB_OK) rc = slab_array_excerpt(array, start, stop, &excerpt, &err);
    if (rc == SLAB_OK) rc = round_trip(excerpt, &restored);
    if (rc == SLAB_OK) rc = read_box(restored, "g/a", start, stop, got);
    slab_dataset_close(restored);
    slab_dataset_close(excerpt);
    slab_dataset_close(opened);
    return rc;
}

static void each_allocation_may_fail(void **state)
{
    slab_dataset *dataset = open_scattered(*state);
    char *index = slab_sprintf("%s/all.slab", (char *)*state);
    for (int64_t count = 0;; count++) {
        slab_mem_fail_after(count);
        slab_status rc = travel(dataset, index);
        bool spared = slab_mem_fail_after(-1);
        if (spared || rc != SLAB_ERR_MEMORY) assert_ok(rc);
        if (spared) break;
    }
    slab_free(index);
    slab_dataset_close(dataset);
}

static void the_stored_dataset_of_version_1_restores(void **state)
{
    (void)state;
    char bytes[4096], digest[33];
    FILE *file = fopen(TESTS_DIR "/fixtures/serialised-1.bin", "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    slab_dataset *dataset;
    double got[6];
    assert_ok(slab_dataset_restore(context, bytes, size, &dataset, &err));
    assert_ok(read_box(dataset, "time", (int64_t[RANK]){5}, (int64_t[RANK]){8}, got));
    assert_memory_equal(got, ((double[]){5, 366, 367}), 3 * sizeof *got);
    assert_ok(slab_dataset_digest(dataset, digest, &err));
    assert_string_equal(digest, "4f37ec5356fb504123f01af62ff9cc32");
    assert_int_equal(slab_dataset_describe(dataset)->array_count, 8);
    slab_dataset_close(dataset);
}

static void a_description_past_the_limit_is_refused_before_any_allocation(void **state)
{
    (void)state;
    const slab_envelope *kinds[] = {&slab_index_envelope, &slab_pickle_envelope};
    for (size_t i = 0; i < 2 * SLAB_COUNT(kinds); i++) {
        const slab_envelope *kind = kinds[i / 2];
        uint64_t size = SLAB_MAX_BODY + i % 2, stored = SLAB_MIB;
        uint64_t head[] = {0, kind->version, SLAB_ENVELOPE_HEADER, stored, size, 0, 0};
        memcpy(head, kind->signature, SLAB_SIGNATURE_SIZE);
        head[6] = slab_hash_of(head, 6 * sizeof *head).low;
        slab_body body;
        slab_buf out = {0};
        slab_mem_fail_after(0);
        slab_status rc = slab_envelope_header(kind, (const uint8_t *)head, sizeof head,
                                              sizeof head + stored, &body, &err);
        if (size == SLAB_MAX_BODY) {
            assert_ok(rc);
        } else {
            assert_fails(rc, SLAB_ERR_FORMAT, "limit of 2 GiB");
            assert_fails(slab_envelope_close(kind, &(slab_buf){.size = size}, &out, &err),
                         SLAB_ERR_FORMAT, "limit of 2 GiB");
        }
        assert_true(slab_mem_fail_after(-1));
    }
}

#define IN_TEMP_DIR(test) cmocka_unit_test_setup_teardown(test, temp_dir_setup, temp_dir_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(excerpts_read_their_box),
        IN_TEMP_DIR(the_digest_survives_a_round_trip_that_does_no_io),
        IN_TEMP_DIR(each_allocation_may_fail),
        cmocka_unit_test(a_description_past_the_limit_is_refused_before_any_allocation),
        cmocka_unit_test(the_stored_dataset_of_version_1_restores),
    };
    if (slab_context_new(NULL, &context, &err) != SLAB_OK) return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    slab_context_close(context);
    return failed;
}
