#include "select/csv.h"

#include "base/mem.h"
#include "base/utf8.h"
#include "select/value.h"

#include <csv.h>
#include <iconv.h>

static slab_status from_utf16(const char **text, size_t *size, slab_arena *arena, slab_error *err)
{
    size_t left = *size, room = 2 * *size;
    char *in = (char *)*text, *start = slab_arena_alloc(arena, room, 1), *out = start;
    iconv_t converter = start ? iconv_open("UTF-8", "UTF-16") : NULL;
    if (!start || (intptr_t)converter == -1) return slab_fail_memory(err);
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    *text = start;
    *size = (size_t)(out - start);
    return left ? slab_fail(err, SLAB_ERR_ARGUMENT, "its UTF-16 is damaged") : SLAB_OK;
}

static bool starts_with(const char *text, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

slab_status slab_csv_decode(const char **text, size_t *size, slab_arena *arena, slab_error *err)
{
    if (starts_with(*text, *size, "\xff\xfe") || starts_with(*text, *size, "\xfe\xff"))
        SLAB_TRY(from_utf16(text, size, arena, err));
    if (starts_with(*text, *size, "\xef\xbb\xbf")) {
        *text += 3;
        *size -= 3;
    }
    if (*size && (*text)[*size - 1] == '\x1a') --*size; /* DOS's end of file */
    for (size_t at = 0, line = 1; at < *size;) {
        int length = slab_utf8_length((const uint8_t *)*text + at, *size - at);
        if (length < 0 || !(*text)[at])
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "line %zu is not UTF-8 text; save the table as CSV in UTF-8", line);
        line += (*text)[at] == '\n';
        at += (size_t)length;
    }
    return SLAB_OK;
}

typedef struct reader {
    slab_arena *arena;
    slab_csv *table;
    size_t row_capacity;
    slab_value *cells; /* of the row at hand */
    size_t cell_count;
    size_t cell_capacity;
    size_t number;
    bool after_return;
    bool skips_empty;
    bool failed;
} reader;

static void on_cell(void *data, size_t size, void *arg)
{
    reader *r = arg;
    slab_strview text = slab_strview_trim((slab_strview){data, size});
    r->after_return = false;
    if (r->failed || (r->skips_empty && !data)) return;
    if (text.size && !(text.at = slab_arena_dup(r->arena, text.at, text.size))) r->failed = true;
    r->failed |= slab_grow((void *)&r->cells, &r->cell_capacity, r->cell_count + 1,
                           sizeof *r->cells, NULL) != SLAB_OK;
    if (!r->failed) r->cells[r->cell_count++] = slab_value_of_text(text);
}

static void on_row(int end, void *arg)
{
    reader *r = arg;
    slab_csv *table = r->table;
    size_t count = r->cell_count;
    r->number += !(r->after_return && end == '\n');
    r->after_return = end == '\r';
    r->cell_count = 0;
    while (count > 0 && r->cells[count - 1].kind == SLAB_VALUE_NONE) count--;
    if (r->failed || count == 0) return;
    slab_value *cells = slab_arena_dup(r->arena, r->cells, count * sizeof *cells);
    r->failed = !cells || slab_grow((void *)&table->rows, &r->row_capacity, table->count + 1,
                                    sizeof *table->rows, NULL) != SLAB_OK;
    if (!r->failed) table->rows[table->count++] = (slab_csv_row){r->number, cells, count};
}

slab_status slab_csv_parse(const char *text, size_t size, char separator, slab_arena *arena,
                           slab_csv *out, slab_error *err)
{
    struct csv_parser parser;
    reader r = {.arena = arena, .table = out, .skips_empty = separator == ' '};
    *out = (slab_csv){0};
    if (csv_init(&parser, CSV_REPALL_NL | CSV_EMPTY_IS_NULL) != 0) return slab_fail_memory(err);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_realloc_func(&parser, slab_realloc);
    csv_set_free_func(&parser, slab_free);
    csv_set_blk_size(&parser, size + 1); /* it grows by this, not by doubling */
    if (csv_parse(&parser, text, size, on_cell, on_row, &r) != size) r.failed = true;
    /* Quotes within a cell are let pass, as in 51°30'26"N, but not one that swallows the rest. */
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL);
    if (csv_fini(&parser, on_cell, on_row, &r) != 0) out->open_quote = r.number + 1;
    csv_free(&parser);
    slab_free(r.cells);
    if (out->rows && !slab_arena_adopt(arena, out->rows)) r.failed = true;
    return r.failed ? slab_fail_memory(err) : SLAB_OK;
}
