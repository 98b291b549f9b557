/* Refusals, redirects, credentials, paging and uploads, against mocks of the services. */
#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "check.h"
#include "mock_server.h"

#include <stdio.h>

#define S3_AND(more)                                                                               \
    "{\"endpoint_url\": \"%s\", \"key\": \"ID\", \"secret\": \"SECRET\", \"token\": "              \
    "\"SECRET\"" more "}"
#define S3 S3_AND("")
#define ANY_SERVICE "{\"endpoint_url\": \"%s\", \"account_name\": \"acc\"}"
#define ERROR(code) "<Error><Code>" code "</Code><Message>SECRET</Message></Error>"

static slab_error err;

static bool asks(const mock_request *request, const char *text)
{
    return strcasestr(request->head, text);
}

static struct refusal {
    int status;
    const char *body;
    slab_status usual;
    slab_status lenient; /* with treat_403_as_missing */
    const char *mention;
} const refusals[] = {
    {404, ERROR("NoSuchKey"), SLAB_ERR_NOT_FOUND, SLAB_ERR_NOT_FOUND, "s3://b/k"},
    {404, ERROR("NoSuchBucket"), SLAB_ERR_STORE, SLAB_ERR_STORE, "bucket does not exist"},
    {403, ERROR("AccessDenied"), SLAB_ERR_DENIED, SLAB_ERR_NOT_FOUND, "treat_403_as_missing"},
    {403, "", SLAB_ERR_DENIED, SLAB_ERR_NOT_FOUND, "s3:ListBucket"},
    {403, ERROR("SignatureDoesNotMatch"), SLAB_ERR_DENIED, SLAB_ERR_DENIED,
     "SignatureDoesNotMatch"},
    {403, "<Error><Code>AccessDenied</Code>Request has expired</Error>", SLAB_ERR_DENIED,
     SLAB_ERR_DENIED, "403"},
    {400, ERROR("ExpiredToken"), SLAB_ERR_DENIED, SLAB_ERR_DENIED, "ExpiredToken"},
    {401, "", SLAB_ERR_DENIED, SLAB_ERR_DENIED, "401"},
    {418, "SECRET", SLAB_ERR_STORE, SLAB_ERR_STORE, "418"},
};

static void refuses(mock_request *request)
{
    mock_reply(request, refusals[request->number].status, "", refusals[request->number].body);
}

static void only_absence_is_not_found(void **state)
{
    (void)state;
    for (int lenient = 0; lenient < 2; lenient++) {
        mock_client *client = mock_client_new(
            refuses, lenient ? S3_AND(", \"treat_403_as_missing\": true") : S3, 30, NULL);
        assert_ok(slab_url_secrets_add(&client->queries, "s3://b", "a=SECRET", &err));
        for (const struct refusal *row = refusals; row < refusals + SLAB_COUNT(refusals); row++) {
            assert_fails(mock_read(client, "s3://b/k", 0, 1, &err),
                         lenient ? row->lenient : row->usual, lenient ? "" : row->mention);
            assert_null(strstr(err.message, "SECRET"));
        }
        mock_client_free(client);
    }
}

static char location[128];

static void redirects(mock_request *request)
{
    if (asks(request, "GET /moved")) mock_serve(request);
    if (!asks(request, "GET /moved")) mock_reply(request, 302, location, "");
}

static void credentials_stay_with_their_host(void **state)
{
    (void)state;
    mock_server other;
    mock_start(&other, mock_serve);
    mock_client *client =
        mock_client_new(redirects, S3_AND(", \"headers\": {\"X-Key\": \"SECRET\"}"), 30, NULL);
    assert_ok(slab_url_secrets_add(&client->queries, client->url, "q=SECRET#me:pw", &err));
    snprintf(location, sizeof location, "Location: /moved\r\n");
    assert_ok(mock_read(client, client->url, 7, 9, &err));
    assert_true(mock_saw(&client->server, "GET /moved?q=SECRET "));
    assert_true(mock_saw(&client->server, "X-Key: SECRET"));
    assert_true(mock_saw(&client->server, "Basic bWU6cHc="));

    snprintf(location, sizeof location, "Location: %s/there\r\n", other.url);
    for (int s3 = 0; s3 < 2; s3++) {
        assert_ok(mock_read(client, s3 ? "s3://b/k" : client->url, 7, 9, &err));
        assert_int_equal(other.requests, 1 + s3);
        assert_false(mock_saw(&other, "SECRET") || mock_saw(&other, "authorization"));
    }
    snprintf(location, sizeof location, "Location: file:///dev/zero\r\n");
    assert_fails(mock_read(client, client->url, 7, 9, &err), SLAB_ERR_STORE, "away from HTTP");
    snprintf(location, sizeof location, "Location: /again\r\n");
    assert_fails(mock_read(client, client->url, 7, 9, &err), SLAB_ERR_STORE, "more than 10 times");
    mock_client_free(client);
    mock_stop(&other);
}

