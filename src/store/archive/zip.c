#include "store/archive/zip.h"

#include "base/checked.h"
#include "base/mem.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

enum { END_SIZE = 22, LOCATOR_SIZE = 20, END64_SIZE = 56, ENTRY_SIZE = 46, LOCAL_SIZE = 30 };
#define corrupt(file, err)                                                                         \
    slab_fail(err, SLAB_ERR_FORMAT, "%s is truncated or corrupt, or is no zip file",               \
              slab_object_url(file))

/* Gives the directory's place, with no `out`. */
static slab_status find_directory(slab_object *file, const uint8_t *tail, size_t size,
                                  slab_range *place, slab_error *err)
{
    size_t end = size;
    while (end >= END_SIZE && memcmp(tail + end - END_SIZE, "PK\5\6", 4) != 0) end--;
    if (end < END_SIZE) return corrupt(file, err);
    const uint8_t *record = tail + end - END_SIZE;
    *place = (slab_range){slab_load_le(record + 16, 4), slab_load_le(record + 12, 4), NULL};
    if (end < END_SIZE + LOCATOR_SIZE || memcmp(record - LOCATOR_SIZE, "PK\6\7", 4) != 0)
        return SLAB_OK;
    uint8_t wide[END64_SIZE];
    SLAB_TRY(slab_object_read(file, slab_load_le(record - 12, 8), sizeof wide, wide, err));
    *place = (slab_range){slab_load_le(wide + 48, 8), slab_load_le(wide + 40, 8), NULL};
    return memcmp(wide, "PK\6\6", 4) == 0 ? SLAB_OK : corrupt(file, err);
}

/* Numbers that do not fit 32 bits are in the extra field of Zip64. */
static bool widen(slab_zip_member *member, slab_cursor extra)
{
    uint64_t *numbers[] = {&member->size, &member->stored_size, &member->header};
    while (slab_cursor_left(&extra) >= 4 && !extra.failed) {
        uint64_t id = slab_cursor_le(&extra, 2), size = slab_cursor_le(&extra, 2);
        for (size_t i = 0; id == 1 && i < SLAB_COUNT(numbers); i++)
            if (*numbers[i] == UINT32_MAX) *numbers[i] = slab_cursor_le(&extra, 8);
        if (id == 1) return !extra.failed;
        slab_cursor_take(&extra, size);
    }
    return true;
}

static int by_name(const void *left, const void *right)
{
    const slab_zip_member *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->header > b->header) - (a->header < b->header);
}

static bool is_from_macos(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slab_starts_with(name, "__MACOSX/") ||
           strcmp(slash ? slash + 1 : name, ".DS_Store") == 0;
}

static slab_status take_members(slab_object *file, slab_cursor in, slab_zip *zip, slab_error *err)
{
    while (slab_cursor_left(&in)) {
        const uint8_t *entry = slab_cursor_take(&in, ENTRY_SIZE);
        if (!entry || memcmp(entry, "PK\1\2", 4) != 0) return corrupt(file, err);
        size_t size = slab_load_le(entry + 28, 2), extra = slab_load_le(entry + 30, 2);
        const uint8_t *text = slab_cursor_take(&in, size + extra + slab_load_le(entry + 32, 2));
        if (!text) return corrupt(file, err);
        char *name = slab_arena_dup(&zip->arena, text, size);
        if (!name) return slab_fail_memory(err);
        for (char *at = name; (at = strchr(at, '\\'));) *at = '/'; /* as some Windows tools write */
        if (slab_starts_with(name, "./")) name += 2;
        if (!*name || strchr(name, 0)[-1] == '/' || is_from_macos(name)) continue;
        slab_zip_member *member = &zip->members[zip->count++];
        *member = (slab_zip_member){.name = name,
                                    .header = slab_load_le(entry + 42, 4),
                                    .stored_size = slab_load_le(entry + 20, 4),
                                    .size = slab_load_le(entry + 24, 4),
                                    .crc = (uint32_t)slab_load_le(entry + 16, 4),
                                    .method = entry[8] & 1 ? UINT16_MAX
                                                           : (uint16_t)slab_load_le(entry + 10, 2)};
        if (!widen(member, slab_cursor_over(text + size, extra)) ||
            (member->header | member->size | member->stored_size) >> 60)
            return corrupt(file, err);
    }
    return SLAB_OK;
}

static slab_status arrange(slab_zip *zip, slab_error *err)
{
    qsort(zip->members, zip->count, sizeof *zip->members, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < zip->count; i++)
        if (i + 1 == zip->count || strcmp(zip->members[i].name, zip->members[i + 1].name) != 0)
            zip->members[kept++] = zip->members[i];
    zip->count = kept;
    const char *first = kept ? zip->members[0].name : "";
    size_t size = strcspn(first, "/") + 1;
    bool shared = first[size - 1] && strncmp(first, zip->members[kept - 1].name, size) == 0;
    zip->top = slab_arena_dup(&zip->arena, first, shared ? size : 0);
    if (!zip->top) return slab_fail_memory(err);
    zip->top_recurs = shared && slab_zip_seek(zip, zip->top, zip->top);
    return SLAB_OK;
}

slab_status slab_zip_read(slab_object *file, slab_zip *zip, slab_error *err)
{
    size_t capacity = UINT16_MAX + END_SIZE + LOCATOR_SIZE, got;
    slab_range place = {0};
    slab_version version;
    uint8_t *tail = slab_malloc(capacity);
    if (!tail) return slab_fail_memory(err);
    slab_status rc = slab_object_read_tail(file, capacity, tail, &got, err);
    if (rc == SLAB_OK) rc = find_directory(file, tail, got, &place, err);
    slab_free(tail);
    SLAB_TRY(rc);
    SLAB_TRY(slab_object_stat(file, &version, err));
    if (place.size > version.size) return corrupt(file, err);
    if (place.size > SLAB_ZIP_MAX_DIRECTORY)
        return slab_fail(err, SLAB_ERR_FORMAT, "%s has a directory over the limit of 256 MiB",
                         slab_object_url(file));
    zip->members = slab_arena_alloc(&zip->arena, place.size / ENTRY_SIZE + 1, sizeof *zip->members);
    if (!zip->members || !(place.out = slab_malloc(place.size + 1))) return slab_fail_memory(err);
    rc = slab_object_read_ranges(file, &place, 1, err);
    if (rc == SLAB_OK) rc = take_members(file, slab_cursor_over(place.out, place.size), zip, err);
    slab_free(place.out);
    return rc == SLAB_OK ? arrange(zip, err) : rc;
}

slab_zip_member *slab_zip_seek(const slab_zip *zip, const char *folder, const char *name)
{
    size_t low = 0, high = zip->count, size = strlen(folder);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const char *other = zip->members[middle].name;
        int order = strncmp(other, folder, size);
        if ((order ? order : strcmp(other + size, name)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    slab_zip_member *found = &zip->members[low];
    return low < zip->count && slab_starts_with(found->name, folder) &&
                   slab_starts_with(found->name + size, name)
               ? found
               : NULL;
}

slab_status slab_zip_locate(slab_object *file, const slab_zip_member *member, uint64_t *offset,
                            slab_error *err)
{
    uint8_t header[LOCAL_SIZE];
    SLAB_TRY(slab_object_read(file, member->header, sizeof header, header, err));
    *offset =
        member->header + LOCAL_SIZE + slab_load_le(header + 26, 2) + slab_load_le(header + 28, 2);
    return memcmp(header, "PK\3\4", 4) == 0 ? SLAB_OK : corrupt(file, err);
}
