/* The links of a group: in a symbol table, in the header, or stored densely. */
#include "format/hdf5/object.h"

#include "base/mem.h"

#include <stdlib.h>

typedef struct link_list {
    h5_file *file;
    uint64_t heap;     /* of dense links */
    slab_cursor names; /* a symbol table's local heap */
    uint64_t *nodes;   /* of a symbol table */
    size_t node_count;
    size_t node_capacity;
    h5_link *items;
    size_t count;
    size_t capacity;
} link_list;

static slab_status add_link(link_list *list, h5_link link)
{
    if (!link.name[0] || strchr(link.name, '/')) return h5_malformed(list->file, "link name");
    SLAB_TRY(slab_h5_charge(list->file, sizeof link));
    SLAB_TRY(slab_grow((void *)&list->items, &list->capacity, list->count + 1, sizeof link,
                       list->file->err));
    list->items[list->count++] = link;
    return SLAB_OK;
}

static slab_status take_text(h5_file *file, slab_cursor *bytes, uint64_t size, const char **out)
{
    const uint8_t *text = slab_cursor_take(bytes, size);
    if (!text) return h5_malformed(file, "link");
    SLAB_TRY(slab_h5_charge(file, size));
    *out = slab_arena_dup(&file->scratch, text, size);
    return *out ? SLAB_OK : slab_fail_memory(file->err);
}

static slab_status add_link_message(link_list *list, slab_cursor bytes)
{
    enum { NAME_WIDTH_BITS = 0x03, HAS_ORDER = 0x04, HAS_KIND = 0x08, HAS_CHARSET = 0x10 };
    enum { HARD = 0, SOFT = 1 };
    h5_file *file = list->file;
    int version = h5_byte(&bytes);
    if (version != 1) return h5_unknown_version(file, "link", version);
    int flags = h5_byte(&bytes);
    int kind = flags & HAS_KIND ? h5_byte(&bytes) : HARD;
    h5_link link = {.address = H5_UNDEFINED};
    if (flags & HAS_ORDER) link.order = slab_cursor_le(&bytes, 8);
    if (flags & HAS_CHARSET) h5_skip(&bytes, 1);
    uint64_t name_size = slab_cursor_le(&bytes, 1 << (flags & NAME_WIDTH_BITS));
    SLAB_TRY(take_text(file, &bytes, name_size, &link.name));
    if (kind == SOFT) SLAB_TRY(take_text(file, &bytes, slab_cursor_le(&bytes, 2), &link.path));
    if (kind == HARD) {
        link.address = h5_address(file, &bytes);
        if (bytes.failed || link.address == H5_UNDEFINED) return h5_malformed(file, "link");
    }
    return add_link(list, link);
}

static slab_status visit_dense(void *arg, slab_cursor record)
{
    link_list *list = arg;
    slab_cursor bytes;
    h5_skip(&record, 4); /* the name's hash */
    SLAB_TRY(slab_h5_fractal_object(list->file, list->heap, record, &bytes));
    return add_link_message(list, bytes);
}

static slab_status list_links(link_list *list, slab_cursor info, const h5_message *header)
{
    h5_file *file = list->file;
    h5_skip(&info, 1);
    if (h5_byte(&info) & 1) h5_skip(&info, 8); /* the highest creation order */
    list->heap = h5_address(file, &info);
    uint64_t names = h5_address(file, &info);
    if (info.failed) return h5_malformed(file, "index of links");
    if (list->heap != H5_UNDEFINED) {
        return slab_h5_btree2(file, names, H5_TREE2_LINK_NAMES, visit_dense, list);
    }
    for (const h5_message *message = header; message; message = message->next) {
        if (message->type == H5_MESSAGE_LINK) SLAB_TRY(add_link_message(list, message->bytes));
    }
    return SLAB_OK;
}

static slab_status local_text(link_list *list, uint64_t offset, const char **out)
{
    slab_cursor text = list->names;
    h5_skip(&text, offset);
    const uint8_t *end = text.failed ? NULL : memchr(text.at, 0, slab_cursor_left(&text));
    if (!end) return h5_malformed(list->file, "symbol table");
    *out = (const char *)text.at;
    return slab_h5_charge(list->file, (uint64_t)(end - text.at));
}

