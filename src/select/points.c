#include "select/points.h"

#include "base/checked.h"
#include "select/csv.h"
#include "select/degrees.h"
#include "select/value.h"

#include <math.h>

#define MAX_POINTS ((size_t)1 << 24)
/* A table with this many lines more than points may have is refused before it is parsed. */
#define MOST_HEADER_LINES ((size_t)1000)
#define MAX_CSV_BYTES (256 * SLAB_MIB)
#define NO_COLUMN SIZE_MAX

static const char *const axis_names[] = {"latitude", "longitude"};

/* Which columns hold what. */
typedef struct header {
    const slab_csv_row *row;
    size_t axes[2];
    size_t rivals[2]; /* another column that may as well hold that axis */
    size_t sides[2];  /* a column that may say "S" or "W" */
    size_t name;
} header;

static const slab_value *cell_at(const slab_csv_row *row, size_t column)
{
    static const slab_value empty = {0};
    return column < row->count ? &row->cells[column] : &empty;
}

/* Only for cells that are text or empty. */
static slab_strview text_at(const slab_csv_row *row, size_t column)
{
    const slab_value *cell = cell_at(row, column);
    return cell->kind == SLAB_VALUE_TEXT ? (slab_strview){cell->text.data, cell->text.size}
                                         : slab_strview_of("");
}

/* False unless the row heads both a latitude and a longitude. */
static bool read_header(const slab_csv_row *row, header *out)
{
    int best[2] = {0};
    *out = (header){.row = row, .name = NO_COLUMN};
    for (size_t column = 0; column < row->count; column++) {
        for (slab_degrees_axis axis = 0; axis < 2; axis++) {
            int score = slab_degrees_heading(text_at(row, column), axis);
            if (score == best[axis]) out->rivals[axis] = column;
            if (score <= best[axis]) continue;
            best[axis] = score;
            out->axes[axis] = column;
            out->rivals[axis] = NO_COLUMN;
        }
    }
    return best[0] && best[1];
}

static int name_score(slab_strview heading, const slab_value *first)
{
    double number;
    if (slab_strview_among(heading, "name names point")) return 5;
    if (slab_degrees_heading_has(heading, "name names")) return 4;
    if (slab_degrees_heading_has(heading, "station stations site city town place location label") &&
        !slab_degrees_heading_has(heading, "elevation elev height altitude alt depth type"))
        return 3;
    if (slab_degrees_heading_has(heading, "id code")) return 2;
    return first->kind == SLAB_VALUE_TEXT &&
           !slab_degrees_of(first, SLAB_DEGREES_LATITUDE, &number);
}

static size_t find_side(const header *h, const slab_csv_row *first, slab_degrees_axis axis)
{
    static const char *const sides[] = {"n s north south", "e w east west"};
    for (size_t column = 0; column < h->row->count; column++) {
        slab_strview heading = text_at(h->row, column);
        bool headed =
            slab_degrees_heading(heading, axis) ||
            slab_degrees_heading_has(heading, "hem hemi hemisphere ns ew") ||
            (column == h->axes[axis] + 1 && slab_degrees_heading_has(heading, sides[axis]));
        if (headed && slab_strview_among(slab_strview_trim(text_at(first, column)), sides[axis]))
            return column;
    }
    return NO_COLUMN;
}

/* Chooses the column of names by its heading, or else as the first that holds text. */
static slab_status finish_header(header *h, const slab_csv_row *first, slab_error *err)
{
    for (int axis = 0; axis < 2; axis++) {
        slab_strview own = text_at(h->row, h->axes[axis]), other = text_at(h->row, h->rivals[axis]);
        if (h->rivals[axis] != NO_COLUMN)
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "both '%.*s' and '%.*s' may be the %s; rename one",
                             SLAB_STRVIEW_ARGS(own), SLAB_STRVIEW_ARGS(other), axis_names[axis]);
        if (slab_degrees_heading_is_unusual(own))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "the column '%.*s' must be in degrees north or east",
                             SLAB_STRVIEW_ARGS(own));
    }
    for (slab_degrees_axis axis = 0; axis < 2; axis++) h->sides[axis] = find_side(h, first, axis);
    int best = 0;
    for (size_t column = 0; column < h->row->count; column++) {
        if (column == h->sides[0] || column == h->sides[1]) continue;
        int score = name_score(text_at(h->row, column), cell_at(first, column));
        if (score <= best || column == h->axes[0] || column == h->axes[1]) continue;
        best = score;
        h->name = column;
    }
    return SLAB_OK;
}

