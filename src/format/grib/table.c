#include "format/grib/table.h"

#include "codec/grib/numbers.h"

#include <stdio.h>
#include <string.h>

#define KEY_SIZE 7
#define WMO 0
#define ECMWF 98

__asm__(".pushsection .rodata\n"
        "slab_grib_table: .incbin \"format/grib/table.tsv\"\n"
        "slab_grib_table_end: .byte 0\n"
        ".popsection");
extern const char slab_grib_table[] __attribute__((visibility("hidden")));
extern const char slab_grib_table_end[] __attribute__((visibility("hidden")));

/* Moves past it. strtoll would take a third of the time that reading a header does. */
static int64_t take_number(const char **at)
{
    bool negative = **at == '-';
    int64_t value = 0;
    for (*at += negative; **at >= '0' && **at <= '9'; ++*at) value = 10 * value + (**at - '0');
    return negative ? -value : value;
}

static bool has_key(const char *line, const char *key)
{
    return line < slab_grib_table_end && memcmp(line, key, KEY_SIZE) == 0;
}

/* The first line that has the key, which is written to `key`, or else the one after its place. */
static const char *first_line(char kind, unsigned number, char key[16])
{
    key[0] = kind;
    for (int i = KEY_SIZE - 1; i > 0; i--, number >>= 4) key[i] = "0123456789abcdef"[number & 15];
    const char *low = slab_grib_table, *high = slab_grib_table_end;
    while (low < high) {
        const char *before = memrchr(low, '\n', (size_t)(high - low) / 2);
        const char *line = before ? before + 1 : low;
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
    return has_key(line, key) ? line + KEY_SIZE + 1 : NULL;
}

const char *slab_grib_find_centre(unsigned centre)
{
    return only_line('C', centre);
}

void slab_grib_read_template(char kind, unsigned number, const uint8_t *section, size_t size,
                             slab_grib_keys *keys)
{
    for (const char *at = only_line(kind, number); at && *at != '\n'; at += 2) {
        struct slab_grib_value *key = &keys->of[(int)*at++];
        size_t offset = (size_t)take_number(&at);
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
        bool holds = **at == '?' ? (++*at, key->missing) : take_number(at) == key->value;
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
    for (int most = 0; has_key(line, key); line = strchr(line, '\n') + 1) {
        const char *at = line + KEY_SIZE + 1;
        int64_t owner = take_number(&at);
        if (owner != centre && owner != WMO) continue;
        at++;
        int64_t variants = take_number(&at);
        at++;
        int count = variants & variant ? count_conditions(&at, keys) : -1;
        if (count < most) continue;
        most = count;
        best = at;
    }
    return best;
}

const char *slab_grib_find_rule(char kind, unsigned number, unsigned centre,
                                slab_grib_names variant, const slab_grib_keys *keys)
{
    char key[16];
    const char *line = first_line(kind, number, key);
    const char *rule = best_rule(line, key, centre, variant, keys);
    if (!rule) rule = best_rule(line, key, ECMWF, variant, keys);
    return rule ? rule : best_rule(line, key, ECMWF, SLAB_GRIB_NAMES_LEGACY, keys);
}

slab_grib_word slab_grib_word_of(const char *line, int index)
{
    slab_grib_word word = {""};
    for (; line && index > 0; index--) line = strchr(line, '\t') + 1;
    if (line) snprintf(word.text, sizeof word.text, "%.*s", (int)strcspn(line, "\t\n"), line);
    return word;
}