static void lives_in_london(mock_request *request)
{
    if (asks(request, "/eu-west-2/s3/")) {
        mock_serve(request);
    } else if (asks(request, "GET /header/") || asks(request, "HEAD /silent ")) {
        mock_reply(request, 301, "x-amz-bucket-region: eu-west-2\r\n", "");
    } else if (asks(request, "GET /body/")) {
        mock_reply(
            request, 400, "",
            "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-2</Region></Error>");
    } else {
        mock_reply(request, 301, "", "");
    }
}

static void a_buckets_region_is_learnt_once(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(lives_in_london, S3, 30, NULL);
    const char *urls[] = {"s3://header/k", "s3://body/k", "s3://silent/k"};
    for (int i = 0; i < 6; i++) assert_ok(mock_read(client, urls[i % 3], 0, 9, &err));
    assert_int_equal(client->server.requests, 2 + 2 + 3 + 3);
    mock_client_free(client);
}

static atomic_int issued, oldest_valid;
static double lifetime;

static slab_status issue_token(void *arg, const char *service, char *json, size_t capacity,
                               slab_error *error)
{
    (void)arg;
    if (lifetime == 0) return slab_fail(error, SLAB_ERR_NOT_FOUND, "no token for %s", service);
    snprintf(json, capacity, "{\"token\": \"%d\", \"expires\": %f}", ++issued,
             slab_wall_clock() + lifetime);
    return SLAB_OK;
}

static void checks_token(mock_request *request)
{
    char wanted[32];
    snprintf(wanted, sizeof wanted, "Bearer %d\r", (int)issued);
    if (asks(request, wanted) && issued >= oldest_valid) {
        mock_serve(request);
    } else {
        mock_reply(request, 401, "", "");
    }
}

static void tokens_are_renewed_when_they_expire_or_fail(void **state)
{
    (void)state;
    mock_client *client =
        mock_client_new(checks_token, "{\"endpoint_url\": \"%s\"}", 30, issue_token);
    assert_fails(mock_read(client, "gs://b/k", 0, 9, &err), SLAB_ERR_DENIED, "no token for gs");
    lifetime = -1;
    assert_ok(mock_read(client, "gs://b/k", 0, 9, &err));
    lifetime = 3600;
    for (int i = 0; i < 3; i++) assert_ok(mock_read(client, "gs://b/k", 0, 9, &err));
    assert_int_equal(issued, 2);
    oldest_valid = 3;
    assert_ok(mock_read(client, "gs://b/k", 0, MOCK_DATA_SIZE, &err));
    assert_int_equal(issued, 3);
    oldest_valid = 100;
    assert_fails(mock_read(client, "gs://b/k", 0, 9, &err), SLAB_ERR_DENIED, "401");
    assert_int_equal(issued, 4);
    mock_client_free(client);
}

/* Three pages, of which the second is empty. */
static void lists(mock_request *request)
{
    static const char *const pages[3][3] = {
        {"<ListBucketResult><Prefix>d/</Prefix><Contents><Key>d/</Key></Contents><Contents><Key>d/"
         "a+%2B</Key></Contents>"
         "<IsTruncated>true</IsTruncated><NextContinuationToken>/1</"
         "NextContinuationToken><EncodingType>url</EncodingType></ListBucketResult>",
         "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>/2</"
         "NextContinuationToken></ListBucketResult>",
         "<ListBucketResult><CommonPrefixes><Prefix>d/f/</Prefix></CommonPrefixes></"
         "ListBucketResult>"},
        {"\xef\xbb\xbf<EnumerationResults><Blobs><Blob><Name "
         "Encoded=\"true\">d/a%20+</Name></Blob></Blobs><NextMarker>/1</NextMarker></"
         "EnumerationResults>",
         "<EnumerationResults><Blobs/><NextMarker>/2</NextMarker></EnumerationResults>",
         "<EnumerationResults><Blobs><Blob><Name>d/f</Name><Properties><ResourceType>directory</"
         "ResourceType></Properties></Blob></Blobs><NextMarker/></EnumerationResults>"},
        {"{\"items\": [{\"name\": \"d/a +\"}], \"nextPageToken\": \"/1\"}",
         "{\"nextPageToken\": \"/2\"}", "{\"prefixes\": [\"d/f/\"]}"}};
    int service = asks(request, "list-type=2") ? 0 : asks(request, "comp=list") ? 1 : 2;
    int page = asks(request, "=%2F1")                                ? 1
               : asks(request, "=%2F2") && !asks(request, "/circle") ? 2
                                                                     : 0;
    mock_reply(request, 200, "", asks(request, "/portal") ? "<html></html>" : pages[service][page]);
}

