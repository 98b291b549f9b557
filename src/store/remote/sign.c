#include "store/remote/sign.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "store/url.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>

#define DIGEST_SIZE 32

typedef struct hex_digest {
    char text[2 * DIGEST_SIZE + 1];
} hex_digest;

static hex_digest hex_of(const uint8_t *digest)
{
    hex_digest hex = {""};
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        hex.text[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    return hex;
}

static bool sha256(slab_http_body body, hex_digest *hex)
{
    uint8_t digest[DIGEST_SIZE];
    slab_fork_hold();
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    bool ok = state && EVP_DigestInit_ex(state, EVP_sha256(), NULL);
    while (ok && body.size) {
        struct slab_piece piece = slab_http_body_take(&body, SIZE_MAX);
        ok = EVP_DigestUpdate(state, piece.data, piece.size);
    }
    ok = ok && EVP_DigestFinal_ex(state, digest, NULL);
    EVP_MD_CTX_free(state);
    slab_fork_allow();
    if (ok) *hex = hex_of(digest);
    return ok;
}

/* `digest` may be `key`. */
static bool hmac(const void *key, size_t size, const char *text, uint8_t *digest)
{
    uint8_t result[DIGEST_SIZE];
    slab_fork_hold();
    bool ok = HMAC(EVP_sha256(), key, (int)size, (const uint8_t *)text, strlen(text), result, NULL);
    slab_fork_allow();
    if (ok) memcpy(digest, result, DIGEST_SIZE);
    return ok;
}

static void add_respelt(slab_buf *url, const char *text, size_t size, bool lower)
{
    slab_buf plain = {0};
    slab_url_unescape(&plain, text, size);
    for (size_t i = 0; lower && i < plain.size; i++) {
        if (plain.data[i] >= 'A' && plain.data[i] <= 'Z') plain.data[i] += 'a' - 'A';
    }
    url->failed |= plain.failed;
    if (plain.size) slab_url_escape(url, plain.data, "");
    slab_buf_release(&plain);
}

/* A server checks the signature of a query in one spelling, which a user's need not have. Sending
 * that spelling also keeps a "+" from being read as a space. */
static slab_status respell_query(slab_buf *url, bool lower_names, slab_error *err)
{
    SLAB_TRY(slab_buf_status(url, err));
    const char *mark = strchr(url->data, '?');
    if (!mark) return SLAB_OK;
    char *query = slab_strdup(mark + 1);
    if (!query) return slab_fail_memory(err);
    size_t start = (size_t)(mark - url->data);
    slab_buf_truncate(url, start);
    for (const char *at = query; *(at += strspn(at, "&")); at += strcspn(at, "&")) {
        size_t name = strcspn(at, "=&");
        const char *value = at + name + (at[name] == '=');
        slab_buf_text(url, url->size == start ? "?" : "&");
        add_respelt(url, at, name, lower_names);
        slab_buf_text(url, "=");
        add_respelt(url, value, strcspn(value, "&"), false);
    }
    slab_free(query);
    return slab_buf_status(url, err);
}

static int by_parameter_name(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    size_t a_size = strcspn(a, "=&"), b_size = strcspn(b, "=&");
    int order = memcmp(a, b, SLAB_MIN(a_size, b_size));
    return order ? order : (a_size > b_size) - (a_size < b_size);
}

/* Appends the parameters of `url` by name, as "a=1&b=2" or, for Azure, decoded as "\na:1\nb:2". */
static void add_sorted_query(slab_buf *text, const char *url, bool azure)
{
    size_t count = 0;
    const char **starts = slab_calloc(strlen(url), sizeof *starts);
    text->failed |= !starts;
    if (!starts) return;
    for (const char *at = strchr(url, '?'); at; at = strchr(at, '&')) starts[count++] = ++at;
    qsort((void *)starts, count, sizeof *starts, by_parameter_name);
    for (size_t i = 0; i < count; i++) {
        size_t name = strcspn(starts[i], "=&");
        const char *value = starts[i] + name + (starts[i][name] == '=');
        slab_buf_text(text, azure ? "\n" : i ? "&" : "");
        slab_buf_add(text, starts[i], name);
        slab_buf_text(text, azure ? ":" : "=");
        if (azure) slab_url_unescape(text, value, strcspn(value, "&"));
        if (!azure) slab_buf_add(text, value, strcspn(value, "&"));
    }
    slab_free((void *)starts);
}

static void add_header_line(slab_buf *text, const struct curl_slist *header)
{
    size_t name = strcspn(header->data, " ");
    slab_buf_printf(text, "%.*s%s\n", (int)name, header->data, header->data + name + 1);
}

static bool hash_request(const slab_http_request *request, const char *payload, slab_buf *names,
                         hex_digest *hash)
{
    slab_buf text = {0};
    const char *path = slab_url_path(request->url.data);
    slab_buf_printf(&text, "%s\n%.*s\n", request->method, (int)strcspn(path, "?"), path);
    add_sorted_query(&text, request->url.data, false);
    slab_buf_text(&text, "\n");
    for (const struct curl_slist *header = request->headers; header; header = header->next) {
        add_header_line(&text, header);
        slab_buf_printf(names, "%s%.*s", names->size ? ";" : "", (int)strcspn(header->data, ":"),
                        header->data);
    }
    if (!names->failed) slab_buf_printf(&text, "\n%s\n%s", names->data, payload);
    struct slab_piece whole = {text.data, text.size};
    bool ok =
        !names->failed && !text.failed && sha256((slab_http_body){&whole, 0, whole.size}, hash);
    slab_buf_release(&text);
    return ok;
}

slab_status slab_sign_s3(slab_http_request *request, const slab_http_body *body, const char *key,
                         const char *secret, const char *region, time_t now, slab_error *err)
{
    SLAB_TRY(respell_query(&request->url, false, err));
    char stamp[24], day[16];
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    strftime(day, sizeof day, "%Y%m%d", &parts);
    hex_digest payload = {"UNSIGNED-PAYLOAD"}, canonical_hash;
    bool ok = !body || sha256(*body, &payload);
    const char *host = strstr(request->url.data, "://") + 3;
    slab_http_add_header(request, "host", "%.*s", (int)strcspn(host, "/"), host);
    slab_http_add_header(request, "x-amz-content-sha256", "%s", payload.text);
    slab_http_add_header(request, "x-amz-date", "%s", stamp);

    slab_buf names = {0};
    ok = ok && hash_request(request, payload.text, &names, &canonical_hash);
    char *seed = slab_sprintf("AWS4%s", secret);
    char *text = ok ? slab_sprintf("AWS4-HMAC-SHA256\n%s\n%s/%s/s3/aws4_request\n%s", stamp, day,
                                   region, canonical_hash.text)
                    : NULL;
    uint8_t digest[DIGEST_SIZE];
    ok = seed && text && hmac(seed, strlen(seed), day, digest);
    const char *steps[] = {region, "s3", "aws4_request", text};
    for (size_t i = 0; ok && i < SLAB_COUNT(steps); i++)
        ok = hmac(digest, sizeof digest, steps[i], digest);
    if (ok)
        slab_http_add_header(
            request, "authorization",
            "AWS4-HMAC-SHA256 Credential=%s/%s/%s/s3/aws4_request, SignedHeaders=%s, "
            "Signature=%s",
            key, day, region, names.data, hex_of(digest).text);
    slab_free(text);
    slab_free(seed);
    slab_buf_release(&names);
    return ok ? slab_buf_status(&request->url, err) : slab_fail_memory(err);
}

void slab_azure_text_to_sign(const slab_http_request *request, const char *account, slab_buf *text)
{
    static const char *const fixed[] = {"content-encoding: ",
                                        "content-language: ",
                                        "content-length: ",
                                        "content-md5: ",
                                        "content-type: ",
                                        "date: ",
                                        "if-modified-since: ",
                                        "if-match: ",
                                        "if-none-match: ",
                                        "if-unmodified-since: ",
                                        "range: "};
    slab_buf_printf(text, "%s\n", request->method);
    for (size_t i = 0; i < SLAB_COUNT(fixed); i++) {
        const struct curl_slist *header = request->headers;
        while (header && !slab_starts_with(header->data, fixed[i])) header = header->next;
        if (header && strcmp(header->data, "content-length: 0") != 0)
            slab_buf_text(text, header->data + strlen(fixed[i]));
        slab_buf_text(text, "\n");
    }
    for (const struct curl_slist *header = request->headers; header; header = header->next) {
        if (slab_starts_with(header->data, "x-ms-")) add_header_line(text, header);
    }
    const char *path = slab_url_path(request->url.data);
    slab_buf_printf(text, "/%s%.*s", account, (int)strcspn(path, "?"), path);
    add_sorted_query(text, request->url.data, true);
}

slab_status slab_sign_azure(slab_http_request *request, const char *account, const char *key,
                            time_t now, slab_error *err)
{
    /* strftime would name days and months in the user's language. */
    struct tm parts;
    gmtime_r(&now, &parts);
    slab_http_add_header(request, "x-ms-date", "%.3s, %02d %.3s %d %02d:%02d:%02d GMT",
                         &"SunMonTueWedThuFriSat"[3 * parts.tm_wday], parts.tm_mday,
                         &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * parts.tm_mon],
                         1900 + parts.tm_year, parts.tm_hour, parts.tm_min, parts.tm_sec);
    SLAB_TRY(respell_query(&request->url, true, err));

    slab_buf secret = {0}, text = {0}, signature = {0};
    uint8_t digest[DIGEST_SIZE];
    slab_status rc = SLAB_OK;
    slab_azure_text_to_sign(request, account, &text);
    if (!slab_buf_unbase64(&secret, key, strlen(key)) && !secret.failed) {
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "the Azure account key is not base64");
    } else if (secret.failed || text.failed || !hmac(secret.data, secret.size, text.data, digest)) {
        rc = slab_fail_memory(err);
    } else {
        slab_buf_base64(&signature, digest, sizeof digest);
        rc = slab_buf_status(&signature, err);
    }
    if (rc == SLAB_OK)
        slab_http_add_header(request, "authorization", "SharedKey %s:%s", account, signature.data);
    slab_buf_release(&signature);
    slab_buf_release(&text);
    slab_buf_release(&secret);
    return rc == SLAB_OK ? slab_buf_status(&request->url, err) : rc;
}
