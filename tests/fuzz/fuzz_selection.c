/* The input is lines of text: units, a calendar, and a selection. Any bytes after those are the
 * values of a coordinate. */
#include "fuzz.h"

#include "base/checked.h"
#include "base/mem.h"
#include "join/internal.h"
#include "select/parse.h"
#include "select/points.h"

#include <stdlib.h>

static void require(bool condition)
{
    if (!condition) abort();
}

static void check_epoch(const char *units, const char *calendar)
{
    slab_time_frame frame;
    if (!slab_time_frame_parse(units, calendar, &frame)) return;
    char text[64];
    slab_date date = slab_date_of(frame.calendar, frame.epoch);
    slab_instant back;
    slab_instant_format(frame.calendar, frame.epoch, text);
    require(slab_instant_of(frame.calendar, &date, &back) && back == frame.epoch);
}

static void check_positions(const slab_var *var, slab_strview text)
{
    slab_arena arena = {0};
    slab_index index = {0};
    bool single;
    slab_status rc =
        slab_select_parse_positions(text, var->shape[0], &arena, &index, &single, NULL);
    for (int64_t i = 0; rc == SLAB_OK && i < index.count; i++)
        require(slab_positions_at(&index, i) >= 0 && slab_positions_at(&index, i) < var->shape[0]);
    slab_arena_release(&arena);
}

static void check_values(const slab_var *var, const void *values, slab_strview text, size_t choice)
{
    slab_calendar_field field = (slab_calendar_field)(choice % (2 * (size_t)SLAB_FIELD_COUNT));
    slab_lookup lookup = {.coordinate = slab_coordinate_of(var, values),
                          .method = (slab_lookup_method)(choice % 5 % 4),
                          .warner = &(slab_warner){0}};
    if (lookup.coordinate.dated && field < SLAB_FIELD_COUNT) lookup.field = &field;
    slab_error err;
    bool found = slab_select_parse_values(text, &lookup, &err) == SLAB_OK &&
                 slab_lookup_finish(&lookup, &err) == SLAB_OK;
    for (size_t i = 0; found && i < lookup.found.count; i++)
        require(lookup.found.items[i] >= 0 && lookup.found.items[i] < var->shape[0]);
    slab_lookup_release(&lookup);
}

static void check_table(const uint8_t *data, size_t size)
{
    slab_arena arena = {0};
    slab_points points;
    slab_error err;
    bool read = slab_points_from_csv((const char *)data, size, &arena, &points, &err) == SLAB_OK;
    for (size_t i = 0; read && i < points.count; i++)
        require(points.items[i].latitude >= -90 && points.items[i].latitude <= 90);
    slab_arena_release(&arena);
}

/* Whether two spellings of units agree must not depend on which comes first. */
static void check_units(const char *first, const char *second)
{
    slab_manifest manifest = {.source = "fuzz"};
    slab_join_input member = {.manifest = &manifest};
    slab_attr units[] = {{.name = "units", .data = first, .count = strlen(first)},
                         {.name = "units", .data = second, .count = strlen(second)}};
    slab_var vars[] = {{.name = "x", .attrs = {&units[0], 1}},
                       {.name = "x", .attrs = {&units[1], 1}}};
    slab_join_input_var a = {.input = &member, .var = &vars[0]},
                        b = {.input = &member, .var = &vars[1]};
    slab_join_var forward = {.vars = (slab_join_input_var *[]){&a, &b}, .count = 2};
    slab_join_var backward = {.vars = (slab_join_input_var *[]){&b, &a}, .count = 2};
    require(slab_join_check_units(&forward, NULL) == slab_join_check_units(&backward, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const slab_dtype types[] = {{SLAB_KIND_FLOAT, 8, ""},     {SLAB_KIND_FLOAT, 4, ""},
                                       {SLAB_KIND_UINT, 8, ""},      {SLAB_KIND_INT, 2, ""},
                                       {SLAB_KIND_DATETIME, 8, "Y"}, {SLAB_KIND_DATETIME, 8, "W"},
                                       {SLAB_KIND_CHARS, 2, ""},     {SLAB_KIND_UTF32, 4, ""}};
    char *copy = slab_memdup(data, size), *at = copy, *lines[3];
    for (int i = 0; i < 3; i++) {
        lines[i] = at;
        at += strcspn(at, "\n");
        if (at < copy + size) *at++ = '\0';
    }
    slab_attr attrs[] = {{.name = "units", .data = lines[0], .count = strlen(lines[0])},
                         {.name = "calendar", .data = lines[1], .count = strlen(lines[1])}};
    slab_strview terms = slab_strview_of(lines[2]);
    slab_strview_next(&terms, '=');
    terms = slab_strview_trim(terms.at ? terms : slab_strview_of(""));
    int64_t length = 0;
    slab_var var = {.name = "x", .rank = 1, .shape = &length, .attrs = {attrs, 2}};
    for (size_t i = 0; i < SLAB_COUNT(types); i++) {
        var.type = types[i];
        length = SLAB_MIN((copy + size - at) / var.type.size, 16);
        check_values(&var, at, terms, size);
    }
    check_positions(&var, terms);
    check_table(data, size);
    check_epoch(lines[0], lines[1]);
    check_units(lines[0], lines[1]);
    slab_free(copy);
    return 0;
}