static slab_status read_symbol_node(link_list *list, uint64_t address)
{
    enum { SOFT_LINK = 2 };
    h5_file *file = list->file;
    const char *what = "symbol table node";
    slab_cursor bytes;
    SLAB_TRY(slab_h5_read(file, address, 8, what, &bytes));
    SLAB_TRY(slab_h5_signature(file, &bytes, "SNOD", what, address));
    h5_skip(&bytes, 2); /* version, reserved */
    uint64_t count = slab_cursor_le(&bytes, 2);
    uint64_t entry_size = 24U + file->geometry.length_size + file->geometry.address_size;
    SLAB_TRY(slab_h5_read(file, address, 8 + count * entry_size, what, &bytes));
    h5_skip(&bytes, 8);
    for (uint64_t i = 0; i < count; i++) {
        slab_cursor entry = h5_slice(&bytes, entry_size);
        h5_link link = {0};
        SLAB_TRY(local_text(list, h5_length(file, &entry), &link.name));
        link.address = h5_address(file, &entry);
        if (slab_cursor_le(&entry, 4) == SOFT_LINK) {
            h5_skip(&entry, 4);
            link.address = H5_UNDEFINED;
            SLAB_TRY(local_text(list, slab_cursor_le(&entry, 4), &link.path));
        } else if (link.address == H5_UNDEFINED) {
            return h5_damaged(file, what, address, "is malformed");
        }
        SLAB_TRY(add_link(list, link));
    }
    return SLAB_OK;
}

static slab_status note_symbol_node(void *arg, slab_cursor record)
{
    link_list *list = arg;
    h5_file *file = list->file;
    SLAB_TRY(slab_grow((void *)&list->nodes, &list->node_capacity, list->node_count + 1,
                       sizeof *list->nodes, file->err));
    h5_skip(&record, file->geometry.length_size);
    list->nodes[list->node_count++] = h5_address(file, &record);
    return SLAB_OK;
}

static slab_status list_symbols(link_list *list, slab_cursor table)
{
    h5_file *file = list->file;
    size_t length_size = file->geometry.length_size;
    const char *what = "local heap";
    uint64_t tree = h5_address(file, &table);
    uint64_t heap = h5_address(file, &table);
    if (table.failed) return h5_malformed(file, "symbol table");

    slab_cursor bytes;
    SLAB_TRY(
        slab_h5_read(file, heap, 8 + 2 * length_size + file->geometry.address_size, what, &bytes));
    SLAB_TRY(slab_h5_signature(file, &bytes, "HEAP", what, heap));
    h5_skip(&bytes, 4); /* version, reserved */
    uint64_t size = h5_length(file, &bytes);
    h5_skip(&bytes, length_size); /* the free list */
    SLAB_TRY(slab_h5_read(file, h5_address(file, &bytes), size, what, &list->names));

    SLAB_TRY(slab_h5_btree1(file, tree, H5_TREE1_GROUP, length_size, note_symbol_node, list));
    for (size_t i = 0; i < list->node_count; i++) {
        SLAB_TRY(slab_h5_read_ahead(file, list->nodes + i, list->node_count - i));
        SLAB_TRY(read_symbol_node(list, list->nodes[i]));
    }
    return SLAB_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const h5_link *)a)->name, ((const h5_link *)b)->name);
}

static int by_creation(const void *left, const void *right)
{
    const h5_link *a = *(const h5_link *const *)left, *b = *(const h5_link *const *)right;
    return a->order != b->order ? h5_order(a->order, b->order) : (a > b) - (a < b);
}

static slab_status sort_links(const link_list *list, const h5_links **out)
{
    h5_file *file = list->file;
    h5_links *links;
    h5_link *items;
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof *links, (void *)&links));
    SLAB_TRY(slab_h5_alloc(file, list->count, sizeof *items, (void *)&items));
    SLAB_TRY(slab_h5_alloc(file, list->count, sizeof *links->in_order, (void *)&links->in_order));
    for (size_t i = 0; i < list->count; i++) {
        items[i] = list->items[i];
        links->in_order[i] = &items[i];
    }
    qsort(items, list->count, sizeof *items, by_name);
    for (size_t i = 1; i < list->count; i++) {
        if (by_name(&items[i - 1], &items[i]) == 0) {
            return h5_malformed(file, "group: two links have one name");
        }
    }
    qsort((void *)links->in_order, list->count, sizeof *links->in_order, by_creation);
    links->by_name = items;
    links->count = list->count;
    *out = links;
    return SLAB_OK;
}

slab_status slab_h5_links(h5_file *file, const h5_message *header, const h5_links **out)
{
    *out = NULL;
    const h5_message *info = slab_h5_find(header, H5_MESSAGE_LINK_INFO);
    const h5_message *table = slab_h5_find(header, H5_MESSAGE_SYMBOL_TABLE);
    if (!info && !table) return SLAB_OK;
    link_list list = {.file = file};
    slab_status rc =
        info ? list_links(&list, info->bytes, header) : list_symbols(&list, table->bytes);
    if (rc == SLAB_OK) rc = sort_links(&list, out);
    slab_free(list.items);
    slab_free(list.nodes);
    return rc;
}

const h5_link *slab_h5_link_named(const h5_links *links, const char *name, size_t size)
{
    for (size_t low = 0, high = links->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const h5_link *link = &links->by_name[middle];
        int order = strncmp(link->name, name, size);
        if (order == 0 && !link->name[size]) return link;
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return NULL;
}
