#include "format/grib/field.h"

#include "base/calendar.h"
#include "base/checked.h"
#include "base/words.h"
#include "codec/grib/numbers.h"

#include <ctype.h>
#include <stdio.h>

#define ECMWF 98
#define LOCAL_PART 40 /* of edition 1's product section */
#define MAX_HASHED 512

static slab_status set_time(slab_grib_field *field, int64_t year, const uint8_t *rest, int second,
                            slab_error *err)
{
    slab_instant instant;
    slab_date date = {.year = year,
                      .month = rest[0],
                      .day = rest[1],
                      .clock = ((rest[2] * 60 + rest[3]) * 60 + second) * SLAB_SECOND};
    if (!slab_instant_of(SLAB_CALENDAR(PROLEPTIC), &date, &instant))
        return slab_fail(err, SLAB_ERR_FORMAT, "its date, %lld-%d-%d, is invalid", (long long)year,
                         date.month, date.day);
    for (int axis = 0; axis < SLAB_GRIB_AXIS_COUNT; axis++) field->at[axis] = NAN;
    field->at[SLAB_GRIB_AXIS_TIME] = (double)(int64_t)(instant / SLAB_SECOND);
    return SLAB_OK;
}

/* The seconds from the reference time to `count` units after `start`. Months are the calendar's. */
static slab_status advance(const slab_grib_field *field, double start, int64_t unit, int64_t count,
                           double *out, slab_error *err)
{
    static const int seconds[] = {[0] = 60,     [1] = 3600,   [2] = 86400, [10] = 10800,
                                  [11] = 21600, [12] = 43200, [13] = 900,  [14] = 1800};
    static const int months[] = {[3] = 1, [4] = 12, [5] = 120, [6] = 360, [7] = 1200};
    int length = unit == (field->edition == 1 ? 254 : 13) ? 1
                 : unit < (int64_t)SLAB_COUNT(seconds)    ? seconds[unit]
                                                          : 0;
    *out = start + (double)length * (double)count;
    if (length || !count) return SLAB_OK;
    if (unit >= (int64_t)SLAB_COUNT(months) || count < -10000 || count > 10000 ||
        fabs(start) > 1e12)
        return slab_fail(err, SLAB_ERR_FORMAT, "its step, %lld of unit %lld, is invalid",
                         (long long)count, (long long)unit);
    double time = field->at[SLAB_GRIB_AXIS_TIME];
    slab_date date =
        slab_date_of(SLAB_CALENDAR(PROLEPTIC), (slab_instant)(time + start) * SLAB_SECOND);
    int64_t month = date.month - 1 + count * months[unit], within = (month % 12 + 12) % 12;
    date.year += (month - within) / 12;
    date.month = (int)within + 1;
    slab_instant end = 0;
    while (!slab_instant_of(SLAB_CALENDAR(PROLEPTIC), &date, &end) && date.day > 28) date.day--;
    *out = (double)(int64_t)(end / SLAB_SECOND) - time;
    return SLAB_OK;
}

/* From a scale factor and the value after it. */
static double scaled(const slab_grib_keys *keys, int factor, int shift)
{
    const struct slab_grib_value *both = &keys->of[factor];
    if (both[1].missing) return 0;
    int64_t exponent = (both[0].missing ? 0 : both[0].value) - shift;
    return exponent > 0 ? (double)both[1].value / slab_grib_power_of_ten(exponent)
                        : (double)both[1].value * slab_grib_power_of_ten(-exponent);
}

/* Pressure is in hPa, and potential vorticity in thousandths of its usual unit. */
static double level_of(const slab_grib_keys *keys, int surface)
{
    int64_t type = keys->of[surface].value;
    return type == 255 ? 0 : scaled(keys, surface + 1, type == 100 ? -2 : type == 109 ? 9 : 0);
}

slab_grib_word slab_grib_number_name(double value)
{
    slab_grib_word word;
    snprintf(word.text, sizeof word.text, "%g", value);
    for (char *at = word.text; *at; at++)
        *at = (char)(*at == '-' ? 'm' : isalnum((unsigned char)*at) ? *at : 'p');
    return word;
}

