#include "store/remote/netrc.h"

#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"

typedef struct word {
    const char *data; /* after any opening quote */
    size_t size;
    bool quoted;
} word;

static word take_word(const char **text)
{
    const char *at = *text + strspn(*text, SPACE);
    if (*at != '"') {
        *text = at + strcspn(at, SPACE);
        return (word){at, (size_t)(*text - at), false};
    }
    const char *end = ++at;
    while (*end && *end != '"') end += *end == '\\' && end[1] ? 2 : 1;
    *text = end + (*end == '"');
    return (word){at, (size_t)(end - at), true};
}

static bool word_is(word taken, const char *name)
{
    return taken.size == strlen(name) && strncasecmp(taken.data, name, taken.size) == 0;
}

static void add_word(slab_buf *out, word taken)
{
    for (size_t i = 0; i < taken.size; i++) {
        if (taken.quoted && taken.data[i] == '\\' && i + 1 < taken.size) i++;
        slab_buf_add(out, taken.data + i, 1);
    }
}

/* A macro runs to the next empty line. */
static const char *after_macro(const char *text)
{
    while (*(text = strchrnul(text, '\n')) && !strchr("\r\n", *++text)) continue;
    return text;
}

bool slab_netrc_find(const char *text, const char *host, slab_buf *out)
{
    word login = {0}, password = {0};
    bool inside = false;
    while (*text) {
        word key = take_word(&text);
        if (word_is(key, "machine") || word_is(key, "default")) {
            if (password.data) break;
            login = (word){0};
            inside = word_is(key, "machine") && word_is(take_word(&text), host);
        } else if (word_is(key, "macdef")) {
            text = after_macro(text);
        } else if (*key.data == '#') {
            text = strchrnul(text, '\n');
        } else if (word_is(key, "login") || word_is(key, "password") || word_is(key, "account")) {
            word value = take_word(&text);
            if (inside && word_is(key, "login")) login = value;
            if (inside && word_is(key, "password")) password = value;
        }
    }
    if (!password.data) return false;
    add_word(out, login);
    slab_buf_text(out, ":");
    add_word(out, password);
    return true;
}
