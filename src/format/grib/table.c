#include "format/grib/table.h"

#include "codec/grib/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY_SIZE 7
#define WMO 0
#define ECMWF 98
enum { CURRENT = 1, TO_VERSION_33 = 2, LEGACY = 4 };

__asm__(".pushsection .rodata\n"
        "slab_grib_table: .incbin \"format/grib/table.tsv\"\n"
        "slab_grib_table_end: .byte 0\n"
        ".popsection");
extern const char slab_grib_table[] __attribute__((visibility("hidden")));
extern const char slab_grib_table_end[] __attribute__((visibility("hidden")));

/* The first line that has the key, which is written to `key`, or else the one after its place. */
static const char *first_line(char kind, unsigned number, char key[16])
{
    snprintf(key, 16, "%c%06x", kind, number);
    const char *low = slab_grib_table, *high = slab_grib_table_end;
    while (low < high) {
        const char *line = low + (high - low) / 2;
        while (line > low && line[-1] != '\n') line--;
        if (strncmp(line, key, KEY_SIZE) < 0)
            low = strchr(line, '\n') + 1;
        else
            high = line;
    }
    return low;
}

static const char *only_line(char kind, unsigned number)
{
    char key[16];
    const char *line = first_line(kind, number, key);
    return strncmp(line, key, KEY_SIZE) == 0 ? line + KEY_SIZE + 1 : NULL;
}

const char *slab_grib_find_centre(unsigned centre)
{
    return only_line('C', centre);
}

void slab_grib_read_template(char kind, unsigned number, const uint8_t *section, size_t size,
                             slab_grib_keys *keys)
{
    for (const char *at = only_line(kind, number); at && *at != '\n'; at += 2) {
        struct slab_grib_value *key = &keys->of[(int)*at];
        size_t offset = strtoul(at + 1, (char **)&at, 10);
        int width = at[1] - '0';
        if (offset + (size_t)width > size) continue;
        uint64_t bits = slab_load_be(section + offset, width);
        bool missing = width && bits == UINT64_MAX >> (64 - 8 * width);
        *key = (struct slab_grib_value){!width       ? 1
                                        : *at == '-' ? slab_grib_signed(section + offset, width)
                                                     : (int64_t)bits,
                                        (uint16_t)offset, (uint8_t)width, true, missing};
    }
}

/* The number of conditions at `*at` if all hold, else -1. Moves past them. */
static int count_conditions(const char **at, const slab_grib_keys *keys)
{
    int count = 0;
    for (; **at != '\t'; count++) {
        const struct slab_grib_value *key = &keys->of[(int)*(*at)++];
        bool holds =
            **at == '?' ? (++*at, key->missing) : strtoll(*at, (char **)at, 10) == key->value;
        if (!holds || !key->present) return -1;
    }
    ++*at;
    return count;
}

/* Among a centre's rules and then the WMO's, the one with most conditions; the last on a tie. */
static const char *best_rule(const char *line, const char *key, long centre, long variant,
                             const slab_grib_keys *keys)
{
    const char *best = NULL;
    for (int most = 0; strncmp(line, key, KEY_SIZE) == 0; line = strchr(line, '\n') + 1) {
        const char *at = line + KEY_SIZE;
        long owner = strtol(at, (char **)&at, 10), variants = strtol(at, (char **)&at, 10);
        at++;
        int count = (owner == centre || owner == WMO) && variants & variant
                        ? count_conditions(&at, keys)
                        : -1;
        if (count < most) continue;
        most = count;
        best = at;
    }
    return best;
}

const char *slab_grib_find_rule(char kind, unsigned number, unsigned centre, bool older,
                                const slab_grib_keys *keys)
{
    char key[16];
    const char *line = first_line(kind, number, key);
    long variant = older ? TO_VERSION_33 : CURRENT;
    const char *rule = best_rule(line, key, centre, variant, keys);
    if (!rule) rule = best_rule(line, key, ECMWF, variant, keys);
    return rule ? rule : best_rule(line, key, ECMWF, LEGACY, keys);
}

slab_grib_word slab_grib_word_of(const char *line, int index)
{
    slab_grib_word word = {""};
    for (; line && index > 0; index--) line = strchr(line, '\t') + 1;
    if (line) snprintf(word.text, sizeof word.text, "%.*s", (int)strcspn(line, "\t\n"), line);
    return word;
}
