#include "format/grib/message.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/grib/field.h"
#include "codec/grib/numbers.h"

#include <inttypes.h>

/* Enough for the headers of most messages. */
#define WINDOW 2048
#define MAX_HEADER (16 * SLAB_MIB)
#define MAX_FIELDS 4000000
#define wrong_length(err) slab_fail(err, SLAB_ERR_FORMAT, "a section has a wrong length")

static slab_status check_within(const slab_grib_reader *r, uint64_t at, uint64_t size,
                                slab_error *err)
{
    if (at <= r->size && size <= r->size - at) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "it is truncated, or has a wrong length: the file ends at byte %" PRIu64,
                     r->size);
}

slab_status slab_grib_view(slab_grib_reader *r, uint64_t at, size_t size, const uint8_t **out,
                           slab_error *err)
{
    SLAB_TRY(check_within(r, at, size, err));
    if (!r->window.size || at < r->window_at || at + size > r->window_at + r->window.size) {
        size_t wanted = SLAB_MIN(size + WINDOW, r->size - at);
        slab_buf_truncate(&r->window, 0);
        void *room = slab_buf_extend(&r->window, wanted);
        slab_status rc =
            room ? slab_object_read(r->file, at, wanted, room, err) : slab_fail_memory(err);
        if (rc != SLAB_OK) slab_buf_truncate(&r->window, 0);
        SLAB_TRY(rc);
        r->window_at = at;
    }
    *out = (const uint8_t *)r->window.data + (at - r->window_at);
    return SLAB_OK;
}

bool slab_grib_starts(const uint8_t *bytes)
{
    return memcmp(bytes, "GRIB", 4) == 0 && (bytes[7] == 1 || bytes[7] == 2);
}

static slab_status copy_section(slab_grib_reader *r, uint64_t at, size_t size, slab_buf *out,
                                slab_error *err)
{
    const uint8_t *bytes;
    if (size > MAX_HEADER) return wrong_length(err);
    SLAB_TRY(slab_grib_view(r, at, size, &bytes, err));
    slab_buf_truncate(out, 0);
    slab_buf_add(out, bytes, size);
    return slab_buf_status(out, err);
}

/* `points` is what the data says, for a section that does not tell; or 0. */
static slab_status set_grid(slab_grib_reader *r, int edition, const slab_buf *section,
                            int64_t points, slab_error *err)
{
    const slab_grib_grid_section *last = r->grid;
    if (last && last->size == section->size + 1 && last->bytes[0] == edition && section->size &&
        !memcmp(last->bytes + 1, section->data, section->size) &&
        (edition == 2 || last->grid.type != SLAB_GRIB_FLAT))
        return SLAB_OK;
    slab_grib_grid_section *own = slab_arena_alloc(&r->arena, 1, sizeof *own + section->size + 1);
    if (!own) return slab_fail_memory(err);
    uint8_t *bytes = (uint8_t *)(own + 1);
    bytes[0] = (uint8_t)edition;
    if (section->size) memcpy(bytes + 1, section->data, section->size);
    own->bytes = bytes;
    own->size = section->size + 1;
    slab_grib_grid *grid = &own->grid;
    SLAB_TRY(slab_grib_grid_parse(edition, bytes + 1, section->size, grid, err));
    if (points > 0 && points <= SLAB_GRIB_MAX_POINTS &&
        (!grid->points || (grid->rows && grid->points != points))) {
        grid->type = SLAB_GRIB_FLAT;
        grid->points = points;
    }
    if (!grid->points) return slab_fail(err, SLAB_ERR_FORMAT, "its grid has no points");
    /* The same points in either edition, whatever the winds or, for plain angles, the Earth. */
    slab_grib_grid plain;
    memcpy(&plain, grid, sizeof plain);
    plain.rows = NULL;
    plain.grid_relative = false;
    plain.number = 0;
    if (plain.type < SLAB_GRIB_MERCATOR) plain.radii[0] = plain.radii[1] = 0;
    own->hash = slab_hash_of(&plain, sizeof plain);
    if (grid->type == SLAB_GRIB_FLAT)
        own->hash = slab_hash_more(own->hash, bytes, own->size);
    else if (grid->rows)
        own->hash = slab_hash_more(own->hash, grid->rows, (size_t)(grid->nj * grid->row_width));
    r->grid = own;
    return SLAB_OK;
}

slab_status slab_grib_add_fields(slab_grib_reader *r, const slab_grib_field *fields, size_t count,
                                 slab_error *err)
{
    if (count > MAX_FIELDS - r->count)
        return slab_fail(err, SLAB_ERR_FORMAT, "the file has more than %d fields", MAX_FIELDS);
    SLAB_TRY(slab_grow(&r->fields, &r->capacity, r->count + count, sizeof *r->fields, err));
    memcpy(r->fields + r->count, fields, count * sizeof *fields);
    r->count += count;
    return SLAB_OK;
}

static slab_cursor cursor_of(const slab_buf *buf)
{
    return slab_cursor_over(buf->data ? buf->data : "", buf->size);
}

