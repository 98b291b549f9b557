/* Looking for a word in a list, and for the extension of a name. */
#ifndef SLAB_BASE_WORDS_H
#define SLAB_BASE_WORDS_H

#include <stdbool.h>
#include <stddef.h>

/* `words` are parted by spaces, and may be NULL. */
bool slab_word_among(const char *word, const char *words);
bool slab_word_in_list(const char *word, const char *const *list, size_t count);
/* Whether `name` ends in one of `extensions`, such as ".nc .cdf", in any case. */
bool slab_has_extension(const char *name, const char *extensions);

#endif
