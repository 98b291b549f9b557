#include "base/redact.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.%"
#define SPACE " \t\r\n"

/* Replaces the first `size` bytes of `text` with up to three dots. */
static void blank(char *text, size_t size)
{
    size_t dots = size < 3 ? size : 3;
    memset(text, '.', dots);
    memmove(text + dots, text + size, strlen(text + size) + 1);
}

static void hide_query(char *query)
{
    size_t name = strspn(query, NAME_CHARACTERS "&");
    if (!name || query[name] != '=') return;
    size_t size = strcspn(query, SPACE);
    while (strchr(":,;)\"'", query[size - 1])) size--; /* the sentence's own */
    blank(query, size);
}

/* A password may hold a "/" or an "@", but what follows the colon of a host is a port. */
static void hide_password(char *user)
{
    const char *colon = user + strcspn(user, ":/[" SPACE);
    if (*colon != ':') return;
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits && colon[1 + digits] == '/') return;
    const char *at = memrchr(user, '@', strcspn(user, SPACE));
    if (at) blank(user, (size_t)(at - user));
}

void slab_redact(char *text)
{
    for (char *at = text; *(at += strcspn(at, "?:\xef")); at++) {
        if (*at == '?')
            hide_query(at + 1);
        else if (*at == ':' && at[1] == '/')
            hide_password(at + 1 + strspn(at + 1, "/"));
        else if (strncmp(at, SLAB_ESCAPED_SLASH, 3) == 0)
            memcpy(at, (char[]){'%', '2', 'F'}, 3);
        else if (strncmp(at, SLAB_ESCAPED_STAR, 3) == 0)
            memcpy(at, (char[]){'%', '2', 'A'}, 3);
    }
}
