/* Sizes as people write them. */
#include "base/checked.h"
#include "base/system.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The bytes in a unit such as "", "B", "M", "MB" or "MiB"; 0 if it is none. */
static uint64_t unit_bytes(const char *unit, size_t length)
{
    if (length && tolower((unsigned char)unit[length - 1]) == 'b') length--;
    if (length == 0) return 1;
    static const char letters[] = "kmgtp";
    const char *letter = strchr(letters, tolower((unsigned char)unit[0]));
    bool binary = length == 2 && tolower((unsigned char)unit[1]) == 'i';
    if (!letter || (length > 1 && !binary)) return 0;
    uint64_t bytes = 1;
    for (const char *at = letters; at <= letter; at++) bytes *= binary ? 1024 : 1000;
    return bytes;
}

slab_status slab_parse_size(const char *text, int64_t *bytes, slab_error *err)
{
    /* Read by hand, since strtod follows the locale. */
    const char *at = text + strspn(text, " \t");
    unsigned __int128 number = 0, divisor = 1;
    int digits = 0;
    for (bool fraction = false; digits < 20; at++) {
        if (*at == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*at)) break;
        number = number * 10 + (unsigned)(*at - '0');
        if (fraction) divisor *= 10;
        digits++;
    }
    at += strspn(at, " \t");
    size_t length = strcspn(at, " \t\r\n");
    uint64_t unit = unit_bytes(at, length);
    if (!digits || !unit || at[length + strspn(at + length, " \t\r\n")] ||
        number * unit / divisor > INT64_MAX)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%s' is not a size: write bytes, or a number and a unit as in 256MB or "
                         "1.5GiB",
                         text);
    *bytes = (int64_t)(number * unit / divisor);
    return SLAB_OK;
}

slab_size_text slab_format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t power = 0;
    uint64_t unit = 1;
    while (power + 1 < SLAB_COUNT(units) && bytes / unit >= 1000) unit *= 1000, power++;
    uint64_t step = power && bytes / unit < 100 ? unit / 10 : unit;
    uint64_t steps = bytes / step + (bytes % step != 0);
    slab_size_text size;
    if (step < unit && steps % 10)
        snprintf(size.text, sizeof size.text, "%u.%u %s", (unsigned)(steps / 10),
                 (unsigned)(steps % 10), units[power]);
    else
        snprintf(size.text, sizeof size.text, "%u %s", (unsigned)(step < unit ? steps / 10 : steps),
                 units[power]);
    return size;
}
