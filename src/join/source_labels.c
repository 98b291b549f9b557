#include "join/source_labels.h"

#include "base/calendar.h"
#include "cf/values.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"
#include "manifest/numbers.h"
#include "manifest/view.h"

#include <ctype.h>

#define FIELDS "YymdjHMS"
static const int widths[] = {4, 2, 2, 2, 3, 2, 2, 2};

/* Matches one item of the pattern at `*text`, and moves both on. Fields go into `numbers`. */
static bool match_item(const char **pattern, const char **text, int *numbers)
{
    const char *field = **pattern == '%' ? strchr(FIELDS, *++*pattern) : NULL;
    if (!field) return **text && (*(*pattern)++ == *(*text)++ || (*pattern)[-1] == '?');
    int *number = &numbers[field - FIELDS];
    *number = 0;
    for (int digit = 0; digit < widths[field - FIELDS]; digit++) {
        if (!isdigit((unsigned char)**text)) return false;
        *number = *number * 10 + *(*text)++ - '0';
    }
    ++*pattern;
    return true;
}

static bool match(const char *pattern, const char *text, int *numbers)
{
    const char *star = NULL, *resume = NULL;
    while (*text || *pattern) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = text;
        } else if (!*pattern || !match_item(&pattern, &text, numbers)) {
            if (!star || !*resume) return false;
            pattern = star;
            text = ++resume;
        }
    }
    return true;
}

static slab_status instant_of_name(const char *pattern, const char *url, slab_instant *out,
                                   slab_error *err)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr(FIELDS "%", at[1]))
            return slab_fail(
                err, SLAB_ERR_ARGUMENT,
                "from_names has '%.2s', but knows only %%Y, %%y, %%m, %%d, %%j, %%H, %%M and %%S",
                at);
    /* The pattern is for as many of the last names in the path as it has. */
    const char *name = url + strlen(url);
    for (const char *slash = pattern; slash && name > url; slash = strchr(slash + 1, '/'))
        for (name--; name > url && *name != '/';) name--;
    int n[] = {-1, -1, 1, 1, 1, 0, 0, 0};
    if (!match(pattern, name + (*name == '/'), n))
        return slab_fail(err, SLAB_ERR_COMBINE, "the name of %s does not match from_names '%s'",
                         url, pattern);
    if (n[0] < 0 && n[1] < 0)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "from_names '%s' needs a year, as %%Y or %%y",
                         pattern);
    slab_date date = {.year = n[0] >= 0 ? n[0] : n[1] + (n[1] < 69 ? 2000 : 1900),
                      .month = n[2],
                      .day = n[3],
                      .clock = ((n[5] * 60 + n[6]) * 60 + n[7]) * SLAB_SECOND};
    if (n[4] >= 1 && n[5] < 24 && n[6] < 60 && n[7] < 60 &&
        slab_instant_of(SLAB_CALENDAR(PROLEPTIC), &date, out)) {
        *out += (slab_instant)(n[4] - 1) * SLAB_DAY;
        if (slab_date_of(SLAB_CALENDAR(PROLEPTIC), *out).year == date.year) return SLAB_OK;
    }
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "the name of %s holds no date that exists, by from_names '%s'", url, pattern);
}

typedef union label {
    int64_t whole;
    double real;
    slab_string text;
} label;

static slab_status set_time(slab_arena *arena, slab_instant instant, slab_var *var, label *value,
                            slab_error *err)
{
    bool seconds = instant % SLAB_SECOND == 0;
    var->type = SLAB_DTYPE(INT, 8);
    value->whole = (int64_t)(instant / (seconds ? SLAB_SECOND : SLAB_MICROSECOND));
    SLAB_TRY(slab_attrs_set(arena, &var->attrs,
                            slab_attr_of_text("units", seconds ? "seconds since 1970-01-01"
                                                               : "microseconds since 1970-01-01"),
                            err));
    return slab_attrs_set(arena, &var->attrs, slab_attr_of_text("calendar", "proleptic_gregorian"),
                          err);
}

