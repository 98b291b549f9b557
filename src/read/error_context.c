#include "read/error_context.h"

#include "manifest/chunk_key.h"

slab_status slab_read_add_context(const slab_part_read *part_read, const slab_open_object *opened,
                                  const int64_t *cell, slab_status rc, slab_error *err)
{
    if (rc == SLAB_OK || rc == SLAB_ERR_CANCELLED) return rc;
    const slab_part *part = part_read->part;
    const char *object = opened && !opened->optional ? slab_object_url(opened->object) : NULL;
    slab_buf where = {0};
    if (cell) {
        slab_buf_text(&where, ", chunk ");
        slab_chunk_key_append(part->layout, cell, &where);
    }
    if (object && strcmp(object, part->source->url) != 0 && !strstr(err->message, object))
        slab_buf_printf(&where, " in %s", object);
    slab_error_prefix(err, "%s: array '%s'%s", part->source->url, part_read->request->var->name,
                      where.data ? where.data : "");
    slab_buf_release(&where);
    return rc;
}
