/* JPEG 2000 packing: a bare codestream of one component, decoded by OpenJPEG. */
#include "base/checked.h"
#include "codec/grib/packing.h"

#include <openjpeg.h>

#define SIZE_MARKER_END 42
/* OpenJPEG allocates kilobytes for each tile before it reads any. */
#define MAX_TILES 1024

static OPJ_SIZE_T read_some(void *out, OPJ_SIZE_T size, void *arg)
{
    size = SLAB_MIN(size, slab_cursor_left(arg));
    if (size) memcpy(out, slab_cursor_take(arg, size), size);
    return size ? size : (OPJ_SIZE_T)-1;
}

static OPJ_OFF_T skip_some(OPJ_OFF_T size, void *arg)
{
    return size >= 0 && slab_cursor_take(arg, (uint64_t)size) ? size : -1;
}

static bool has_size(const slab_grib_packed *p)
{
    if (p->size < SIZE_MARKER_END || slab_load_be(p->data, 4) != 0xFF4FFF51 ||
        slab_load_be(p->data + 40, 2) != 1)
        return false;
    int64_t points = 1, tiles = 1;
    for (const uint8_t *axis = p->data + 8; axis <= p->data + 12; axis += 4) {
        int64_t end = slab_grib_unsigned(axis, 4), length = end - slab_grib_unsigned(axis + 8, 4),
                tile = slab_grib_unsigned(axis + 16, 4);
        if (length < 1 || end > SLAB_GRIB_MAX_POINTS || !tile) return false;
        points *= length;
        tiles *= slab_ceil_div(end, tile);
    }
    return points == (int64_t)p->count && tiles <= MAX_TILES;
}

slab_status slab_grib_unpack_jpeg(const slab_grib_packed *p, float *out, slab_error *err)
{
    if (!has_size(p))
        return slab_fail(err, SLAB_ERR_FORMAT, "the JPEG 2000 data is not one image of %zu values",
                         p->count);
    slab_cursor in = slab_cursor_over(p->data, p->size);
    opj_dparameters_t settings;
    opj_set_default_decoder_parameters(&settings);
    opj_codec_t *codec = opj_create_decompress(OPJ_CODEC_J2K);
    opj_stream_t *stream = opj_stream_create(64 * SLAB_KIB, OPJ_TRUE);
    opj_image_t *image = NULL;
    slab_status rc = codec && stream ? SLAB_OK : slab_fail_memory(err);
    if (rc == SLAB_OK) {
        opj_stream_set_user_data(stream, &in, NULL);
        opj_stream_set_user_data_length(stream, p->size);
        opj_stream_set_read_function(stream, read_some);
        opj_stream_set_skip_function(stream, skip_some);
        if (opj_setup_decoder(codec, &settings) && opj_read_header(stream, codec, &image) &&
            opj_decode(codec, stream, image) && image->comps->data &&
            (size_t)image->comps->w * image->comps->h == p->count)
            slab_grib_scale(p, (const uint32_t *)image->comps->data, p->count,
                            (int)image->comps->prec, out);
        else
            rc = slab_fail(err, SLAB_ERR_FORMAT, "the JPEG 2000 data is corrupt or too short");
    }
    opj_image_destroy(image);
    if (stream) opj_stream_destroy(stream);
    if (codec) opj_destroy_codec(codec);
    return rc;
}
