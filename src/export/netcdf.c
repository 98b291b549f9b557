#include "export/netcdf.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "base/system.h"
#include "cf/time.h"
#include "cf/values.h"
#include "export/netcdf_attrs.h"
#include "manifest/attrs.h"
#include "scan/read_chunk.h"
#include "scan/scan.h"
#include "scan/subset_view.h"
#include "store/file_io.h"

#include <netcdf.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define USUAL_CHUNK ((int64_t)1 << 20)
#define LARGEST_CHUNK ((int64_t)4 << 20)
#define LARGEST_CACHE (32 * SLAB_MIB)
#define METADATA_ROOM 65536

typedef struct variable {
    struct file *file;
    slab_scan_view view;
    int group;
    int id;
    int type;
    bool spelt; /* its strings of fixed length have an axis of characters in the file */
} variable;

typedef struct file {
    const slab_subset *subset;
    const char *path;
    const char *name;
    int root;
    slab_arena arena;
    slab_dict dims; /* a group's id, a dimension's length and its name: the dimension's id */
    variable *variables;
} file;

/* netCDF-C is not thread-safe. A fork waits, so that the child finds it in one piece. */
static pthread_mutex_t library = PTHREAD_MUTEX_INITIALIZER;

static void enter(void)
{
    slab_fork_hold();
    pthread_mutex_lock(&library);
}

static void leave(void)
{
    pthread_mutex_unlock(&library);
    slab_fork_allow();
}

static slab_status check(const file *f, int status, const char *what, slab_error *err)
{
    if (status == NC_NOERR) return SLAB_OK;
    if (status == NC_ENOMEM) return slab_fail_memory(err);
    if (status == NC_EHDFERR)
        return slab_fail(err, SLAB_ERR_STORE, "%s: HDF5 could not write %s; the disk may be full",
                         f->name, what);
    if (status > 0) return slab_fail_errno(err, status, "%s", f->name);
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: %s: %s", f->name, what, nc_strerror(status));
}

/* Finds or makes the group at the first `size` bytes of `path`. */
static slab_status find_group(file *f, const char *path, size_t size, int *out, slab_error *err)
{
    *out = f->root;
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strcspn(path + at, "/");
        const char *name = slab_arena_dup(&f->arena, path + at, length);
        if (!name) return slab_fail_memory(err);
        int parent = *out;
        if (nc_inq_ncid(parent, name, out) != NC_NOERR)
            SLAB_TRY(check(f, nc_def_grp(parent, name, out), name, err));
    }
    return SLAB_OK;
}

static bool is_unlimited(const slab_subset *subset, const char *dim)
{
    const slab_group *root = subset->manifest->groups;
    for (size_t i = 0; i < root->dim_count; i++)
        if (strcmp(root->dims[i].name, dim) == 0) return root->dims[i].unlimited;
    return false;
}

static slab_status find_dim(file *f, int group, const char *name, int64_t length, int *out,
                            slab_error *err)
{
    uint64_t id;
    slab_hash key = slab_hash_more(slab_hash_of(name, strlen(name)), &length, sizeof length),
              own = slab_hash_more(key, &group, sizeof group);
    for (int above = group, found = NC_NOERR; found == NC_NOERR;
         found = nc_inq_grp_parent(above, &above)) {
        slab_hash there = slab_hash_more(key, &above, sizeof above);
        if (!slab_dict_get(&f->dims, &there, sizeof there, &id)) continue;
        *out = (int)id;
        return SLAB_OK;
    }
    size_t size = group == f->root && is_unlimited(f->subset, name) ? NC_UNLIMITED : (size_t)length;
    int status = nc_def_dim(group, name, size, out);
    /* Zarr lets one name have several lengths. */
    if (status == NC_ENAMEINUSE) {
        const char *other = slab_arena_sprintf(&f->arena, "%s_%lld", name, (long long)length);
        status = other ? nc_def_dim(group, other, (size_t)length, out) : NC_ENOMEM;
    }
    SLAB_TRY(check(f, status, name, err));
    return slab_dict_put(&f->dims, &own, sizeof own, (uint64_t)*out, err);
}

/* Sets what xarray needs to restore a type that NetCDF lacks. */
static slab_status note_type(file *f, const slab_var *var, slab_attrs *attrs, slab_error *err)
{
    slab_time_frame frame;
    if (var->type.kind == SLAB_KIND_BOOL)
        return slab_attrs_set(&f->arena, attrs, slab_attr_of_text("dtype", "bool"), err);
    if (var->type.kind != SLAB_KIND_DATETIME && var->type.kind != SLAB_KIND_TIMEDELTA)
        return SLAB_OK;
    const slab_time_unit *unit = slab_time_units;
    while (unit < slab_time_units + SLAB_TIME_UNIT_COUNT &&
           strcmp(unit->numpy, var->type.unit) != 0)
        unit++;
    if (unit == slab_time_units + SLAB_TIME_UNIT_COUNT ||
        !slab_time_frame_of_type(var->type, &frame))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "CF has no unit for the times of '%s'",
                         var->name);
    const char *units =
        slab_arena_sprintf(&f->arena, "%s%s", unit->name, frame.dated ? " since 1970-01-01" : "");
    if (!units) return slab_fail_memory(err);
    SLAB_TRY(slab_attrs_set(&f->arena, attrs, slab_attr_of_text("units", units), err));
    return slab_attrs_set(&f->arena, attrs,
                          frame.dated ? slab_attr_of_text("calendar", "proleptic_gregorian")
                                      : slab_attr_of_text("dtype", "timedelta64[ns]"),
                          err);
}

