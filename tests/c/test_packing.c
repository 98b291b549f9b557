/* The rules one by one. tests/python/test_decoding.py holds them against xarray itself. */
#include "check.h"

#include "base/checked.h"
#include "manifest/packing.h"

#include <math.h>

#define TYPED(name, kind, T, ...)                                                                  \
    ((slab_attr){name, SLAB_ATTR_VALUES, SLAB_DTYPE(kind, sizeof(T)), false,                       \
                 sizeof((T[]){__VA_ARGS__}) / sizeof(T), (T[]){__VA_ARGS__}})
#define WORDS(name, kind, text)                                                                    \
    ((slab_attr){name, SLAB_ATTR_##kind, SLAB_DTYPE(NONE, 0), false, sizeof(text) - 1, text})
#define ATTRS(...)                                                                                 \
    ((slab_attrs){(slab_attr[]){__VA_ARGS__},                                                      \
                  sizeof((slab_attr[]){__VA_ARGS__}) / sizeof(slab_attr)})

static slab_unpack packing(slab_dtype stored, slab_attrs attrs, const char *type)
{
    slab_error err;
    slab_unpack unpack;
    bool needed;
    char name[32];
    assert_ok(slab_packing_of(stored, attrs, &unpack, &needed, &err));
    slab_dtype_name(unpack.type, name);
    assert_string_equal(needed ? name : "as stored", type);
    return unpack;
}

static void the_float_type_follows_the_attributes(void **state)
{
    (void)state;
    slab_attr scale = TYPED("scale_factor", FLOAT, float, 0.5F);
    slab_attr offset = TYPED("add_offset", FLOAT, float, 1);
    packing(SLAB_DTYPE(INT, 2), ATTRS(scale, offset), "f4");
    packing(SLAB_DTYPE(INT, 4), ATTRS(scale, offset), "f8");
    packing(SLAB_DTYPE(INT, 2), ATTRS(offset), "f8");
    packing(SLAB_DTYPE(INT, 2), ATTRS(WORDS("scale_factor", JSON, "0.5")), "f8");
    packing(SLAB_DTYPE(INT, 2), ATTRS(TYPED("_FillValue", INT, int16_t, -1)), "f4");
    packing(SLAB_DTYPE(INT, 4), ATTRS(WORDS("missing_value", TEXT, "none")), "f8");
}

static void a_nan_fill_masks_nothing_but_pins_the_type(void **state)
{
    (void)state;
    slab_dtype f4 = SLAB_DTYPE(FLOAT, 4);
    slab_attr fill = TYPED("_FillValue", FLOAT, float, NAN);
    packing(f4, ATTRS(fill), "as stored");
    packing(SLAB_DTYPE(INT, 2), ATTRS(fill), "as stored");
    assert_true(
        packing(f4, ATTRS(fill, TYPED("scale_factor", FLOAT, double, 0.1)), "f4").scale_wide);
    assert_false(packing(f4, ATTRS(fill, WORDS("scale_factor", JSON, "0.1")), "f4").scale_wide);
}

static void masks_are_rounded_sorted_and_distinct(void **state)
{
    (void)state;
    slab_unpack unpack = packing(SLAB_DTYPE(FLOAT, 4),
                                 ATTRS(TYPED("_FillValue", FLOAT, float, 1e20F),
                                       TYPED("missing_value", FLOAT, double, 1e20, NAN, -9)),
                                 "f4");
    assert_int_equal(unpack.mask_count, 2);
    assert_true(unpack.masks[0] == -9 && unpack.masks[1] == 1e20F);
    unpack = packing(SLAB_DTYPE(FLOAT, 4), ATTRS(WORDS("_FillValue", TEXT, "AAAAAAAAIsA=")), "f4");
    assert_true(unpack.mask_count == 1 && unpack.masks[0] == -9);
}

static void unsigned_reinterprets_the_fill_too(void **state)
{
    (void)state;
    slab_attr is_unsigned = WORDS("_Unsigned", TEXT, "true");
    packing(SLAB_DTYPE(INT, 1), ATTRS(is_unsigned), "u1");
    slab_unpack unpack =
        packing(SLAB_DTYPE(INT, 1), ATTRS(is_unsigned, TYPED("_FillValue", INT, int8_t, -1)), "f4");
    assert_true(unpack.mask_count == 1 && unpack.masks[0] == 255);
}

static void an_integer_scale_never_truncates(void **state)
{
    (void)state;
    slab_attr twice = TYPED("scale_factor", INT, int16_t, 2);
    assert_true(packing(SLAB_DTYPE(FLOAT, 4), ATTRS(twice), "f4").scale == 2);
    assert_int_equal(packing(SLAB_DTYPE(INT, 2), ATTRS(twice), "i8").multiply, 2);
    packing(SLAB_DTYPE(INT, 4), ATTRS(TYPED("scale_factor", INT, int16_t, 1)), "as stored");
}

static void nonsense_is_refused(void **state)
{
    (void)state;
    slab_error err;
    slab_unpack unpack;
    bool needed;
    slab_dtype i2 = SLAB_DTYPE(INT, 2);
    slab_attrs words = ATTRS(WORDS("scale_factor", TEXT, "half"));
    slab_attrs nine = ATTRS(WORDS("missing_value", JSON, "[1,2,3,4,5,6,7,8,9]"));
    packing(i2, ATTRS(WORDS("missing_value", JSON, "[1,2,3,4,5,6,7,8]")), "f4");
    assert_fails(slab_packing_of(i2, words, &unpack, &needed, &err), SLAB_ERR_FORMAT,
                 "scale_factor");
    assert_fails(slab_packing_of(i2, nine, &unpack, &needed, &err), SLAB_ERR_FORMAT, "more than 8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_float_type_follows_the_attributes),
        cmocka_unit_test(a_nan_fill_masks_nothing_but_pins_the_type),
        cmocka_unit_test(masks_are_rounded_sorted_and_distinct),
        cmocka_unit_test(unsigned_reinterprets_the_fill_too),
        cmocka_unit_test(an_integer_scale_never_truncates),
        cmocka_unit_test(nonsense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