static void qualify(const slab_grib_keys *keys, slab_grib_field *field)
{
    static const char *const derived[] = {
        "mean", "weighted_mean", "std", "normalised_std", "spread", "anomaly_index", "cluster_mean",
        "iqr",  "min",           "max"};
    const struct slab_grib_value *of = keys->of;
    char *text = field->qualifier;
    size_t room = sizeof field->qualifier;
    int64_t kind = of[SLAB_GRIB_PROBABILITY].value, statistic = of[SLAB_GRIB_DERIVED].value;
    if (of[SLAB_GRIB_PROBABILITY].present) {
        slab_grib_word lower = slab_grib_number_name(scaled(keys, SLAB_GRIB_LOWER_LIMIT, 0)),
                       upper = slab_grib_number_name(scaled(keys, SLAB_GRIB_UPPER_LIMIT, 0));
        if (kind == 2)
            snprintf(text, room, "%s_to_%s", lower.text, upper.text);
        else
            snprintf(text, room, "%s_%s",
                     kind == 0 || kind == 4 ? "lt"
                     : kind <= 3            ? "gt"
                                            : "probability",
                     kind == 1 || kind == 4 ? upper.text : lower.text);
    } else if (of[SLAB_GRIB_PERCENTILE].present) {
        snprintf(text, room, "p%d", (int)of[SLAB_GRIB_PERCENTILE].value);
    } else if (of[SLAB_GRIB_DERIVED].present) {
        snprintf(text, room, "%s",
                 statistic < (int64_t)SLAB_COUNT(derived) ? derived[statistic] : "derived");
    } else if (of[SLAB_GRIB_CONSTITUENT].present) {
        snprintf(text, room, "type%d", (int)of[SLAB_GRIB_CONSTITUENT].value);
    } else if (of[SLAB_GRIB_PROCESS].value == 6 || of[SLAB_GRIB_PROCESS].value == 7) {
        snprintf(text, room, "error");
    }
}

/* Keys that change from run to run, or step to step, of one quantity. */
static const struct {
    int key;
    size_t size;
} varying[] = {{SLAB_GRIB_MODEL_VERSION, 7}, {SLAB_GRIB_PROBABILITY_NUMBER, 2}};

static slab_hash hash_varying(slab_hash hash, const slab_grib_keys *keys, const uint8_t *product,
                              size_t size)
{
    for (size_t i = 0; i < SLAB_COUNT(varying); i++) {
        const struct slab_grib_value *value = &keys->of[varying[i].key];
        if (value->present)
            hash = slab_hash_more(hash, product + value->offset,
                                  SLAB_MIN(varying[i].size, size - value->offset));
    }
    return hash;
}

/* All of the template but those, the time, level, member and the process that made it. */
static uint64_t hash_product(const slab_grib_keys *keys, const uint8_t *product, size_t size)
{
    bool skipped[MAX_HASHED + 32] = {0};
    uint8_t kept[MAX_HASHED];
    size_t count = 0;
    for (int key = SLAB_GRIB_SURFACE; key <= SLAB_GRIB_PERIOD; key++) {
        const struct slab_grib_value *value = &keys->of[key];
        /* The end of a period, its counts, and its first range. */
        if (value->offset < MAX_HASHED)
            memset(skipped + value->offset, true,
                   key == SLAB_GRIB_PERIOD_END && value->present ? 24 : value->size);
    }
    for (size_t i = 0; i < SLAB_COUNT(varying); i++) {
        const struct slab_grib_value *value = &keys->of[varying[i].key];
        if (value->present && value->offset < MAX_HASHED)
            memset(skipped + value->offset, true, varying[i].size);
    }
    for (size_t i = 9; i < SLAB_MIN(size, MAX_HASHED); i++)
        if (!skipped[i]) kept[count++] = product[i];
    return slab_hash_of(kept, count).low;
}