static slab_status choose_type(const file *f, variable *v, slab_error *err)
{
    slab_dtype *type = &v->view.type;
    bool text = type->kind == SLAB_KIND_CHARS && type->size > 1 &&
                strcmp(f->subset->manifest->format, "netcdf4") == 0;
    if (text || type->kind == SLAB_KIND_UTF32) *type = SLAB_DTYPE_STRING;
    if (type->kind == SLAB_KIND_FLOAT && type->size == 2) type->size = 4;
    v->spelt = type->kind == SLAB_KIND_CHARS && type->size > 1;
    v->type = type->kind == SLAB_KIND_STRING  ? NC_STRING
              : type->kind == SLAB_KIND_CHARS ? NC_CHAR
                                              : slab_netcdf_type(*type);
    if (v->type != NC_NAT && v->view.rank + v->spelt <= SLAB_MAX_RANK) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                     "NetCDF has no type for '%s'; leave it out with drop_variables",
                     v->view.var->name);
}

/* Chunks follow the source's, as the boxes of the scan do. */
static int set_storage(const variable *v)
{
    const slab_scan_view *view = &v->view;
    if (!view->rank || !slab_volume(view->shape, view->rank)) return NC_NOERR;
    slab_read_chunk source;
    size_t chunk[SLAB_MAX_RANK + 1];
    slab_read_chunk_init(&source, view);
    slab_shape_grow(source.shape, view->shape, view->rank, USUAL_CHUNK / view->type.size);
    slab_shape_cut(source.shape, view->rank, SLAB_MAX(LARGEST_CHUNK / view->type.size, 1));
    for (int axis = 0; axis < view->rank; axis++) chunk[axis] = (size_t)source.shape[axis];
    chunk[view->rank] = view->type.size;
    int status = nc_def_var_chunking(v->group, v->id, NC_CHUNKED, chunk);
    return status != NC_NOERR || v->type == NC_STRING
               ? status
               : nc_def_var_fletcher32(v->group, v->id, NC_FLETCHER32);
}

static slab_status define_variable(file *f, const slab_subset_var *taken, variable *v,
                                   slab_error *err)
{
    const slab_var *var = taken->var;
    const char *name = *var->name ? slab_var_base(var) : "data", *failed = name;
    int dims[SLAB_MAX_RANK + 1];
    v->file = f;
    slab_scan_view_of_subset(&v->view, f->subset->manifest, taken, false);
    SLAB_TRY(choose_type(f, v, err));
    SLAB_TRY(find_group(f, var->name, (size_t)(slab_var_base(var) - var->name), &v->group, err));
    for (int axis = 0; axis < taken->rank; axis++)
        SLAB_TRY(find_dim(f, v->group, taken->dims[axis], taken->shape[axis], &dims[axis], err));
    if (v->spelt) {
        const char *dim = slab_arena_sprintf(&f->arena, "string%u", var->type.size);
        SLAB_TRY(dim ? find_dim(f, v->group, dim, var->type.size, &dims[taken->rank], err)
                     : slab_fail_memory(err));
    }
    slab_attrs attrs = var->attrs;
    SLAB_TRY(note_type(f, var, &attrs, err));
    int status = nc_def_var(v->group, name, v->type, taken->rank + v->spelt, dims, &v->id);
    if (status == NC_NOERR) status = set_storage(v);
    if (status == NC_NOERR)
        status = slab_netcdf_put_attrs(v->group, v->id, attrs, v->view.type, &failed);
    return check(f, status, failed, err);
}

/* The newest line goes first, as NCO and cdo have it. */
static slab_status add_history(file *f, const char *line, slab_attrs *attrs, slab_error *err)
{
    char now[64];
    slab_instant_format(SLAB_CALENDAR(PROLEPTIC), (slab_instant)time(NULL) * SLAB_SECOND, now);
    const char *before = slab_attrs_text(*attrs, "history");
    const char *text = slab_arena_sprintf(&f->arena, "%sZ: %s%s%s", now, line, before ? "\n" : "",
                                          before ? before : "");
    return text ? slab_attrs_set(&f->arena, attrs, slab_attr_of_text("history", text), err)
                : slab_fail_memory(err);
}

