/* cmocka, and what most tests need beside it. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "hyperslab.h"

/* Both take a call that is passed `&err`, a slab_error in scope. */
#define assert_ok(call) check_status(call, SLAB_OK, "", &err, __FILE__, __LINE__)
#define assert_fails(call, code, mention)                                                          \
    check_status(call, code, mention, &err, __FILE__, __LINE__)

void check_status(slab_status got, slab_status wanted, const char *mention, const slab_error *err,
                  const char *file, int line);

/* cmocka fixtures: the state is the path of a new folder, which is removed afterwards. */
int temp_dir_setup(void **state);
int temp_dir_teardown(void **state);
/* For thousands of short-lived files: on a disk, each rename and removal may wait for it. */
int memory_dir_setup(void **state);
/* 0 if it was there and is gone. */
int remove_tree(const char *path);

/* Writes <dir>/<name>, creating folders. */
void write_file(const char *dir, const char *name, const void *data, size_t size);

/* The next number of a seeded sequence. */
uint64_t next_random(uint64_t *seed);

#endif