static slab_status read_period(const slab_grib_keys *keys, slab_grib_field *field, slab_error *err)
{
    static const char *const types[] = {"avg", "accum", "max",   "min",   "diff",    "rms",
                                        "sd",  "cov",   "sdiff", "ratio", "stdanom", "sum"};
    const struct slab_grib_value *of = keys->of;
    int64_t statistic = of[SLAB_GRIB_STATISTIC].present ? of[SLAB_GRIB_STATISTIC].value : 255;
    snprintf(field->step_type, sizeof field->step_type, "%s",
             statistic == 255                         ? "instant"
             : statistic < (int64_t)SLAB_COUNT(types) ? types[statistic]
                                                      : "unknown");
    SLAB_TRY(advance(field, 0, of[SLAB_GRIB_TIME_UNIT].value,
                     of[SLAB_GRIB_FORECAST_TIME].missing ? 0 : of[SLAB_GRIB_FORECAST_TIME].value,
                     &field->start, err));
    /* With this type of increment the forecast time stays, and the period is one of reference
     * times. */
    bool added = of[SLAB_GRIB_INCREMENT_TYPE].value != 1 && !of[SLAB_GRIB_PERIOD].missing &&
                 !of[SLAB_GRIB_PERIOD_UNIT].missing;
    return advance(field, field->start, of[SLAB_GRIB_PERIOD_UNIT].value,
                   added ? of[SLAB_GRIB_PERIOD].value : 0, &field->at[SLAB_GRIB_AXIS_STEP], err);
}

static void read_members(const slab_grib_keys *keys, slab_grib_field *field)
{
    static const int pairs[][2] = {{SLAB_GRIB_MEMBER, SLAB_GRIB_AXIS_MEMBER},
                                   {SLAB_GRIB_DIRECTION, SLAB_GRIB_AXIS_DIRECTION},
                                   {SLAB_GRIB_FREQUENCY, SLAB_GRIB_AXIS_FREQUENCY}};
    for (size_t i = 0; i < SLAB_COUNT(pairs); i++)
        if (keys->of[pairs[i][0]].present)
            field->at[pairs[i][1]] = (double)keys->of[pairs[i][0]].value;
}

static slab_grib_names names_for(const slab_grib_field *field, const uint8_t *identity,
                                 slab_cursor local, slab_grib_keys *keys)
{
    if (field->centre != ECMWF && field->subcentre != ECMWF) return SLAB_GRIB_NAMES_CURRENT;
    if (identity[9] <= 33) return SLAB_GRIB_NAMES_TO_VERSION_33;
    slab_grib_set(keys, SLAB_GRIB_TABLES, identity[9]);
    slab_grib_set(keys, SLAB_GRIB_STATUS, identity[19]);
    if (slab_cursor_left(&local) >= 9)
        slab_grib_set(keys, SLAB_GRIB_CLASS, slab_grib_unsigned(local.at + 7, 2));
    const char *rule = slab_grib_find_rule('M', 0, ECMWF, SLAB_GRIB_NAMES_CURRENT, keys);
    return rule ? (slab_grib_names)(*rule - '0') : SLAB_GRIB_NAMES_CURRENT;
}

