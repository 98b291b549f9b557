/* The values of template expressions, and Python's arithmetic on them. */
#ifndef SLAB_FORMAT_REFERENCES_VALUE_H
#define SLAB_FORMAT_REFERENCES_VALUE_H

#include "format/references/template.h"

typedef struct slab_template_value {
    enum { SLAB_TEMPLATE_VALUE_INT, SLAB_TEMPLATE_VALUE_FLOAT, SLAB_TEMPLATE_VALUE_TEXT } kind;
    int64_t number;
    double real; /* only "/" gives one */
    size_t at;   /* of text, in the evaluation's `strings` */
    size_t size;
} slab_template_value;

/* After a failure `problem` is set, and the functions below give harmless values. */
typedef struct slab_evaluation {
    slab_buf *strings;
    const char *problem;
} slab_evaluation;

/* The operators that take two characters. */
enum { SLAB_FLOOR_DIVIDE = 'f', SLAB_POWER = 'p' };

slab_template_value slab_template_value_fail(slab_evaluation *e, const char *problem);
slab_template_value slab_template_value_text(slab_evaluation *e, const char *text, size_t size);
slab_template_value slab_template_value_to_text(slab_evaluation *e, slab_template_value value);
slab_template_value slab_template_value_to_int(slab_evaluation *e, slab_template_value value);
slab_template_value slab_template_value_apply(slab_evaluation *e, char op, slab_template_value left,
                                              slab_template_value right);
/* Python's `format % arguments`, for %d, %i, %s and %%, with a width and zeros. */
slab_template_value slab_template_value_format(slab_evaluation *e, slab_template_value format,
                                               const slab_template_value *arguments, size_t count);

#endif
