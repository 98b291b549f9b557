/* Elements and attributes as text. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "cli.h"

static inline bool cli_is_number(slab_dtype type)
{
    return type.kind == SLAB_KIND_BOOL || type.kind == SLAB_KIND_INT ||
           type.kind == SLAB_KIND_UINT || type.kind == SLAB_KIND_FLOAT;
}

static inline bool cli_is_variable(slab_dtype type)
{
    return type.kind == SLAB_KIND_STRING || type.kind == SLAB_KIND_BLOB;
}

static inline bool cli_is_text(slab_dtype type)
{
    return cli_is_variable(type) || type.kind == SLAB_KIND_CHARS || type.kind == SLAB_KIND_UTF32;
}

/* The exact value of an element for which cli_is_number holds. */
long double cli_number(slab_dtype type, const void *element);

/* The characters of an element for which cli_is_text holds, without its padding. */
typedef struct cli_text {
    const uint8_t *at;
    const uint8_t *end;
    bool utf32;
} cli_text;

cli_text cli_text_of(slab_dtype type, const void *element);
/* Takes a code point; `at` must be before `end`. A byte that is not UTF-8 stands for itself. */
uint32_t cli_text_next(cli_text *text);

/* With `json`, what JSON has no number for is a string, such as "NaN". */
void cli_print_value(FILE *out, slab_dtype type, const void *element, bool json);
/* A JSON string, which also keeps control characters from the terminal. */
void cli_print_string(FILE *out, const char *text);
/* The same without the quotes. */
void cli_print_name(FILE *out, const char *text);
void cli_print_attr(FILE *out, const slab_attr *attr, bool json);
void cli_print_lengths(FILE *out, const int64_t *lengths, int count);
/* As people read it: "154 MB". */
void cli_print_size(FILE *out, double bytes);

typedef struct cli_type_name {
    char text[48];
} cli_type_name;

/* As NumPy shows it: "float32", "datetime64[ns]", "U7"; or "string" or "bytes". */
cli_type_name cli_type(slab_dtype type);

#endif