slab_status slab_grib2_describe(unsigned discipline, slab_cursor identity, slab_cursor local,
                                slab_cursor product, slab_grib_field *field, slab_error *err)
{
    static const char *const data_types[] = {"an", "fc", "af", "cf", "pf", "cp", "sa", "ra", "ep"};
    const uint8_t *s = identity.at, *p = product.at;
    size_t size = slab_cursor_left(&product);
    if (slab_cursor_left(&identity) < 21 || size < 11 || size - 11 < 4 * slab_load_be(p + 5, 2))
        return slab_fail(err, SLAB_ERR_FORMAT, "a section is missing or too short");
    size -= 4 * slab_load_be(p + 5, 2); /* the coefficients of hybrid levels */
    field->edition = 2;
    field->centre = (unsigned)slab_load_be(s + 5, 2);
    field->subcentre = (unsigned)slab_load_be(s + 7, 2);
    field->product = (unsigned)slab_load_be(p + 7, 2);
    memcpy(field->numbers, (unsigned[]){discipline, p[9], p[10]}, sizeof field->numbers);
    snprintf(field->data_type, sizeof field->data_type, "%s",
             s[20] < SLAB_COUNT(data_types) ? data_types[s[20]] : "missing");
    SLAB_TRY(set_time(field, slab_grib_unsigned(s + 12, 2), s + 14, s[18], err));

    slab_grib_keys keys = {0};
    slab_grib_read_template('T', field->product, p, size, &keys);
    slab_grib_set(&keys, SLAB_GRIB_LOCAL_TABLES, s[10]);
    slab_grib_set(&keys, SLAB_GRIB_GRID_TEMPLATE, field->grid->grid.number);
    SLAB_TRY(read_period(&keys, field, err));
    read_members(&keys, field);
    qualify(&keys, field);
    slab_grib_names names = names_for(field, s, local, &keys);
    field->parameter =
        slab_grib_find_rule('2', discipline << 16 | p[9] << 8 | p[10], field->centre, names, &keys);
    int64_t second = keys.of[SLAB_GRIB_SECOND_SURFACE].value,
            process = keys.of[SLAB_GRIB_PROCESS].value;
    field->surface = (unsigned)keys.of[SLAB_GRIB_SURFACE].value;
    if (keys.of[SLAB_GRIB_SURFACE].present) {
        field->level_name =
            slab_grib_find_rule('V', 2 << 16 | field->surface, field->centre, names, &keys);
        /* Numbered layers of soil, ice and snow go by their lower bound. */
        bool by_second = second == field->surface &&
                         (second == 114 || second == 151 || second == 152 || second == 168);
        field->at[SLAB_GRIB_AXIS_LEVEL] =
            level_of(&keys, by_second ? SLAB_GRIB_SECOND_SURFACE : SLAB_GRIB_SURFACE);
        field->second_level =
            level_of(&keys, by_second ? SLAB_GRIB_SURFACE : SLAB_GRIB_SECOND_SURFACE);
        field->top = level_of(&keys, SLAB_GRIB_SURFACE);
        field->bottom = second == 255 ? field->top : level_of(&keys, SLAB_GRIB_SECOND_SURFACE);
    }
    /* An analysis is step 0 of its forecast, and the control is a member of its ensemble. */
    bool plain = process <= 2 || process == 4 || process == 255;
    int64_t facts[] = {(int64_t)hash_product(&keys, p, size), discipline, second,
                       plain ? 0 : process, keys.of[SLAB_GRIB_STATISTIC].value};
    field->kind = slab_hash_of(facts, sizeof facts).low;
    slab_hash origin = slab_hash_more(slab_hash_of(s + 5, 4), p + 9, SLAB_MIN(size - 9, 5));
    origin = slab_hash_more(origin, local.at, slab_cursor_left(&local));
    field->origin = hash_varying(origin, &keys, p, size).low;
    return SLAB_OK;
}

static slab_status read_period_1(const uint8_t *p, slab_grib_field *field, slab_error *err)
{
    int range = p[20];
    slab_grib_keys keys = {0};
    slab_grib_set(&keys, SLAB_GRIB_TABLES, p[3]);
    slab_grib_set(&keys, SLAB_GRIB1_PARAMETER, p[8]);
    slab_grib_set(&keys, SLAB_GRIB1_CENTRE, field->centre);
    const char *rule =
        slab_grib_find_rule('S', p[20], field->centre, SLAB_GRIB_NAMES_CURRENT, &keys);
    snprintf(field->step_type, sizeof field->step_type, "%.7s",
             rule ? slab_grib_word_of(rule, 0).text : "unknown");
    /* For these P2 is the interval between the runs that were averaged. */
    bool period =
        !slab_word_among(field->step_type, "instant unknown avgfc avgd avgua avgia varins");
    int64_t start = range == 10 ? slab_grib_unsigned(p + 18, 2) : p[18],
            end = period ? p[19] : start;
    if (range == 0 && strcmp(field->step_type, "accum") == 0) {
        end = start;
        start = 0;
    }
    SLAB_TRY(advance(field, 0, p[17], start, &field->start, err));
    return advance(field, 0, p[17], end, &field->at[SLAB_GRIB_AXIS_STEP], err);
}

