#include "export/cells.h"

#include "base/dtype.h"
#include "base/json_write.h"
#include "codec/unpack.h"

#include <math.h>
#include <string.h>

void slab_cell_put_text(slab_buf *out, const char *text, size_t size)
{
    size_t first = 0;
    while (first < size && text[first] == ' ') first++;
    bool formula = first < size && text[first] && strchr("=+-@\t\r", text[first]), quoted = false;
    for (size_t i = 0; i < size; i++) quoted |= text[i] && strchr(",;\"\t\r\n", text[i]);
    if (quoted) slab_buf_text(out, "\"");
    if (formula) slab_buf_text(out, "'");
    for (size_t i = 0; i < size; i++)
        slab_buf_add(out, text[i] == '"' ? "\"\"" : text + i, text[i] == '"' ? 2 : 1);
    if (quoted) slab_buf_text(out, "\"");
}

/* printf takes ten times as long, and most of the time of an extract. A whole number below 2^53
 * over an exact power of ten is rounded once, just as a reader rounds that text. */
static bool put_plain(slab_buf *out, double value, bool single)
{
    double size = fabs(value), next = 1;
    if (size != 0 && !(size >= 1e-4 && size < (single ? 1e7 : 1e15))) return false;
    for (int decimals = 0; size * next < 1e15; decimals++) {
        double power = next;
        next *= 10;
        int64_t digits = llrint(size * power);
        double back = (double)digits / power;
        if (single ? (float)back != (float)size : back != size) continue;
        char text[32], *at = text + sizeof text;
        if (!decimals) *--at = '0';
        for (int place = 0; place <= decimals || digits; place++, digits /= 10) {
            if (place == decimals) *--at = '.';
            *--at = (char)('0' + digits % 10);
        }
        if (signbit(value)) *--at = '-';
        slab_buf_add(out, at, (size_t)(text + sizeof text - at));
        return true;
    }
    return false;
}

void slab_cell_put_number(slab_buf *out, slab_dtype type, const void *element)
{
    if (type.kind != SLAB_KIND_FLOAT) {
        slab_json_put_integer(out, type, element);
        return;
    }
    double value;
    if (type.size == 4)
        value = *(const float *)element;
    else
        slab_cast(&value, SLAB_DTYPE(FLOAT, 8), element, type, 1);
    if (isinf(value))
        slab_buf_text(out, value > 0 ? "inf" : "-inf");
    else if (!isnan(value) && !put_plain(out, value, type.size < 8))
        slab_json_put_float(out, value, type.size < 8);
}
