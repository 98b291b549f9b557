/* The services' XML replies, as a flat list of the elements that hold only text. */
#ifndef SLAB_STORE_REMOTE_XML_H
#define SLAB_STORE_REMOTE_XML_H

#include "base/arena.h"
#include "base/bytes.h"

/* Zero-initialise. */
typedef struct slab_xml {
    const char *root;
    struct slab_xml_leaf {
        const char *parent;
        const char *name;
        char *text;
        bool encoded; /* it has Azure's attribute Encoded="true" */
    } *leaves;
    size_t count;
    size_t capacity;
    slab_arena arena;
} slab_xml;

/* SLAB_ERR_STORE unless `text` is well formed and its root is named `root`. Release `xml` either
 * way. */
SLAB_CHECK slab_status slab_xml_parse(const slab_buf *text, const char *root, slab_xml *xml,
                                      slab_error *err);
/* The text of the root's child `name`, or "". */
const char *slab_xml_get(const slab_xml *xml, const char *name);
bool slab_xml_is(const struct slab_xml_leaf *leaf, const char *parent, const char *name);
void slab_xml_release(slab_xml *xml);

#endif
