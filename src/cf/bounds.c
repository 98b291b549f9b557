#include "cf/bounds.h"

#include "cf/links.h"

const slab_var *slab_cf_bounds_parent(const slab_manifest *manifest, const slab_var *bounds)
{
    if (bounds->rank == 0 || bounds->shape[bounds->rank - 1] != 2) return NULL;
    for (const slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count; var++) {
        slab_cf_links links = slab_cf_links_of(var->attrs, SLAB_CF_LINK_BOUNDS);
        while (var->rank < bounds->rank && slab_cf_links_next(&links)) {
            if (slab_cf_link_find(manifest, var->name, links.name, links.size) == bounds)
                return var;
        }
    }
    return NULL;
}
