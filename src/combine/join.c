#include "combine/join.h"

slab_status slab_join_manifests(const slab_engine *engine, const slab_join_sources *sources,
                                const slab_join_options *options, slab_manifest **out,
                                slab_error *err)
{
    (void)engine;
    (void)options;
    if (sources->count == 1) return sources->open(sources->arg, 0, out, err);
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "joining is not implemented");
}
