#include "format/references/value.h"

#include "base/checked.h"

#include <math.h>
#include <string.h>

#define OVERFLOW "a number does not fit in 64 bits"

slab_template_value slab_template_value_fail(slab_evaluation *e, const char *problem)
{
    if (!e->problem) e->problem = problem;
    return (slab_template_value){.kind = SLAB_TEMPLATE_VALUE_TEXT};
}

/* Room for a new string. It moves the others. */
static char *new_text(slab_evaluation *e, size_t size, slab_template_value *out)
{
    *out = (slab_template_value){
        .kind = SLAB_TEMPLATE_VALUE_TEXT, .at = e->strings->size, .size = size};
    if (size > SLAB_MAX_TEMPLATE_TEXT - e->strings->size)
        slab_template_value_fail(e, "its text is longer than the limit of 65536 bytes");
    char *room = e->problem ? NULL : slab_buf_extend(e->strings, size);
    if (!room) *out = slab_template_value_fail(e, "out of memory");
    return room;
}

slab_template_value slab_template_value_text(slab_evaluation *e, const char *text, size_t size)
{
    slab_template_value value;
    char *room = new_text(e, size, &value);
    if (room) memcpy(room, text, size);
    return value;
}

static slab_template_value concatenate(slab_evaluation *e, slab_template_value left,
                                       slab_template_value right)
{
    if (!left.size) return right;
    if (left.at + left.size == right.at || !right.size) {
        left.size += right.size;
        return left;
    }
    slab_template_value both;
    char *room = new_text(e, left.size + right.size, &both);
    if (!room) return both;
    memcpy(room, e->strings->data + left.at, left.size);
    memcpy(room + left.size, e->strings->data + right.at, right.size);
    return both;
}

/* With zeros after the sign, up to `width` characters. */
static slab_template_value decimal(slab_evaluation *e, int64_t number, size_t width)
{
    char text[128], *end = text + sizeof text, *at = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        *--at = (char)('0' + rest % 10);
    } while ((rest /= 10) || (size_t)(end - at) + (number < 0) < width);
    if (number < 0) *--at = '-';
    return slab_template_value_text(e, at, (size_t)(end - at));
}

slab_template_value slab_template_value_to_text(slab_evaluation *e, slab_template_value value)
{
    if (value.kind == SLAB_TEMPLATE_VALUE_FLOAT)
        return slab_template_value_fail(e, "\"/\" gives a float; use \"//\" for a whole number");
    return value.kind == SLAB_TEMPLATE_VALUE_INT ? decimal(e, value.number, 0) : value;
}

bool slab_templates_int(const char *text, size_t size, int64_t *out)
{
    const char *end = text + size;
    while (text < end && *text == ' ') text++;
    while (text < end && end[-1] == ' ') end--;
    int sign = text < end && *text == '-' ? -1 : 1;
    if (text < end && (*text == '-' || *text == '+')) text++;
    if (text == end) return false;
    for (*out = 0; text < end; text++) {
        if (*text < '0' || *text > '9' || !slab_mul(*out, 10, out) ||
            !slab_add(*out, sign * (*text - '0'), out))
            return false;
    }
    return true;
}

slab_template_value slab_template_value_to_int(slab_evaluation *e, slab_template_value value)
{
    if (value.kind == SLAB_TEMPLATE_VALUE_FLOAT) {
        if (!(fabs(value.real) < 0x1p63)) return slab_template_value_fail(e, OVERFLOW);
        value.number = (int64_t)value.real;
    } else if (value.kind == SLAB_TEMPLATE_VALUE_TEXT &&
               !(value.size &&
                 slab_templates_int(e->strings->data + value.at, value.size, &value.number))) {
        return slab_template_value_fail(e, "text is not a whole number");
    }
    value.kind = SLAB_TEMPLATE_VALUE_INT;
    return value;
}

static bool power(int64_t base, int64_t exponent, int64_t *out)
{
    for (*out = 1; exponent; exponent >>= 1) {
        if ((exponent & 1 && !slab_mul(*out, base, out)) ||
            (exponent > 1 && !slab_mul(base, base, &base)))
            return false;
    }
    return true;
}

