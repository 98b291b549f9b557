#include "select/terms.h"

#include "base/mem.h"

#define MAX_POSITIONS ((size_t)1 << 24)

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

slab_strview slab_strview_trim(slab_strview term)
{
    while (term.size > 0 && is_space(term.at[term.size - 1])) term.size--;
    for (; term.size > 0 && is_space(term.at[0]); term.size--) term.at++;
    return term;
}

slab_strview slab_strview_next(slab_strview *rest, char separator)
{
    const char *found = memchr(rest->at, separator, rest->size);
    slab_strview term = {rest->at, found ? (size_t)(found - rest->at) : rest->size};
    *rest = found ? (slab_strview){found + 1, rest->size - term.size - 1} : (slab_strview){0};
    return slab_strview_trim(term);
}

slab_strview slab_strview_name(const char *text, slab_strview *values)
{
    *values = (slab_strview){text, strlen(text)};
    return slab_strview_next(values, '=');
}

bool slab_strview_integer(slab_strview term, __int128 *out)
{
    size_t first = term.size > 0 && (term.at[0] == '-' || term.at[0] == '+');
    if (term.size == first || term.size > first + 20) return false;
    *out = 0;
    for (size_t i = first; i < term.size; i++) {
        if (term.at[i] < '0' || term.at[i] > '9') return false;
        *out = *out * 10 + (term.at[i] - '0');
    }
    if (term.at[0] == '-') *out = -*out;
    return true;
}

slab_status slab_positions_add(slab_positions *positions, int64_t position, slab_error *err)
{
    if (positions->count == MAX_POSITIONS) {
        return slab_fail(err, SLAB_ERR_ARGUMENT, "it lists more than %zu positions", MAX_POSITIONS);
    }
    SLAB_TRY(slab_grow((void *)&positions->items, &positions->capacity, positions->count + 1,
                       sizeof(position), err));
    positions->items[positions->count++] = position;
    return SLAB_OK;
}