static void listings_follow_every_page(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(lists, ANY_SERVICE, 30, NULL);
    const char *urls[][3] = {{"s3://b/d", "s3://circle/d", "s3://portal/d"},
                             {"az://b/d", "az://circle/d", "az://portal/d"},
                             {"gs://b/d", "gs://circle/d", "gs://portal/d"}};
    for (size_t i = 0; i < SLAB_COUNT(urls); i++) {
        slab_listing names = {0};
        assert_ok(slab_store_list(&client->io, urls[i][0], false, &names, &err));
        assert_int_equal(names.count, 2);
        assert_string_equal(names.items[0].name, "a +");
        assert_true(!names.items[0].is_folder && names.items[1].is_folder);
        assert_fails(slab_store_list(&client->io, urls[i][1], false, &names, &err), SLAB_ERR_STORE,
                     "repeats");
        assert_fails(slab_store_list(&client->io, urls[i][2], false, &names, &err), SLAB_ERR_STORE,
                     "expected");
        slab_listing_release(&names);
    }
    mock_client_free(client);
}

/* Each page has a token of its own, and the same names as the last or none. */
static void marks_time(mock_request *request)
{
    char page[128];
    snprintf(page, sizeof page, "{\"items\": [%s], \"nextPageToken\": \"%d\"}",
             asks(request, "/same") ? "{\"name\": \"d/a\"}" : "", (int)request->number);
    mock_reply(request, 200, "", page);
}

static void a_listing_that_gets_no_further_ends(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(marks_time, ANY_SERVICE, 30, NULL);
    for (int same = 0; same < 2; same++) {
        slab_listing names = {0};
        const char *url = same ? "gs://same/d" : "gs://none/d";
        assert_fails(slab_store_list(&client->io, url, false, &names, &err), SLAB_ERR_STORE,
                     "no new name");
        slab_listing_release(&names);
    }
    mock_client_free(client);
}

static void loses_the_reply(mock_request *request)
{
    if (asks(request, "GET /")) {
        mock_reply(request, 200, "ETag: \"7\"\r\n", "mine");
    } else {
        mock_reply(request, request->number % 3 ? 412 : 500, "", "");
    }
}

static void a_repeated_conditional_write_knows_its_own_result(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(loses_the_reply, S3, 30, NULL);
    slab_version written;
    struct slab_piece piece = {"mine", 4};
    slab_put put = {&piece, 1, .if_absent = true, .written = &written};
    assert_ok(slab_store_put(&client->io, "s3://b/k", &put, &err));
    assert_string_equal(written.tag, "\"7\"");
    piece.data = "ours";
    assert_fails(slab_store_put(&client->io, "s3://b/k", &put, &err), SLAB_ERR_EXISTS, "s3://b/k");
    mock_client_free(client);
}

static void has_another_generation(mock_request *request)
{
    mock_reply(request, 412, "", "");
}

static void google_takes_its_conditions_in_the_query(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(has_another_generation, ANY_SERVICE, 30, NULL);
    assert_fails(slab_store_put(&client->io, "gs://b/a/k", &(slab_put){.if_absent = true}, &err),
                 SLAB_ERR_EXISTS, "/k");
    assert_true(mock_saw(&client->server, "&name=a%2Fk&ifGenerationMatch=0 "));
    slab_put put = {.if_match = &(slab_version){0, "17"}};
    assert_fails(slab_store_put(&client->io, "gs://b/k", &put, &err), SLAB_ERR_CHANGED, "/k");
    assert_true(mock_saw(&client->server, "&ifGenerationMatch=17 "));
    mock_client_free(client);
}