/* Returns whether its type is one that is neither an analysis nor a forecast. */
static bool read_ecmwf_part(const uint8_t *p, size_t size, slab_grib_keys *keys,
                            slab_grib_field *field)
{
    static const char *const types[] = {[2] = "an",  [9] = "fc",  [10] = "cf",    [11] = "pf",
                                        [17] = "em", [18] = "es", [80] = "fcmean"};
    unsigned type = p[LOCAL_PART + 2];
    slab_grib_read_template('L', p[LOCAL_PART], p, size, keys);
    if (type < SLAB_COUNT(types) && types[type])
        snprintf(field->data_type, sizeof field->data_type, "%s", types[type]);
    else
        snprintf(field->data_type, sizeof field->data_type, "%u", type);
    if (type == 2 || (type >= 9 && type <= 11)) return false;
    snprintf(field->qualifier, sizeof field->qualifier, "%s", field->data_type);
    return true;
}

slab_status slab_grib1_describe(slab_cursor product, slab_grib_field *field, slab_error *err)
{
    const uint8_t *p = product.at;
    size_t size = slab_cursor_left(&product);
    field->edition = 1;
    field->centre = p[4];
    field->subcentre = p[25];
    field->surface = p[9];
    memcpy(field->numbers, (unsigned[]){0, p[3], p[8]}, sizeof field->numbers);
    SLAB_TRY(set_time(field, (p[24] - 1) * 100 + p[12], p + 13, 0, err));
    SLAB_TRY(read_period_1(p, field, err));
    slab_grib_keys keys = {0};
    bool apart = size > LOCAL_PART + 2 && (field->centre == ECMWF || field->subcentre == ECMWF) &&
                 read_ecmwf_part(p, size, &keys, field);
    read_members(&keys, field);
    bool layer = p[9] && strchr("\x65\x68\x6A\x6C\x6E\x70\x72\x74\x78\x79\x80\x8D", p[9]);
    int64_t level = layer ? p[10] : slab_grib_unsigned(p + 10, 2);
    field->at[SLAB_GRIB_AXIS_LEVEL] = (double)level;
    field->second_level = layer ? p[11] : 0;
    field->top = (double)level;
    field->bottom = layer ? p[11] : field->top;
    slab_grib_set(&keys, SLAB_GRIB_SURFACE, p[9]);
    slab_grib_set(&keys, SLAB_GRIB_SURFACE + 2, level);
    slab_grib_set(&keys, SLAB_GRIB_SECOND_SURFACE + 2, layer ? p[11] : level);
    slab_grib_set(&keys, SLAB_GRIB_STATISTIC, p[20]);
    field->parameter =
        slab_grib_find_rule('1', p[3] << 8 | p[8], field->centre, SLAB_GRIB_NAMES_CURRENT, &keys);
    field->level_name =
        slab_grib_find_rule('V', 1 << 16 | p[9], field->centre, SLAB_GRIB_NAMES_CURRENT, &keys);
    field->kind = apart ? p[LOCAL_PART + 2] : 0;
    field->origin = slab_hash_more(slab_hash_of(p + 4, 2), p + SLAB_MIN(size, LOCAL_PART),
                                   size - SLAB_MIN(size, LOCAL_PART))
                        .low;
    return SLAB_OK;
}

slab_grib_word slab_grib_field_name(const slab_grib_field *field)
{
    slab_grib_word name = slab_grib_word_of(field->parameter, SLAB_GRIB_CF_VAR_NAME);
    if (!name.text[0]) name = slab_grib_word_of(field->parameter, SLAB_GRIB_SHORT_NAME);
    for (char *at = name.text; *at; at++)
        if (*at == '/' || *at == ' ') *at = '_';
    if (name.text[0] && strcmp(name.text, "unknown") != 0) return name;
    const unsigned *n = field->numbers;
    if (field->edition == 1)
        snprintf(name.text, sizeof name.text, "param_%u_%u", n[1], n[2]);
    else
        snprintf(name.text, sizeof name.text, "param_%u_%u_%u", n[0], n[1], n[2]);
    return name;
}

slab_grib_word slab_grib_level_name(const slab_grib_field *field)
{
    slab_grib_word name = slab_grib_word_of(field->level_name, 0);
    if (!field->level_name) snprintf(name.text, sizeof name.text, "level_%u", field->surface);
    return name;
}
