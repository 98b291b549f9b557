/* Comparing two arrays: stored values if they are packed alike, else physical ones or instants. */
#include "compare.h"

#include "slabs.h"
#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct comparison {
    cli_selection ours;
    cli_selection theirs;
    bool recounted; /* they are times in different units */
    uint64_t differences;
    char first[800];
} comparison;

static bool same_type(slab_dtype a, slab_dtype b)
{
    return a.kind == b.kind && a.size == b.size && strcmp(a.unit, b.unit) == 0;
}

static bool same_number(long double a, long double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* The attribute as one number, which is `absent` if there is none. False if it is something else.
 */
static bool attr_number(slab_attrs attrs, const char *name, long double absent, long double *out)
{
    *out = absent;
    for (const slab_attr *attr = attrs.items; attrs.count--; attr++) {
        if (strcmp(attr->name, name) != 0) continue;
        if (attr->kind == SLAB_ATTR_VALUES) {
            if (attr->count != 1 || !cli_is_number(attr->dtype)) return false;
            *out = cli_number(attr->dtype, attr->data);
            return true;
        }
        if (attr->kind == SLAB_ATTR_TEXT) { /* _Unsigned */
            *out = strcmp(attr->data, "true") == 0;
            return *out != 0 || strcmp(attr->data, "false") == 0;
        }
        if (attr->kind != SLAB_ATTR_JSON) return false;
        char *end;
        *out = strpbrk(attr->data, ".eE") ? strtod(attr->data, &end) : strtold(attr->data, &end);
        return !*end;
    }
    return true;
}

/* A float32 scale_factor in NetCDF is a double in Zarr, and so unpacks with other rounding. */
static bool packed_alike(const slab_array_info *a, const slab_array_info *b)
{
    static const struct {
        const char *name;
        double absent;
    } attrs[] = {{"scale_factor", 1},
                 {"add_offset", 0},
                 {"_FillValue", NAN},
                 {"missing_value", NAN},
                 {"_Unsigned", NAN}};
    bool alike = same_type(a->dtype, b->dtype);
    for (size_t i = 0; alike && cli_is_number(a->dtype) && i < sizeof attrs / sizeof *attrs; i++) {
        long double x, y;
        alike = attr_number(a->attrs, attrs[i].name, attrs[i].absent, &x) &&
                attr_number(b->attrs, attrs[i].name, attrs[i].absent, &y) && same_number(x, y);
    }
    return alike;
}

static bool same_element(slab_dtype a_type, const char *a, slab_dtype b_type, const char *b)
{
    if (cli_is_number(a_type)) return same_number(cli_number(a_type, a), cli_number(b_type, b));
    if (a_type.kind == SLAB_KIND_COMPLEX) {
        slab_dtype part = {SLAB_KIND_FLOAT, a_type.size / 2, ""};
        return same_element(part, a, part, b) &&
               same_element(part, a + part.size, part, b + part.size);
    }
    if (!cli_is_text(a_type)) return memcmp(a, b, a_type.size) == 0;
    cli_text x = cli_text_of(a_type, a), y = cli_text_of(b_type, b);
    if (x.utf32 == y.utf32)
        return x.end - x.at == y.end - y.at && memcmp(x.at, y.at, (size_t)(x.end - x.at)) == 0;
    while (x.at < x.end && y.at < y.end) {
        if (cli_text_next(&x) != cli_text_next(&y)) return false;
    }
    return x.at == x.end && y.at == y.end;
}

static void print_element(FILE *out, const cli_selection *of, const char *element, bool with_units)
{
    cli_print_value(out, of->type, element, false);
    slab_attrs attrs = of->info->attrs;
    for (const slab_attr *attr = attrs.items; with_units && attrs.count--; attr++) {
        if (attr->kind != SLAB_ATTR_TEXT || strcmp(attr->name, "units") != 0) continue;
        fputs(" (", out);
        cli_print_name(out, attr->data);
        putc(')', out);
    }
}

static void note_first(comparison *c, const cli_slab *slab, size_t at, const char *a, const char *b)
{
    int64_t place[SLAB_MAX_RANK];
    for (int axis = c->ours.info->rank; axis--; at /= (size_t)slab->count[axis])
        place[axis] = slab->start[axis] + (int64_t)at % slab->count[axis];
    FILE *text = fmemopen(c->first, sizeof c->first - 1, "w");
    if (!text) return;
    cli_print_lengths(text, place, c->ours.info->rank);
    fputs(" is ", text);
    print_element(text, &c->ours, a, c->recounted);
    fputs(" against ", text);
    print_element(text, &c->theirs, b, c->recounted);
    fclose(text);
}

static void compare_values(comparison *c, const cli_slab *slab, const char *other)
{
    slab_dtype ours = c->ours.type, theirs = c->theirs.type;
    bool identical = same_type(ours, theirs) && !cli_is_variable(ours) &&
                     memcmp(slab->data, other, slab->elements * ours.size) == 0;
    for (size_t i = 0; !identical && i < slab->elements; i++) {
        const char *a = (const char *)slab->data + i * ours.size, *b = other + i * theirs.size;
        if (!same_element(ours, a, theirs, b) && !c->differences++) note_first(c, slab, i, a, b);
    }
}

static slab_status compare_times(comparison *c, const cli_slab *slab, const char *other,
                                 slab_error *err)
{
    const char *own = slab->data;
    size_t count = 0, at = 0;
    CLI_TRY(slab_compare_times(c->ours.array, own, c->theirs.array, other, slab->elements, &count,
                               &at, err));
    if (count && !c->differences)
        note_first(c, slab, at, own + at * c->ours.type.size, other + at * c->theirs.type.size);
    c->differences += count;
    return SLAB_OK;
}

static slab_status compare_slab(cli_session *session, const cli_slab *slab, void *arg)
{
    comparison *c = arg;
    cli_slab other = *slab;
    CLI_TRY(cli_slab_read(session, &c->theirs, &other));
    slab_status rc = SLAB_OK;
    if (c->recounted)
        rc = compare_times(c, slab, other.data, &session->err);
    else
        compare_values(c, slab, other.data);
    cli_slab_release(session, &c->theirs, &other);
    return rc;
}

static slab_status check_shapes(cli_session *session, const slab_array_info *a,
                                const slab_array_info *b)
{
    if (a->rank != b->rank)
        return cli_fail(session, SLAB_ERR_COMBINE, "'%s' has %d dimensions against %d", a->name,
                        a->rank, b->rank);
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != b->shape[axis])
            return cli_fail(session, SLAB_ERR_COMBINE,
                            "'%s' has length %" PRId64 " along %s against %" PRId64, a->name,
                            a->shape[axis], a->dims[axis], b->shape[axis]);
    }
    return SLAB_OK;
}