static void takes_parts(mock_request *request)
{
    if (asks(request, "?uploads=")) {
        mock_reply(request, 200, "",
                   "<InitiateMultipartUploadResult><UploadId>u</UploadId></"
                   "InitiateMultipartUploadResult>");
    } else {
        mock_reply(request, 200, "ETag: \"p\"\r\n",
                   asks(request, "POST /") ? "  \n" ERROR("InvalidPart") : "");
    }
}

static void an_upload_that_fails_inside_a_200_is_abandoned(void **state)
{
    (void)state;
    mock_client *client = mock_client_new(takes_parts, "{\"endpoint_url\": \"%s\"}", 30, NULL);
    struct slab_piece one = {mock_data(), MOCK_DATA_SIZE}, pieces[] = {one, one, one, one};
    assert_fails(
        slab_store_put(&client->io, "s3://b/k", &(slab_put){.pieces = pieces, .count = 4}, &err),
        SLAB_ERR_STORE, "InvalidPart");
    assert_int_equal(client->server.requests, 1 + 5 + 1 + 1);
    assert_true(mock_saw(&client->server, "DELETE /b/k?uploadId=u "));
    mock_client_free(client);
}

static void does_everything(mock_request *request)
{
    if (asks(request, "prefix=")) {
        lists(request);
    } else if (asks(request, "range:")) {
        mock_serve(request);
    } else {
        mock_reply(request, 200, "", "{}");
    }
}

static slab_status use_a_store(const char *options, const char *text, slab_error *error)
{
    slab_url_secrets queries = {0};
    mock_client client = {.io.queries = &queries};
    slab_listing names = {0};
    slab_buf buf = {0};
    char *url = NULL;
    const slab_io *io = &client.io;
    slab_status rc =
        slab_stores_new(&(slab_stores_options){.storage_options = options, .retry_timeout = 30},
                        &client.io.stores, error);
    if (rc == SLAB_OK) rc = slab_url_resolve(text, NULL, &queries, &url, error);
    if (rc == SLAB_OK) rc = slab_store_glob(io, url, &names, error);
    if (rc == SLAB_OK) rc = slab_store_get(io, names.items[0].name, 99, &buf, NULL, error);
    if (rc == SLAB_OK && !slab_url_is_path(url))
        rc = mock_read(&client, names.items[0].name, 3, 9, error);
    if (rc == SLAB_OK) rc = slab_store_put(io, names.items[0].name, &(slab_put){0}, error);
    slab_free(url);
    slab_buf_release(&buf);
    slab_listing_release(&names);
    slab_stores_free(client.io.stores);
    slab_url_secrets_release(&queries);
    return rc;
}

static void any_allocation_may_fail(void **state)
{
    mock_server server;
    mock_start(&server, does_everything);
    char options[256], local[256];
    snprintf(options, sizeof options,
             "{\"endpoint_url\": \"%s\", \"s3\": {\"key\": \"I\", \"secret\": \"S\"}, "
             "\"account_name\": \"acc\", \"account_key\": \"a2V5\"}",
             server.url);
    snprintf(local, sizeof local, "%s/**/a*", (const char *)*state);
    write_file(*state, "d/a", "x", 1);
    const char *patterns[] = {local, "s3://b/d/a*", "az://b/d/a*?q=1", "gs://b/d/a*"};
    for (size_t i = 0; i < SLAB_COUNT(patterns); i++) {
        for (int64_t count = 0;; count++) {
            slab_mem_fail_after(count);
            slab_status rc = use_a_store(options, patterns[i], &err);
            bool spared = slab_mem_fail_after(-1);
            assert_fails(rc, spared ? SLAB_OK : SLAB_ERR_MEMORY, "out of memory");
            if (spared) break;
        }
    }
    mock_stop(&server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_absence_is_not_found),
        cmocka_unit_test(credentials_stay_with_their_host),
        cmocka_unit_test(a_buckets_region_is_learnt_once),
        cmocka_unit_test(tokens_are_renewed_when_they_expire_or_fail),
        cmocka_unit_test(listings_follow_every_page),
        cmocka_unit_test(a_listing_that_gets_no_further_ends),
        cmocka_unit_test(a_repeated_conditional_write_knows_its_own_result),
        cmocka_unit_test(google_takes_its_conditions_in_the_query),
        cmocka_unit_test(an_upload_that_fails_inside_a_200_is_abandoned),
        cmocka_unit_test_setup_teardown(any_allocation_may_fail, temp_dir_setup,
                                        temp_dir_teardown)};
    mock_clear_environment();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
