/* Keeping the secrets of URLs out of messages and logs. */
#ifndef SLAB_BASE_REDACT_H
#define SLAB_BASE_REDACT_H

/* In place, cuts each "?name=value..." down to "?..." and each "://user:password@" to "://...@".
 * It goes by looks alone, so that a URL which was mistyped and taken
 * for a path is covered too. Puts back the escapes that a url holds in another form. */
void slab_redact(char *text);

/* In a url these stand for a "%2F" and a "%2A" that the user typed, which are not a "/" and a
 * wildcard. They are U+FDD0 and U+FDD1, which Unicode reserves for a program's inner use. */
#define SLAB_ESCAPED_SLASH "\xef\xb7\x90"
#define SLAB_ESCAPED_STAR "\xef\xb7\x91"

#endif