static slab_status define(file *f, const char *history, slab_error *err)
{
    const slab_subset *subset = f->subset;
    for (size_t i = 0; i < SLAB_MAX(subset->group_count, 1); i++) {
        slab_group group = subset->group_count ? subset->groups[i] : (slab_group){.name = ""};
        const char *failed = NULL;
        int id;
        SLAB_TRY(find_group(f, group.name, strlen(group.name), &id, err));
        if (!*group.name) SLAB_TRY(add_history(f, history, &group.attrs, err));
        int status = slab_netcdf_put_attrs(id, NC_GLOBAL, group.attrs, (slab_dtype){0}, &failed);
        SLAB_TRY(check(f, status, failed, err));
    }
    for (int nested = 0; nested < 2; nested++)
        for (size_t i = 0; i < subset->var_count; i++)
            if ((strchr(subset->vars[i].var->name, '/') != NULL) == nested)
                SLAB_TRY(define_variable(f, &subset->vars[i], &f->variables[i], err));
    return check(f, nc_enddef(f->root), "the metadata", err);
}

static slab_status put_box(void *arg, const slab_box *box, void *const *values, slab_error *err)
{
    const variable *v = arg;
    size_t start[SLAB_MAX_RANK + 1] = {0}, count[SLAB_MAX_RANK + 1],
                                 elements = (size_t)slab_volume(box->size, box->rank);
    for (int axis = 0; axis < box->rank; axis++) {
        start[axis] = (size_t)box->start[axis];
        count[axis] = (size_t)box->size[axis];
    }
    count[box->rank] = v->view.type.size;
    const char **strings =
        (const char **)slab_calloc(v->type == NC_STRING ? elements : 0, sizeof *strings);
    if (!strings) return slab_fail_memory(err);
    for (size_t i = 0; v->type == NC_STRING && i < elements; i++) {
        const slab_string *string = (const slab_string *)values[0] + i;
        strings[i] = string->data ? string->data : "";
    }
    enter();
    int status = nc_put_vara(v->group, v->id, start, count,
                             v->type == NC_STRING ? (const void *)strings : values[0]);
    leave();
    slab_free((void *)strings);
    slab_file_write_back(v->file->path, 0, 0);
    return check(v->file, status, v->view.var->name, err);
}

static slab_status set_cache(const variable *v, uint64_t bytes, slab_error *err)
{
    enter();
    int status = nc_set_var_chunk_cache(v->group, v->id, bytes, 1009, 1);
    leave();
    return check(v->file, status, v->view.var->name, err);
}

/* HDF5 keeps a cache for each variable, so each has one only while it is written. */
static slab_status put_variable(const slab_engine *engine, variable *v, slab_error *err)
{
    uint64_t cache = SLAB_MIN(slab_budget_limit(engine->budget) / 8, LARGEST_CACHE);
    slab_budget_hold(engine->budget, cache);
    slab_status rc = set_cache(v, cache, err);
    if (rc == SLAB_OK)
        rc = slab_scan_views(engine, &v->view, 1, SLAB_SCAN_CHUNK_ORDER, put_box, v, err);
    if (rc == SLAB_OK) rc = set_cache(v, 1, err);
    slab_budget_unhold(engine->budget, cache);
    return rc;
}

/* HDF5 crashes at exit if a file has failed to close, so what cannot fit is not begun. */
static slab_status check_room(const slab_subset *subset, const char *path, const char *name,
                              slab_error *err)
{
    double needed = METADATA_ROOM;
    for (const slab_subset_var *taken = subset->vars; taken < subset->vars + subset->var_count;
         taken++)
        needed += (double)slab_volume(taken->shape, taken->rank) * taken->var->type.size;
    uint64_t room;
    struct rlimit limit;
    SLAB_TRY(slab_store_free_space(path, &room, err));
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0) room = SLAB_MIN(room, limit.rlim_cur);
    if (needed <= (double)room) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE, "%s needs %s, but there is room for %s", name,
                     slab_format_size((uint64_t)SLAB_MIN(needed, 0x1p63)).text,
                     slab_format_size(room).text);
}
slab_status slab_netcdf_write(const slab_engine *engine, const slab_subset *subset,
                              const char *path, const char *name, const char *history,
                              slab_error *err)
{
    SLAB_TRY(check_room(subset, path, name, err));
    file f = {.subset = subset, .path = path, .name = name};
    if (!(f.variables = slab_calloc(subset->var_count, sizeof *f.variables)))
        return slab_fail_memory(err);
    enter();
    slab_status rc = check(&f, nc_create(path, NC_NETCDF4 | NC_CLOBBER, &f.root), "the file", err);
    bool created = rc == SLAB_OK;
    if (created) rc = define(&f, history, err);
    leave();
    for (size_t i = 0; rc == SLAB_OK && i < subset->var_count; i++)
        rc = put_variable(engine, &f.variables[i], err);
    /* For the same reason, a full disk gets room for what closing writes. */
    if (rc != SLAB_OK && truncate(path, 0) != 0) slab_error_prefix(err, "%s stays", path);
    enter();
    int closed = created ? nc_close(f.root) : NC_NOERR;
    leave();
    if (rc == SLAB_OK) rc = check(&f, closed, "the file", err);
    slab_free(f.variables);
    slab_dict_release(&f.dims);
    slab_arena_release(&f.arena);
    return rc;
}