static slab_template_value apply_to_ints(slab_evaluation *e, char op, int64_t a, int64_t b)
{
    slab_template_value out = {.kind = SLAB_TEMPLATE_VALUE_INT};
    bool fits = true;
    switch (op) {
    case '+': fits = slab_add(a, b, &out.number); break;
    case '-': fits = slab_sub(a, b, &out.number); break;
    case '*': fits = slab_mul(a, b, &out.number); break;
    case SLAB_POWER:
        if (b < 0) return slab_template_value_fail(e, "a negative power gives a float");
        fits = power(a, b, &out.number);
        break;
    default:
        if (b == 0) return slab_template_value_fail(e, "division by zero");
        if (a == INT64_MIN && b == -1) return slab_template_value_fail(e, OVERFLOW);
        bool rounded_up = a % b && (a < 0) != (b < 0); /* Python rounds down */
        out.number = op == '%' ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
    }
    return fits ? out : slab_template_value_fail(e, OVERFLOW);
}

slab_template_value slab_template_value_apply(slab_evaluation *e, char op, slab_template_value left,
                                              slab_template_value right)
{
    bool left_text = left.kind == SLAB_TEMPLATE_VALUE_TEXT,
         right_text = right.kind == SLAB_TEMPLATE_VALUE_TEXT;
    if (op == '~' || (op == '+' && left_text && right_text)) {
        left = slab_template_value_to_text(e, left);
        return concatenate(e, left, slab_template_value_to_text(e, right));
    }
    if (left_text || right_text)
        return slab_template_value_fail(e, "arithmetic on text; use the filter int");
    if (op != '/' && left.kind == SLAB_TEMPLATE_VALUE_INT && right.kind == SLAB_TEMPLATE_VALUE_INT)
        return apply_to_ints(e, op, left.number, right.number);
    double a = left.kind == SLAB_TEMPLATE_VALUE_INT ? (double)left.number : left.real;
    double b = right.kind == SLAB_TEMPLATE_VALUE_INT ? (double)right.number : right.real;
    if (!strchr("+-*/", op))
        return slab_template_value_fail(e, "this operator takes whole numbers");
    if (op == '/' && b == 0) return slab_template_value_fail(e, "division by zero");
    double real = op == '+' ? a + b : op == '-' ? a - b : op == '*' ? a * b : a / b;
    return (slab_template_value){.kind = SLAB_TEMPLATE_VALUE_FLOAT, .real = real};
}

static slab_template_value convert(slab_evaluation *e, char letter, bool zeros, size_t width,
                                   slab_template_value value)
{
    if (letter == 's')
        value = slab_template_value_to_text(e, value);
    else if ((letter == 'd' || letter == 'i') && value.kind != SLAB_TEMPLATE_VALUE_TEXT)
        value = decimal(e, slab_template_value_to_int(e, value).number, zeros ? width : 0);
    else
        return slab_template_value_fail(e, "a format must be %d for a number, or %s");
    if (value.size >= width) return value;
    slab_template_value spaces;
    char *room = new_text(e, width - value.size, &spaces);
    if (room) memset(room, ' ', spaces.size);
    return concatenate(e, spaces, value);
}

slab_template_value slab_template_value_format(slab_evaluation *e, slab_template_value format,
                                               const slab_template_value *arguments, size_t count)
{
    slab_template_value out = {.kind = SLAB_TEMPLATE_VALUE_TEXT};
    size_t used = 0;
    for (size_t at = format.at, end = at + format.size; at < end && !e->problem;) {
        const char *text = e->strings->data; /* valid until a value is made */
        slab_template_value piece = {.kind = SLAB_TEMPLATE_VALUE_TEXT, .at = at};
        if (text[at] != '%') {
            for (; at < end && text[at] != '%'; at++) piece.size++;
        } else if (at + 1 < end && text[at + 1] == '%') {
            piece.size = 1;
            at += 2;
        } else {
            at++;
            bool zeros = at < end && text[at] == '0';
            size_t width = 0;
            for (; at < end && text[at] >= '0' && text[at] <= '9' && width < 10; at++)
                width = width * 10 + (size_t)(text[at] - '0');
            if (at == end || used == count)
                return slab_template_value_fail(e, "a format lacks a value");
            piece = convert(e, text[at++], zeros, width, arguments[used++]);
        }
        out = concatenate(e, out, piece);
    }
    return used == count ? out : slab_template_value_fail(e, "a format has too many values");
}
