#include "store/remote/xml.h"

#include "base/mem.h"

#include <expat.h>
#include <string.h>

#define MAX_DEPTH 16

typedef struct reader {
    XML_Parser parser;
    slab_xml *xml;
    const char *open[MAX_DEPTH];
    int depth;
    bool in_leaf;
    bool encoded;
    bool stopped;
    slab_buf text;
} reader;

static void stop(reader *state, bool out_of_memory)
{
    state->stopped = true;
    state->text.failed |= out_of_memory;
    XML_StopParser(state->parser, XML_FALSE);
}

static void on_start(void *arg, const char *name, const char **attributes)
{
    reader *state = arg;
    if (state->stopped) return;
    const char *copy = slab_arena_strdup(&state->xml->arena, name);
    if (!copy || state->depth == MAX_DEPTH) {
        stop(state, !copy);
        return;
    }
    if (!state->depth) state->xml->root = copy;
    state->open[state->depth++] = copy;
    state->in_leaf = true;
    state->encoded = false;
    for (; *attributes; attributes += 2)
        state->encoded |= strcmp(attributes[0], "Encoded") == 0 && attributes[1][0] == 't';
    slab_buf_truncate(&state->text, 0);
}

static void on_text(void *arg, const char *text, int size)
{
    reader *state = arg;
    if (state->in_leaf) slab_buf_add(&state->text, text, (size_t)size);
}

static void on_end(void *arg, const char *name)
{
    (void)name;
    reader *state = arg;
    slab_xml *xml = state->xml;
    if (state->stopped || !--state->depth || !state->in_leaf) return;
    state->in_leaf = false;
    char *text = slab_arena_strdup(&xml->arena, state->text.size ? state->text.data : "");
    if (!text || slab_grow(&xml->leaves, &xml->capacity, xml->count + 1, sizeof *xml->leaves,
                           NULL) != SLAB_OK) {
        stop(state, true);
        return;
    }
    xml->leaves[xml->count++] = (struct slab_xml_leaf){
        state->open[state->depth - 1], state->open[state->depth], text, state->encoded};
}

/* No service sends one, and without one there are no entities to expand. */
static void on_doctype(void *arg, const char *name, const char *system, const char *public,
                       int internal)
{
    (void)name, (void)system, (void)public, (void)internal;
    stop(arg, false);
}

slab_status slab_xml_parse(const slab_buf *text, const char *root, slab_xml *xml, slab_error *err)
{
    reader state = {.parser = XML_ParserCreate(NULL), .xml = xml};
    if (!state.parser) return slab_fail_memory(err);
    XML_SetUserData(state.parser, &state);
    XML_SetElementHandler(state.parser, on_start, on_end);
    XML_SetCharacterDataHandler(state.parser, on_text);
    XML_SetStartDoctypeDeclHandler(state.parser, on_doctype);
    /* S3 sends spaces ahead of a slow reply. */
    size_t blank = text->size ? strspn(text->data, " \t\r\n") : 0;
    bool ok = text->size && XML_Parse(state.parser, text->data + blank, (int)(text->size - blank),
                                      XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(state.parser);
    slab_status rc = slab_buf_status(&state.text, err);
    slab_buf_release(&state.text);
    if (rc == SLAB_OK && (!ok || strcmp(xml->root, root) != 0))
        rc = slab_fail(err, SLAB_ERR_STORE, "the server's reply is not the %s expected", root);
    return rc;
}

bool slab_xml_is(const struct slab_xml_leaf *leaf, const char *parent, const char *name)
{
    return strcmp(leaf->name, name) == 0 && strcmp(leaf->parent, parent) == 0;
}

const char *slab_xml_get(const slab_xml *xml, const char *name)
{
    for (size_t i = 0; i < xml->count; i++) {
        if (slab_xml_is(&xml->leaves[i], xml->root, name)) return xml->leaves[i].text;
    }
    return "";
}

void slab_xml_release(slab_xml *xml)
{
    slab_free(xml->leaves);
    slab_arena_release(&xml->arena);
    *xml = (slab_xml){0};
}