slab_status cli_compare(cli_session *session, const slab_array *ours, const slab_array *theirs)
{
    const slab_array_info *a = slab_array_describe(ours), *b = slab_array_describe(theirs);
    CLI_TRY(check_shapes(session, a, b));
    comparison c = {0};
    /* Only a warning, since one unit has more spellings than the library knows. */
    if (slab_compare_units(ours, theirs, &c.recounted, &session->err) != SLAB_OK)
        cli_report(session);
    bool decode = !c.recounted && !packed_alike(a, b);
    c.ours = cli_select_all(ours, decode);
    c.theirs = cli_select_all(theirs, decode);
    slab_dtype x = c.ours.type, y = c.theirs.type;
    if (!c.recounted && !same_type(x, y) && !(cli_is_number(x) && cli_is_number(y)) &&
        !(cli_is_text(x) && cli_is_text(y)))
        return cli_fail(session, SLAB_ERR_COMBINE, "'%s' has type %s against %s", a->name,
                        cli_type(x).text, cli_type(y).text);
    CLI_TRY(cli_slabs(session, &c.ours, false, compare_slab, &c));
    if (!c.differences) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_COMBINE, "'%s' differs in %" PRIu64 " value%s; %s", a->name,
                    c.differences, c.differences == 1 ? "" : "s", c.first);
}
