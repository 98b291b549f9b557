/* What GRIB's numbers mean, from table.tsv, which scripts/make_grib_table.py writes.
 *
 * Its lines are sorted by their first field, a letter and six hex digits. After that come:
 *
 * - 1, 2: a parameter of that edition. Centre, variants, conditions, paramId, shortName, cfVarName
 *   if it differs, units, name, cfName.
 * - V: a type of level. Centre, variants, conditions, name.
 * - S: a time range of edition 1. Centre, variants, conditions, stepType.
 * - M: ECMWF's data after tables version 33. Centre, variants, conditions, the variant it takes.
 * - T, L: a product template, or one of ECMWF's local parts of edition 1. The places of its keys.
 * - C: a centre. Abbreviation, name.
 *
 * A condition is a key's letter and its value, or "?" for missing. A place is a letter, an offset,
 * "-" if signed or else "+", and a size; a size of 0 means that the key is 1. */
#ifndef SLAB_FORMAT_GRIB_TABLE_H
#define SLAB_FORMAT_GRIB_TABLE_H

#include "base/bytes.h"

typedef enum slab_grib_key {
    SLAB_GRIB_TABLES = '<',
    SLAB_GRIB_STATUS = '=',
    SLAB_GRIB_CLASS = '>',
    SLAB_GRIB1_PARAMETER = '=',
    SLAB_GRIB1_CENTRE = '>',
    SLAB_GRIB_SURFACE = 'A', /* each surface has a type, a scale factor and a value */
    SLAB_GRIB_SECOND_SURFACE = 'D',
    SLAB_GRIB_PROCESS = 'G',
    SLAB_GRIB_TIME_UNIT = 'L',
    SLAB_GRIB_FORECAST_TIME = 'M',
    SLAB_GRIB_MEMBER = 'O',
    SLAB_GRIB_PERIOD_END = 'Q',
    SLAB_GRIB_STATISTIC = 'R',
    SLAB_GRIB_INCREMENT_TYPE = 'S',
    SLAB_GRIB_PERIOD_UNIT = 'T',
    SLAB_GRIB_PERIOD = 'U',
    SLAB_GRIB_PROBABILITY = 'V',
    SLAB_GRIB_LOWER_LIMIT = 'W', /* a scale factor, and then a value */
    SLAB_GRIB_UPPER_LIMIT = 'Y',
    SLAB_GRIB_MODEL_VERSION = '[',      /* a date of 7 bytes */
    SLAB_GRIB_PROBABILITY_NUMBER = ']', /* and then how many there are */
    SLAB_GRIB_PERCENTILE = 'a',
    SLAB_GRIB_DERIVED = 'b',
    SLAB_GRIB_CONSTITUENT = 'c',
    SLAB_GRIB_DIRECTION = 'd',
    SLAB_GRIB_FREQUENCY = 'e',
    SLAB_GRIB_LOCAL_TABLES = 'f',
    SLAB_GRIB_GRID_TEMPLATE = 'g',
    SLAB_GRIB_KEY_END = 'z' + 1
} slab_grib_key;

/* The variants of the names of parameters. */
typedef enum slab_grib_names {
    SLAB_GRIB_NAMES_CURRENT = 1,
    SLAB_GRIB_NAMES_TO_VERSION_33 = 2,
    SLAB_GRIB_NAMES_LEGACY = 4,
    SLAB_GRIB_NAMES_WITHOUT_CHEMICAL = 8
} slab_grib_names;

/* Zero-initialise. */
typedef struct slab_grib_keys {
    struct slab_grib_value {
        int64_t value;
        uint16_t offset;
        uint8_t size;
        bool present;
        bool missing; /* all ones */
    } of[SLAB_GRIB_KEY_END];
} slab_grib_keys;

static inline void slab_grib_set(slab_grib_keys *keys, int key, int64_t value)
{
    keys->of[key] = (struct slab_grib_value){.value = value, .present = true};
}

/* Reads the keys of a template, where `kind` is 'T' or 'L'. Those past `size` stay absent. */
void slab_grib_read_template(char kind, unsigned number, const uint8_t *section, size_t size,
                             slab_grib_keys *keys);

/* The rest of the line that fits best, after its conditions; NULL if there is none. */
const char *slab_grib_find_rule(char kind, unsigned number, unsigned centre,
                                slab_grib_names variant, const slab_grib_keys *keys);
/* The rest of a centre's line, or NULL. */
const char *slab_grib_find_centre(unsigned centre);

typedef struct slab_grib_word {
    char text[256];
} slab_grib_word;

/* Field `index` of what those two give. */
slab_grib_word slab_grib_word_of(const char *line, int index);

#endif