static slab_status read_point(const header *h, const slab_csv_row *row, slab_point *out,
                              slab_error *err)
{
    double degrees[2];
    for (slab_degrees_axis axis = 0; axis < 2; axis++) {
        const slab_value *cell = cell_at(row, h->axes[axis]);
        int limit = axis == SLAB_DEGREES_LATITUDE ? 90 : 360;
        if (slab_degrees_of(cell, axis, &degrees[axis]) && fabs(degrees[axis]) <= limit) continue;
        char room[64];
        slab_strview text = slab_value_text(cell, room);
        if (text.size == 0)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "row %zu has no %s", row->number,
                             axis_names[axis]);
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "row %zu: '%.*s' is not a %s in degrees from -%d to %d", row->number,
                         SLAB_STRVIEW_ARGS(text), axis_names[axis], limit, limit);
    }
    for (int axis = 0; axis < 2; axis++) {
        slab_strview side = slab_strview_trim(text_at(row, h->sides[axis]));
        if (slab_strview_among(side, axis ? "w west" : "s south") && degrees[axis] <= 180)
            degrees[axis] = -fabs(degrees[axis]);
    }
    *out = (slab_point){degrees[0], degrees[1], *cell_at(row, h->name), row->number};
    if (h->name != NO_COLUMN && out->name.kind == SLAB_VALUE_NONE)
        out->name = (slab_value){.kind = SLAB_VALUE_TEXT, .text = {"", 0}};
    return SLAB_OK;
}

static slab_status check_count(size_t count, slab_error *err)
{
    return count > MAX_POINTS
               ? slab_fail(err, SLAB_ERR_ARGUMENT, "the table has more than %zu rows", MAX_POINTS)
               : SLAB_OK;
}
static slab_status make_room(size_t count, slab_arena *arena, slab_points *out, slab_error *err)
{
    if (count == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "the table has no rows");
    SLAB_TRY(check_count(count, err));
    *out = (slab_points){slab_arena_alloc(arena, count, sizeof *out->items), 0};
    return out->items ? SLAB_OK : slab_fail_memory(err);
}

static slab_status refuse_headings(slab_error *err)
{
    return slab_fail(err, SLAB_ERR_ARGUMENT,
                     "the table needs columns headed lat and lon, or latitude and longitude");
}

slab_status slab_points_from_columns(const slab_indexer *columns, size_t count, slab_arena *arena,
                                     slab_points *out, slab_error *err)
{
    slab_value *cells = slab_arena_alloc(arena, 2 * count, sizeof *cells);
    if (!cells) return slab_fail_memory(err);
    slab_csv_row headings = {0, cells + count, count}, row = {0, cells, count};
    for (size_t column = 0; column < count; column++) {
        if (columns[column].kind == SLAB_INDEXER_MASK || columns[column].count != columns->count)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "its columns must be lists of one length");
        cells[count + column] = slab_value_of_text(slab_strview_of(columns[column].name));
    }
    header h;
    if (!read_header(&headings, &h)) return refuse_headings(err);
    SLAB_TRY(make_room(columns->count, arena, out, err));
    for (; out->count < columns->count; out->count++) {
        for (size_t column = 0; column < count; column++)
            cells[column] = columns[column].values[out->count];
        if (row.number++ == 0) SLAB_TRY(finish_header(&h, &row, err));
        SLAB_TRY(read_point(&h, &row, &out->items[out->count], err));
    }
    return SLAB_OK;
}

static bool has_degrees(const header *h, const slab_csv_row *row)
{
    double unused;
    return slab_degrees_of(cell_at(row, h->axes[0]), SLAB_DEGREES_LATITUDE, &unused) &&
           slab_degrees_of(cell_at(row, h->axes[1]), SLAB_DEGREES_LONGITUDE, &unused);
}

/* A title may look like a header, so this is the last before the first point. Returns 2 if there is
 * such a point, 1 for a header alone, and else 0. */
