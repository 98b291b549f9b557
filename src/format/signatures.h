/* The first bytes of things that people mistake for sources. */
#ifndef SLAB_FORMAT_SIGNATURES_H
#define SLAB_FORMAT_SIGNATURES_H

#include "base/error.h"

/* What is wrong with a file that starts so, if it is a thing that people mistake for a source. */
const char *slab_signature_problem(const uint8_t *head, size_t size);
/* Whether the head is that of an HTML or XML page. */
bool slab_signature_is_markup(const uint8_t *head, size_t size);
/* Whether the file is a zip file, or compressed as a whole. What it holds may show in places. */
bool slab_signature_is_archive(const uint8_t *head, size_t size);

#endif
