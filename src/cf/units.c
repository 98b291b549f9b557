#include "cf/units.h"

#include "base/checked.h"
#include "cf/time.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_FACTORS 16

/* A unit as a product of powers of words. */
typedef struct product {
    struct factor {
        const char *word;
        size_t size;
        long power;
    } factors[MAX_FACTORS];
    size_t count;
} product;

/* Spellings of one unit. Each is followed by a space, and the first is the one that stands for all.
 */
static const char *const synonyms[] = {
    "K kelvin kelvins degK deg_K degree_K degrees_K degreeK degreesK ",
    "degC celsius deg_C degree_C degrees_C degreeC degreesC degree_Celsius degrees_Celsius °C ",
    "degrees_north degree_north degree_N degrees_N degreeN degreesN ",
    "degrees_east degree_east degree_E degrees_E degreeE degreesE ",
    "degree degrees deg ",
    "m meter meters metre metres ",
    "km kilometer kilometers kilometre kilometres ",
    "mm millimeter millimeters millimetre millimetres ",
    "s sec second seconds ",
    "min minute minutes mins ",
    "h hr hrs hour hours ",
    "d day days ",
    "yr year years ",
    "cm centimeter centimeters centimetre centimetres ",
    "g gram grams ",
    "kg kilogram kilograms ",
    "mol mole moles ",
    "W watt watts ",
    "J joule joules ",
    "N newton newtons ",
    "rad radian radians ",
    "Pa pascal pascals ",
    "hPa mb mbar millibar millibars hectopascal hectopascals ",
    "% percent "};

static void respell(struct factor *factor)
{
    for (size_t i = 0; i < SLAB_COUNT(synonyms); i++) {
        for (const char *at = synonyms[i]; *at; at += strcspn(at, " ") + 1) {
            if (strcspn(at, " ") != factor->size) continue;
            /* In symbols case matters: a millimetre is no megametre. */
            if ((factor->size > 4 ? strncasecmp : strncmp)(at, factor->word, factor->size) == 0) {
                factor->word = synonyms[i];
                factor->size = strcspn(synonyms[i], " ");
                return;
            }
        }
    }
}

/* Parses such as "kg m-2 s-1", "kg/m2/s" or "kg m**-2 s^-1"; false for anything fancier. */
static bool parse_product(const char *at, product *out)
{
    out->count = 0;
    while (*(at += strspn(at, " \t\r\n.*"))) {
        bool divides = *at == '/';
        if (divides) at += 1 + strspn(at + 1, " ");
        struct factor factor = {at, strcspn(at, " \t\r\n.*/^+-0123456789()"), 1};
        if (factor.size == 0 || out->count == MAX_FACTORS) return false;
        at += factor.size;
        at += strncmp(at, "**", 2) == 0 ? 2 : *at == '^';
        if (*at && strchr("+-0123456789", *at)) {
            char *end;
            factor.power = strtol(at, &end, 10);
            if (end == at || end - at > 3) return false;
            at = end;
        }
        if (divides) factor.power = -factor.power;
        respell(&factor);
        out->factors[out->count++] = factor;
    }
    return true;
}

static size_t occurrences(const product *in, const struct factor *factor)
{
    size_t count = 0;
    for (size_t i = 0; i < in->count; i++) {
        const struct factor *other = &in->factors[i];
        count += other->power == factor->power && other->size == factor->size &&
                 memcmp(other->word, factor->word, factor->size) == 0;
    }
    return count;
}

bool slab_units_agree(const char *a, const char *b)
{
    product left, right;
    if (strcmp(a, b) == 0) return true;
    if (!parse_product(a, &left) || !parse_product(b, &right) || left.count != right.count) {
        return false;
    }
    for (size_t i = 0; i < left.count; i++) {
        const struct factor *factor = &left.factors[i];
        if (occurrences(&left, factor) != occurrences(&right, factor)) return false;
    }
    return true;
}

/* An attribute of a variable, or else of the one whose bounds it is. */
static const char *inherited(const slab_units_side *side, const char *name)
{
    const char *text = slab_attrs_text(side->var->attrs, name);
    if (!text && side->parent) text = slab_attrs_text(side->parent->attrs, name);
    return text && text[0] ? text : NULL;
}

static bool is_timed(const slab_units_side *side)
{
    slab_time_frame frame;
    return slab_var_frame(side->var, side->parent, &frame);
}

bool slab_units_stated(const slab_units_side *side)
{
    return inherited(side, "units") || is_timed(side);
}

static slab_status refuse_units(const slab_units_side *a, const slab_units_side *b, slab_error *err)
{
    const slab_units_side *both[] = {a, b};
    char texts[2][128];
    for (int i = 0; i < 2; i++) {
        const char *units = inherited(both[i], "units");
        if (units)
            snprintf(texts[i], sizeof texts[i], "units '%.100s'", units);
        else if (is_timed(both[i]))
            slab_dtype_name(both[i]->var->type, stpcpy(texts[i], "type "));
        else
            snprintf(texts[i], sizeof texts[i], "no units");
    }
    return slab_fail(err, SLAB_ERR_COMBINE, "variable '%s' has %s in %s but %s in %s", a->var->name,
                     texts[0], a->source, texts[1], b->source);
}

static bool calendar_of(const slab_units_side *side, slab_calendar *out)
{
    slab_time_frame frame;
    if (!slab_var_frame(side->var, side->parent, &frame))
        return slab_var_calendar(side->var, side->parent, out);
    *out = frame.calendar;
    return true;
}

static slab_status check_calendars(const slab_units_side *a, const slab_units_side *b,
                                   slab_error *err)
{
    slab_calendar x = {0}, y = {0};
    bool x_known = calendar_of(a, &x), y_known = calendar_of(b, &y);
    const char *left = inherited(a, "calendar"), *right = inherited(b, "calendar");
    if (!left) left = x_known ? slab_calendar_name(x) : "month_lengths";
    if (!right) right = y_known ? slab_calendar_name(y) : "month_lengths";
    bool one_name = strcmp(left, right) == 0;
    if (x_known && y_known ? slab_calendar_equal(x, y) : x_known == y_known && one_name)
        return SLAB_OK;
    /* Whoever counts them from one epoch checks that the two agree on the dates at hand. */
    if (x_known && y_known && slab_calendar_is_gregorian(x) && slab_calendar_is_gregorian(y))
        return SLAB_OK;
    if (one_name)
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "variable '%s' has other month_lengths or leap years in %s than in %s",
                         a->var->name, a->source, b->source);
    return slab_fail(err, SLAB_ERR_COMBINE, "variable '%s' has calendar '%s' in %s but '%s' in %s",
                     a->var->name, left, a->source, right, b->source);
}

slab_status slab_units_check(const slab_units_side *a, const slab_units_side *b, slab_error *err)
{
    bool dated = slab_var_is_dated(a->var, a->parent);
    if (dated != slab_var_is_dated(b->var, b->parent)) return refuse_units(a, b, err);
    if (dated) SLAB_TRY(check_calendars(a, b, err));
    bool a_timed = is_timed(a), b_timed = is_timed(b);
    if (a_timed && b_timed) return SLAB_OK;
    const char *left = inherited(a, "units"), *right = inherited(b, "units");
    if (left && right) return slab_units_agree(left, right) ? SLAB_OK : refuse_units(a, b, err);
    /* To state no units is not to state others, but a time without them could be any time. */
    return a_timed || b_timed || dated ? refuse_units(a, b, err) : SLAB_OK;
}
