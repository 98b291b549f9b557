#include "format/icechunk/config.h"

#include "base/checked.h"
#include "format/format.h"
#include "format/icechunk/flatbuffer.h"
#include "store/url.h"

#include <string.h>

static void add_container(slab_buf *rules, slab_cursor name, slab_cursor prefix)
{
    slab_cursor both[] = {name, prefix};
    for (size_t i = 0; i < 2; i++) {
        size_t size = slab_cursor_left(&both[i]);
        if (!size || size > SLAB_MAX_PATH || memchr(both[i].at, 0, size)) return;
    }
    if (rules->size >= SLAB_MIB) return;
    for (size_t i = 0; i < 2; i++) {
        slab_buf_add(rules, both[i].at, slab_cursor_left(&both[i]));
        slab_buf_le(rules, 0, 1);
    }
}

void slab_icechunk_containers_2(slab_cursor config, slab_buf *rules)
{
    slab_flex containers = slab_flex_get(slab_flex_root(&config), "virtual_chunk_containers");
    for (size_t i = 0, count = slab_flex_count(containers); i < count; i++) {
        slab_flex container = slab_flex_value(containers, i);
        add_container(rules, slab_flex_text(slab_flex_get(container, "name")),
                      slab_flex_text(slab_flex_get(container, "url_prefix")));
    }
}

/* Takes the value if the line has that key. It is plain, or in single quotes. */
static bool take_value(const char *line, const char *key, slab_buf *value)
{
    if (!slab_starts_with(line, key)) return false;
    const char *at = line + strlen(key), *end = at + strcspn(at, "\r\n");
    bool quoted = end - at >= 2 && *at == '\'' && end[-1] == '\'';
    slab_buf_truncate(value, 0);
    if (end - at == 4 && slab_starts_with(at, "null")) return true;
    for (at += quoted, end -= quoted; at < end; at += 1 + (quoted && *at == '\''))
        slab_buf_add(value, at, 1);
    return true;
}

void slab_icechunk_containers_1(const char *yaml, slab_buf *rules)
{
    slab_buf name = {0}, prefix = {0};
    bool inside = false;
    for (const char *line = yaml; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (*line != ' ') inside = slab_starts_with(line, "virtual_chunk_containers:");
        if (inside && slab_starts_with(line, "    ")) {
            if (!take_value(line, "    name: ", &name) &&
                !take_value(line, "    url_prefix: ", &prefix))
                continue;
            if (!name.size || !prefix.size) continue;
            add_container(rules, slab_cursor_over(name.data, name.size),
                          slab_cursor_over(prefix.data, prefix.size));
        }
        slab_buf_truncate(&name, 0);
        slab_buf_truncate(&prefix, 0);
    }
    rules->failed |= name.failed || prefix.failed;
    slab_buf_release(&name);
    slab_buf_release(&prefix);
}