static slab_status read_edition_1(slab_grib_reader *r, uint64_t start, slab_buf *sections,
                                  uint64_t *end, slab_error *err)
{
    const uint8_t *bytes;
    SLAB_TRY(slab_grib_view(r, start, 16, &bytes, err));
    uint64_t stated = slab_load_be(bytes + 4, 3), at = start + 8;
    bool present[] = {true, bytes[15] & 0x80, bytes[15] & 0x40};
    int64_t points = 0;
    for (int i = 0; i < 3; i++) {
        if (!present[i]) continue;
        SLAB_TRY(slab_grib_view(r, at, 6, &bytes, err));
        size_t size = slab_load_be(bytes, 3);
        if (size < (i ? 6U : 28U)) return wrong_length(err);
        if (i == 2) points = 8 * ((int64_t)size - 6) - bytes[3];
        if (i < 2) SLAB_TRY(copy_section(r, at, size, &sections[i], err));
        at += size;
    }
    SLAB_TRY(slab_grib_view(r, at, 11, &bytes, err));
    slab_grib1_sizes sizes = slab_grib1_true_sizes(stated, slab_load_be(bytes, 3), at - start);
    if (sizes.data < 11 || at - start + sizes.data + 4 > sizes.message) return wrong_length(err);
    *end = start + sizes.message;
    SLAB_TRY(check_within(r, start, sizes.message, err));
    slab_grib_field field = {start, start, sizes.message, .packing = bytes[3] & 0xF0};
    if (!points && bytes[10] && !slab_grib_unknown_packing(1, field.packing) &&
        sizes.message == stated)
        points = (8 * ((int64_t)sizes.data - 11) - (bytes[3] & 15)) / bytes[10];
    SLAB_TRY(set_grid(r, 1, &sections[1], points, err));
    field.grid = r->grid;
    SLAB_TRY(slab_grib1_describe(cursor_of(&sections[0]), &field, err));
    return slab_grib_add_fields(r, &field, 1, err);
}

/* Sections 2 to 7 may repeat, and what is not repeated carries over. */
static slab_status read_edition_2(slab_grib_reader *r, uint64_t start, slab_buf *sections,
                                  uint64_t *end, slab_error *err)
{
    const uint8_t *bytes;
    SLAB_TRY(slab_grib_view(r, start, 16, &bytes, err));
    unsigned discipline = bytes[6], last = 0;
    uint64_t length = slab_load_be(bytes + 8, 8), bitmap = 0;
    SLAB_TRY(check_within(r, start, length, err));
    *end = start + length;
    slab_grib_field field = {.message = start};
    for (uint64_t at = start + 16, size; at + 4 != *end || last != 7; at += size) {
        if (at + 9 > *end) return wrong_length(err);
        SLAB_TRY(slab_grib_view(r, at, SLAB_MIN(*end - at, 11), &bytes, err));
        size = slab_load_be(bytes, 4);
        unsigned number = bytes[4];
        bool follows = last == 7 ? number >= 2 && number <= 4
                                 : number == last + 1 || (last == 1 && number == 3);
        if (!follows || size < (number == 5 ? 11U : number == 6 ? 6U : 5U) || size > *end - 4 - at)
            return wrong_length(err);
        last = number;
        if (number == 5)
            field = (slab_grib_field){start, at, .grid = r->grid,
                                      .packing = (unsigned)slab_load_be(bytes + 9, 2)};
        if (number == 6 && bytes[5] == 0) bitmap = at;
        if (number == 6 && bytes[5] == 254 && bitmap) field.offset = bitmap;
        if (number <= 4)
            SLAB_TRY(copy_section(r, at, number == 2 ? SLAB_MIN(size, 256) : size,
                                  &sections[number - 1], err));
        if (number == 3) SLAB_TRY(set_grid(r, 2, &sections[2], 0, err));
        if (number < 7) continue;
        field.length = at + size - field.offset;
        SLAB_TRY(slab_grib2_describe(discipline, cursor_of(&sections[0]), cursor_of(&sections[1]),
                                     cursor_of(&sections[3]), &field, err));
        SLAB_TRY(slab_grib_add_fields(r, &field, 1, err));
    }
    return SLAB_OK;
}

slab_status slab_grib_read_message(slab_grib_reader *r, uint64_t at, uint64_t *end, slab_error *err)
{
    const uint8_t *bytes;
    slab_buf sections[4] = {0};
    SLAB_TRY(slab_grib_view(r, at, 8, &bytes, err));
    slab_status rc = (bytes[7] == 1 ? read_edition_1 : read_edition_2)(r, at, sections, end, err);
    for (size_t i = 0; i < SLAB_COUNT(sections); i++) slab_buf_release(&sections[i]);
    return rc;
}

void slab_grib_reader_release(slab_grib_reader *reader)
{
    slab_buf_release(&reader->window);
    slab_arena_release(&reader->arena);
    slab_free(reader->fields);
}