static slab_status set_from_attr(slab_manifest *source, const char *name, slab_var *var,
                                 label *value, slab_error *err)
{
    const slab_attr *attr = slab_attrs_find(source->groups[0].attrs, name);
    const char *text = slab_attrs_text(source->groups[0].attrs, name);
    slab_date date;
    slab_instant instant;
    if (text && slab_date_parse_label(text, &date) &&
        slab_instant_of(SLAB_CALENDAR(PROLEPTIC), &date, &instant))
        return set_time(&source->arena, instant, var, value, err);
    slab_attr_numbers numbers = slab_attr_numbers_of(attr);
    if (text) {
        var->type = SLAB_DTYPE_STRING;
        value->text = (slab_string){(char *)text, strlen(text)};
    } else if (numbers.count == 1) {
        bool whole = slab_dtype_is_integer(numbers.type);
        var->type = whole ? SLAB_DTYPE(INT, 8) : SLAB_DTYPE(FLOAT, 8);
        *value =
            whole ? (label){.whole = (int64_t)numbers.bits} : (label){.real = numbers.values[0]};
    } else {
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "%s has no attribute '%s' with one date, label or number", source->source,
                         name);
    }
    return SLAB_OK;
}

/* The coordinate is a scalar, unless the source has that dimension with one step. */
static slab_status add_label(const slab_join_options *options, const char *dim,
                             const slab_manifest *source, slab_manifest *view, slab_error *err)
{
    static const int64_t one = 1;
    slab_arena *arena = &view->arena;
    slab_var var = {.name = slab_arena_strdup(arena, dim), .shape = &one};
    label *value = slab_arena_alloc(arena, 1, sizeof *value);
    const slab_source *origin =
        slab_arena_dup(arena, &(slab_source){.url = view->source}, sizeof *origin);
    if (!var.name || !value || !origin) return slab_fail_memory(err);
    for (const slab_var *other = source->vars; other < source->vars + source->var_count; other++) {
        int axis = other->dims ? slab_var_axis(other, dim, strlen(dim)) : -1;
        if (axis < 0) continue;
        if (other->shape[axis] != 1)
            return slab_fail(
                err, SLAB_ERR_COMBINE,
                "%s has %lld steps along '%s', which its name or an attribute cannot label",
                source->source, (long long)other->shape[axis], dim);
        var.rank = 1;
        var.dims = &other->dims[axis];
    }
    slab_instant instant;
    if (options->from_names)
        SLAB_TRY(instant_of_name(options->from_names, source->source, &instant, err));
    SLAB_TRY(options->from_names ? set_time(arena, instant, &var, value, err)
                                 : set_from_attr(view, options->from_attr, &var, value, err));
    SLAB_TRY(slab_var_inline(arena, &var, origin, value, err));
    return slab_manifest_add_var(view, &var, err);
}

slab_status slab_join_label_source(const slab_join_options *options, const slab_manifest *source,
                                   slab_manifest **out, slab_error *err)
{
    if (!options->from_names && !options->from_attr) {
        *out = slab_manifest_retain(source);
        return SLAB_OK;
    }
    const char *dim = options->dims[options->dim_count - 1];
    slab_view_options without = {0};
    slab_manifest *view = NULL;
    slab_status rc = slab_dict_put(&without.dropped, dim, strlen(dim), 0, err);
    if (rc == SLAB_OK) rc = slab_view_begin(source, &without, &view, err);
    if (rc == SLAB_OK) rc = add_label(options, dim, source, view, err);
    if (rc == SLAB_OK) rc = slab_manifest_seal(view, err);
    slab_view_options_release(&without);
    if (rc != SLAB_OK) slab_manifest_release(view);
    *out = rc == SLAB_OK ? view : NULL;
    return rc;
}
