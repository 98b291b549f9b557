#include "store/remote/page.h"

#include "store/listing.h"

slab_status slab_remote_page_add(slab_remote_page *page, const char *key, slab_error *err)
{
    if (strncmp(key, page->prefix, page->skip) != 0)
        return slab_fail(err, SLAB_ERR_STORE, "the server listed an object from another folder");
    const char *name = key + page->skip;
    size_t size = strlen(name);
    bool is_folder = size && name[size - 1] == '/';
    if (size == is_folder) return SLAB_OK;
    SLAB_TRY(slab_listing_add(page->out, NULL, name, is_folder, err));
    page->out->items[page->out->count - 1].name[size - is_folder] = '\0';
    return SLAB_OK;
}