static int find_header(const slab_csv *table, header *out)
{
    int found = 0;
    for (const slab_csv_row *row = table->rows; row && row < table->rows + table->count; row++) {
        header candidate;
        if (found && has_degrees(out, row)) return 2;
        if (!read_header(row, &candidate)) continue;
        *out = candidate;
        found = 1;
    }
    return found;
}

/* A comment, or the header again where files were joined. */
static bool is_aside(const header *h, const slab_csv_row *row)
{
    slab_strview first = text_at(row, 0);
    if (first.size && first.at[0] == '#' && !has_degrees(h, row)) return true;
    return slab_strview_equal(text_at(row, h->axes[0]), text_at(h->row, h->axes[0])) &&
           slab_strview_equal(text_at(row, h->axes[1]), text_at(h->row, h->axes[1]));
}

/* Whether a last row is a spreadsheet's totals, which may well look like a place. */
static bool is_total(const header *h, const slab_csv_row *row, const slab_points *above)
{
    slab_strview name = text_at(row, h->name);
    double sum = 0, given;
    if (!slab_degrees_heading_has(name, "total totals sum")) return false;
    for (size_t i = 0; i < above->count; i++) sum += above->items[i].latitude;
    const slab_value *cell = cell_at(row, h->axes[0]);
    return slab_degrees_of(cell, SLAB_DEGREES_LATITUDE, &given) && fabs(given - sum) < 0.01;
}

static slab_status read_rows(const slab_csv *table, header *h, slab_arena *arena, slab_points *out,
                             slab_error *err)
{
    const slab_csv_row *end = table->rows + table->count;
    if (table->open_quote)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "row %zu opens a quote that is never closed",
                         table->open_quote);
    SLAB_TRY(make_room((size_t)(end - h->row - 1), arena, out, err));
    for (const slab_csv_row *row = h->row + 1; row < end; row++) {
        if (is_aside(h, row) || (row + 1 == end && is_total(h, row, out))) continue;
        if (row->count > h->row->count)
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "row %zu has %zu cells but the header has %zu; put quotes round a "
                             "name or a number that holds the separator",
                             row->number, row->count, h->row->count);
        if (out->count == 0) SLAB_TRY(finish_header(h, row, err));
        slab_strview name = text_at(row, h->name);
        if (memchr(name.at, '\n', name.size) || memchr(name.at, '\r', name.size))
            return slab_fail(err, SLAB_ERR_ARGUMENT,
                             "the name in row %zu runs over several lines; is a quote missing?",
                             row->number);
        SLAB_TRY(read_point(h, row, &out->items[out->count++], err));
    }
    return out->count ? SLAB_OK : make_room(0, arena, out, err);
}

/* The separator under which the text has a header, and best of all a point below it; or NUL. */
static slab_status choose_separator(const char *text, size_t size, char *out, slab_error *err)
{
    int best = 0;
    *out = '\0';
    for (const char *separator = ",;\t| "; *separator && best < 2; separator++) {
        slab_arena trial = {0};
        slab_csv table;
        header unused;
        slab_status rc = slab_csv_parse(text, size, *separator, &trial, &table, err);
        int score = rc == SLAB_OK ? find_header(&table, &unused) : 0;
        slab_arena_release(&trial);
        SLAB_TRY(rc);
        if (score > best) *out = *separator;
        best = SLAB_MAX(best, score);
    }
    return SLAB_OK;
}

/* Those that are not empty. */
static size_t count_lines(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 1; i < size; i++)
        count += (text[i] == '\n' || text[i] == '\r') && text[i - 1] != '\n' && text[i - 1] != '\r';
    return count;
}
slab_status slab_points_from_csv(const char *text, size_t size, slab_arena *arena, slab_points *out,
                                 slab_error *err)
{
    char separator;
    slab_csv table;
    header h;
    if (size > MAX_CSV_BYTES)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "the table is larger than 256 MiB");
    SLAB_TRY(slab_csv_decode(&text, &size, arena, err));
    SLAB_TRY(
        check_count(SLAB_MAX(count_lines(text, size), MOST_HEADER_LINES) - MOST_HEADER_LINES, err));
    SLAB_TRY(choose_separator(text, size, &separator, err));
    if (!separator) return refuse_headings(err);
    SLAB_TRY(slab_csv_parse(text, size, separator, arena, &table, err));
    return find_header(&table, &h) ? read_rows(&table, &h, arena, out, err) : refuse_headings(err);
}
