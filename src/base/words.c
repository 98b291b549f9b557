#include "base/words.h"

#include <string.h>
#include <strings.h>

static bool among(const char *word, const char *words,
                  int (*compare)(const char *, const char *, size_t))
{
    for (size_t size; words && (size = strcspn(words, " ")); words += size + (words[size] == ' '))
        if (compare(word, words, size) == 0 && !word[size]) return true;
    return false;
}

bool slab_word_among(const char *word, const char *words)
{
    return among(word, words, strncmp);
}

bool slab_word_in_list(const char *word, const char *const *list, size_t count)
{
    while (count && strcmp(word, list[count - 1]) != 0) count--;
    return count;
}

bool slab_has_extension(const char *name, const char *extensions)
{
    const char *dot = strrchr(name, '.');
    return dot && among(dot, extensions, strncasecmp);
}
