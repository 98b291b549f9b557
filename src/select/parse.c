#include "select/parse.h"

#include "base/mem.h"

#define MAX_LABEL_COMMAS 8

static slab_status parse_slice(slab_strview term, int64_t length, slab_index *out, slab_error *err)
{
    __int128 fields[3] = {0, 0, 1};
    bool given[3] = {0};
    int count = 0;
    for (slab_strview rest = term; rest.at; count++) {
        slab_strview field = slab_strview_next(&rest, ':');
        if (count == 3 || term.size == 0 ||
            (field.size > 0 && !slab_strview_integer(field, &fields[count])))
            return slab_fail(err, SLAB_ERR_ARGUMENT, "'%.*s' is not a position or start:stop:step",
                             SLAB_STRVIEW_ARGS(term));
        given[count] = field.size > 0;
    }
    if (count == 1) return slab_positions_one(fields[0], length, out, err);
    return slab_positions_slice(given[0] ? &fields[0] : NULL, given[1] ? &fields[1] : NULL,
                                fields[2], length, out, err);
}

static slab_status list_positions(slab_strview rest, int64_t length, slab_positions *out,
                                  slab_error *err)
{
    while (rest.at && slab_strview_trim(rest).size > 0) {
        slab_index one;
        SLAB_TRY(parse_slice(slab_strview_next(&rest, ','), length, &one, err));
        SLAB_TRY(slab_positions_add_all(out, &one, err));
    }
    return SLAB_OK;
}

slab_status slab_select_parse_positions(slab_strview text, int64_t length, slab_arena *arena,
                                        slab_index *out, bool *single, slab_error *err)
{
    bool list = memchr(text.at, ',', text.size);
    *single = !list && !memchr(text.at, ':', text.size);
    if (!list) return parse_slice(text, length, out, err);
    slab_positions positions = {0};
    slab_status rc = list_positions(text, length, &positions, err);
    if (rc == SLAB_OK) rc = slab_positions_to_index(&positions, arena, out, err);
    slab_free(positions.items);
    return rc;
}

static bool is_date(const slab_value *value)
{
    slab_date date;
    return value->kind == SLAB_VALUE_NONE || slab_value_date(value, &date);
}

/* With years of four digits or more, a colon between dates is never one within a time of day. */
static slab_lookup_term term_of(slab_strview text, bool dates)
{
    slab_lookup_term one = {.from = slab_value_of_text(text)};
    if (dates && is_date(&one.from)) return one;
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[i] != ':') continue;
        slab_strview before = {text.at, i}, after = {text.at + i + 1, text.size - i - 1};
        slab_lookup_term range = {.from = slab_value_of_text(slab_strview_trim(before)),
                                  .to = slab_value_of_text(slab_strview_trim(after)),
                                  .range = true};
        if (!dates || (is_date(&range.from) && is_date(&range.to))) return range;
    }
    return one;
}

/* The coordinate is sorted. */
static bool is_label(slab_coordinate *coordinate, slab_strview text)
{
    slab_coordinate_ranks ranks = slab_coordinate_named(coordinate, text);
    return ranks.from < ranks.to;
}

/* Lengthens `*first` to the longest label that goes on with the pieces of `*rest`, and takes those.
 * False if there is no such label, however short. */
static bool take_label(slab_coordinate *coordinate, slab_strview *first, slab_strview *rest)
{
    bool found = is_label(coordinate, *first);
    slab_strview left = *rest;
    for (int i = 0; i < MAX_LABEL_COMMAS && left.at; i++) {
        slab_strview piece = slab_strview_next(&left, ',');
        slab_strview label = {first->at, (size_t)(piece.at + piece.size - first->at)};
        if (!is_label(coordinate, slab_strview_trim(label))) continue;
        found = true;
        *first = label;
        *rest = left;
    }
    return found;
}

slab_status slab_select_parse_values(slab_strview text, slab_lookup *lookup, slab_error *err)
{
    slab_coordinate *coordinate = &lookup->coordinate;
    bool dates = slab_var_is_dated(coordinate->var, NULL) && !lookup->field;
    if (coordinate->text) {
        SLAB_TRY(slab_coordinate_sort(coordinate, err));
        if (is_label(coordinate, text))
            return slab_lookup_add(lookup, &(slab_lookup_term){.from = slab_value_of_text(text)},
                                   err);
    }
    for (slab_strview rest = text; rest.at;) {
        slab_strview piece = slab_strview_next(&rest, ',');
        if (piece.size == 0 && rest.at)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "a value is missing before a comma");
        if (piece.size == 0) break;
        bool label = coordinate->text && take_label(coordinate, &piece, &rest);
        slab_lookup_term term = {.from = slab_value_of_text(piece)};
        if (!label) term = term_of(piece, dates);
        if (!term.range && !coordinate->dated && !label) term = term_of(piece, false);
        SLAB_TRY(slab_lookup_add(lookup, &term, err));
    }
    if (text.at && memchr(text.at, ',', text.size)) lookup->single = false;
    return slab_buf_status(&coordinate->labels[0], err);
}
