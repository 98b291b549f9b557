/* The chunk tables of an index file that is being written. Each is loaded and stored once, however
 * many parts use it. */
#ifndef SLAB_EXPORT_INDEX_TABLES_H
#define SLAB_EXPORT_INDEX_TABLES_H

#include "manifest/serial/pages.h"
#include "read/read.h"

/* In what is saved, the index file itself. */
extern const slab_source slab_index_self;

typedef struct slab_index_table {
    const char *array; /* for messages */
    slab_part part;    /* once stored, with its map in the index, whose targets may be changed */
    slab_entry *loaded;
    slab_paged paged;
} slab_index_table;

/* Set the first four members and zero the rest. */
typedef struct slab_index_tables {
    const slab_engine *engine;
    slab_io io;
    slab_arena *arena;
    slab_buf *file; /* pages are appended to it */
    slab_index_table *items;
    size_t count;
    size_t capacity;
    size_t stored;
    slab_dict places;
} slab_index_tables;

/* Notes the table of a part, if it has one that refers to anything outside. What the part points
 * to must last until slab_index_tables_store. */
SLAB_CHECK slab_status slab_index_tables_add(slab_index_tables *tables, const char *array,
                                             const slab_part *part, slab_error *err);
/* Loads and stores those that were added since the last call. */
SLAB_CHECK slab_status slab_index_tables_store(slab_index_tables *tables, slab_error *err);
/* Gives the part the map of its table, if that was stored. */
void slab_index_tables_apply(const slab_index_tables *tables, slab_part *part);
void slab_index_tables_release(slab_index_tables *tables);

/* Makes a lazily loaded map a TABLE map over `*loaded`, which is to be freed with slab_free. */
SLAB_CHECK slab_status slab_index_load_table(const slab_engine *engine, const slab_io *io,
                                             const char *array, slab_part *part,
                                             slab_entry **loaded, slab_error *err);

#endif
