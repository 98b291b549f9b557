/* The input is lines of text: units, a calendar, and a selection. Any bytes after those are the
 * values of a coordinate. */
#include "fuzz.h"

#include "base/checked.h"
#include "base/mem.h"
#include "join/internal.h"
#include "select/terms.h"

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

static void check_positions(const slab_var *var, const char *text)
{
    slab_select_indexer choice;
    if (slab_select_resolve(NULL, NULL, var, 0, text, false, &choice, NULL) != SLAB_OK) return;
    for (int64_t i = 0; i < choice.index.count; i++) {
        int64_t at =
            choice.index.list ? choice.index.list[i] : choice.index.start + i * choice.index.step;
        require(at >= 0 && at < var->shape[0]);
    }
    slab_free((void *)choice.index.list);
}

static void check_values(const slab_var *var, const void *values, const char *text)
{
    slab_positions found = {0};
    slab_error err;
    slab_strview wanted;
    slab_strview_name(text, &wanted);
    if (wanted.size > 0 &&
        slab_select_lookup(var, values, wanted, &(slab_warner){0}, &found, &err) == SLAB_OK) {
        for (size_t i = 0; i < found.count; i++) {
            require(found.items[i] >= 0 && found.items[i] < var->shape[0]);
        }
    }
    slab_free(found.items);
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
    slab_join_input_var a = {.member = &member, .var = &vars[0]},
                        b = {.member = &member, .var = &vars[1]};
    slab_join_var forward = {.copies = (slab_join_input_var *[]){&a, &b}, .count = 2};
    slab_join_var backward = {.copies = (slab_join_input_var *[]){&b, &a}, .count = 2};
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
    int64_t length = 0;
    slab_var var = {.name = "x", .rank = 1, .shape = &length, .attrs = {attrs, 2}};
    for (size_t i = 0; i < SLAB_COUNT(types); i++) {
        var.type = types[i];
        length = SLAB_MIN((copy + size - at) / var.type.size, 16);
        check_values(&var, at, lines[2]);
    }
    check_positions(&var, lines[2]);
    check_epoch(lines[0], lines[1]);
    check_units(lines[0], lines[1]);
    slab_free(copy);
    return 0;
}
