/* Where requests go and what vouches for them. Nothing here is sent. */
#include "check.h"
#include "mock_server.h"
#include "store/remote/credentials.h"
#include "store/remote/request.h"
#include "store/remote/service.h"
#include "store/remote/sign.h"

#include <stdlib.h>

static slab_error err;

static void assert_header(const slab_http_request *request, const char *text, bool wanted)
{
    const struct curl_slist *header = request->headers;
    while (header && !strstr(header->data, text)) header = header->next;
    if ((header != NULL) != wanted)
        fail_msg("%s: \"%s\"", wanted ? "no header has" : "a header has", text);
}

static void assert_signature(slab_http_request *request, const char *path, const char *text,
                             const char *wanted)
{
    slab_buf_printf(&request->url, "https://examplebucket.s3.amazonaws.com%s", path);
    slab_http_body body = {&(struct slab_piece){text, strlen(text)}, 0, strlen(text)};
    assert_ok(slab_sign_s3(request, &body, "AKIAIOSFODNN7EXAMPLE",
                           "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "us-east-1", 1369353600,
                           &err));
    assert_header(request, "Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request",
                  true);
    assert_header(request, wanted, true);
    slab_http_request_release(request);
}

/* From "Signature Calculations for the Authorization Header" in the S3 API reference. */
static void amazons_examples(void **state)
{
    (void)state;
    slab_http_request request = {.method = "GET"};
    slab_http_add_header(&request, "range", "bytes=0-9");
    assert_signature(&request, "/test.txt", "",
                     "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    request.method = "PUT";
    slab_http_add_header(&request, "x-amz-storage-class", "REDUCED_REDUNDANCY");
    slab_http_add_header(&request, "date", "Fri, 24 May 2013 00:00:00 GMT");
    assert_signature(&request, "/test%24file.text", "Welcome to Amazon S3.",
                     "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
    request.method = "GET";
    assert_signature(&request, "/?lifecycle", "",
                     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    request.method = "GET";
    assert_signature(&request, "/?prefix=J&max-keys=2", "",
                     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

/* From "Authorize with Shared Key", which gives the text but no key. Azurite checks signatures. */
static void microsofts_example(void **state)
{
    (void)state;
    slab_http_request request = {.method = "GET"};
    slab_buf text = {0};
    slab_buf_text(&request.url, "https://myaccount.blob.core.windows.net/"
                                "mycontainer?restype=container&comp=metadata&timeout=20");
    slab_http_add_header(&request, "x-ms-version", "2015-02-21");
    slab_http_add_header(&request, "content-length", "0");
    assert_ok(slab_sign_azure(&request, "myaccount", "a2V5", 1435361952, &err));
    slab_azure_text_to_sign(&request, "myaccount", &text);
    assert_string_equal(text.data,
                        "GET\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:Fri, 26 Jun 2015 23:39:12 GMT\n"
                        "x-ms-version:2015-02-21\n/myaccount/"
                        "mycontainer\ncomp:metadata\nrestype:container\ntimeout:20");
    slab_buf_release(&text);
    slab_http_request_release(&request);
}

/* Addresses a read. A NULL `header` means that there must be no authorization, and a NULL `wanted`
 * that it fails with `header` in the message. */
static void assert_address(const char *options, const char *url, const char *wanted,
                           const char *header)
{
    char json[256];
    snprintf(json, sizeof json, "%s", options ? options : "");
    for (char *quote = json; (quote = strchr(quote, '\''));) *quote = '"';
    slab_url_secrets named = {0};
    assert_ok(slab_url_secrets_allow(&named, url, &err));
    slab_io io = {.queries = &named};
    slab_object object;
    slab_remote_call call = {.io = &io,
                             .method = "GET",
                             .url = url,
                             .download.object = &object,
                             .transfer.request.method = "GET"};
    slab_status rc =
        slab_stores_new(&(slab_stores_options){.storage_options = json}, &io.stores, &err);
    if (rc == SLAB_OK) rc = slab_service_of(&io, url, &call.service, &err);
    if (rc == SLAB_OK)
        rc = slab_credentials_get(io.stores->remote, call.service, NULL, &call.credentials, &err);
    if (rc == SLAB_OK) rc = call.service->address(&call, &err);
    if (wanted) {
        assert_ok(rc);
        assert_string_equal(call.transfer.request.url.data, wanted);
        assert_header(&call.transfer.request, header ? header : "authorization", header != NULL);
    } else {
        assert_int_not_equal(rc, SLAB_OK);
        assert_fails(rc, rc, header);
        assert_null(strstr(err.message, "SECRET"));
    }
    slab_remote_call_release(&call);
    slab_stores_free(io.stores);
    slab_url_secrets_release(&named);
}

#define BLOB "https://acc.blob.core.windows.net/c/k"

static void options_choose_the_address(void **state)
{
    (void)state;
    const char *cases[][4] = {
        {NULL, "s3://b/a b+", "https://b.s3.us-east-1.amazonaws.com/a%20b%2B", NULL},
        {"{'client_kwargs': {'region_name': 'cn-north-1'}}", "s3://a.b/k",
         "https://s3.cn-north-1.amazonaws.com.cn/a.b/k", NULL},
        {"{'key': 'ID\\n', 'secret': 'S', 'token': 'T', 'endpoint_url': 'h:9/', 'use_ssl': false}",
         "s3://b/k", "http://h:9/b/k", "x-amz-security-token: T"},
        {"{'endpoint_url': 'https://h', 'config_kwargs': {'s3': {'addressing_style': 'virtual'}}}",
         "s3://b/k", "https://b.h/k", NULL},
        {"{'s3': {'anon': true}, 'anon': false, 'key': 'I', 'secret': 'S', 'default_block_size': "
         "5}",
         "s3://b/k", "https://b.s3.us-east-1.amazonaws.com/k", NULL},
        {"{'key': 'I', 'secret': 'S', 'token': 'T', 'endpoint_url': 'h'}", "gs://b/a/k",
         "https://storage.googleapis.com/download/storage/v1/b/b/o/a%2Fk?alt=media", NULL},
        {"{'token': 'T', 'endpoint_url': 'http://h'}", "gs://b/k",
         "http://h/download/storage/v1/b/b/o/k?alt=media", "authorization: Bearer T"},
        {"{'account_name': 'acc', 'account_key': 'a2V5'}", "az://c/k", BLOB, "SharedKey acc:"},
        {"{'credential': 'a2V5'}", "abfss://c@acc.dfs.core.windows.net/k", BLOB, "SharedKey acc:"},
        {"{'bearer_token': 'T'}", "https://acc.dfs.core.windows.net/c/k", BLOB, "Bearer T"},
        {"{'sas_token': '?sv=1&sig=a%2B'}", BLOB, BLOB "?sv=1&sig=a%2B", NULL},
        {"{'connection_string': 'AccountName=acc; SharedAccessSignature=sig=1;EndpointSuffix=x'}",
         "az://c/k", "https://acc.blob.x/c/k?sig=1", NULL},
        {"{'connection_string': 'UseDevelopmentStorage=true'}", "az://c/k",
         "http://127.0.0.1:10000/devstoreaccount1/c/k", "SharedKey"},
        {"{'account_name': 'other', 'sas_token': 'sig=1'}", BLOB, BLOB, NULL},
        {"{'bearer_token': 'T'}", "https://acc.blob.core.windows.net.example/c/k",
         "https://acc.blob.core.windows.net.example/c/k", NULL},
        {"{'query': {'http://h/a': '?t=1 2'}}", "http://h/a/b?=+", "http://h/a/b%3F=%2B?t=1%202",
         NULL},
        {"{'query': {'http://h/a': 't=1'}}", "http://h/ab", "http://h/ab", NULL},
        {"{'query': 't=1', 'client_kwargs': {'headers': {'X-Key': 'K'}}}", "http://h",
         "http://h/?t=1", "X-Key: K"},
        {NULL, "az://c/k", NULL, "account_name"},
        {"{'account_name': 'acc', 'account_key': 'SECRET!'}", "az://c/k", NULL, "base64"},
        {"{'secert': 'SECRET'}", "s3://b/k", NULL, "\"secert\""},
        {"{'s3': {'sas_token': 'SECRET'}}", "s3://b/k", NULL, "\"sas_token\""},
        {"{'anon': 'SECRET'}", "s3://b/k", NULL, "true or false"},
        {"{'secret': 'SECRET'}", "s3://b/k", NULL, "both"},
        {"{'token': 'SECRET\\r\\nX: 1'}", "gs://b/k", NULL, "line break"},
        {"{'token': 'google_default'}", "gs://b/k", NULL, "GoogleAuth"},
        {"{'client_secret': 'SECRET'}", "az://c/k", NULL, "adapter"},
        {"{\"secret\": SECRET}", "s3://b/k", NULL, "JSON object"},
    };
    for (size_t i = 0; i < SLAB_COUNT(cases); i++)
        assert_address(cases[i][0], cases[i][1], cases[i][2], cases[i][3]);
}

static void variables_and_profiles_fill_the_gaps(void **state)
{
    static const char keys[] =
        "\xef\xbb\xbf[default]\r\naws_access_key_id=USUAL\r\naws_secret_access_key = S\r\n"
        "[work2]\naws_access_key_id = NO\n[work]\n# aws_access_key_id = OLD\n  AWS_ACCESS_KEY_ID = "
        "WORK \n  aws_secret_access_key = S";
    static const char config[] = "[profile work]\nsqs =\n  endpoint_url = http://no\nregion = "
                                 "eu-west-2\ns3 =\n  addressing_style = path\n"
                                 "[profile sso]\nsso_session = x\n";
    const char *usual = "https://b.s3.us-east-1.amazonaws.com/k",
               *london = "https://s3.eu-west-2.amazonaws.com/b/k";
    write_file(*state, ".aws/credentials", keys, strlen(keys));
    write_file(*state, ".aws/config", config, strlen(config));
    setenv("HOME", *state, 1);
    assert_address(NULL, "s3://b/k", usual, "=USUAL/");
    assert_address("{'profile': 'nobody'}", "s3://b/k", NULL, "no AWS profile");
    assert_address("{'profile': 'sso'}", "s3://b/k", NULL, "Botocore");
    setenv("AWS_ACCESS_KEY_ID", "VARIABLE", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "S", 1);
    assert_address(NULL, "s3://b/k", usual, "=VARIABLE/");
    assert_address("{'profile': 'work'}", "s3://b/k", london, "=WORK/");
    assert_address("{'anon': true}", "s3://b/k", usual, NULL);
    setenv("AWS_ENDPOINT_URL", "http://h", 1);
    setenv("AWS_DEFAULT_REGION", "auto", 1);
    assert_address(NULL, "s3://b/k", "http://h/b/k", "/auto/s3/");
    setenv("AZURE_STORAGE_ACCOUNT_NAME", "acc", 1);
    setenv("AZURE_STORAGE_ACCOUNT_KEY", "a2V5", 1);
    assert_address(NULL, "az://c/k", BLOB, "SharedKey acc:");
    assert_address("{'account_name': 'b'}", "az://c/k", "https://b.blob.core.windows.net/c/k",
                   NULL);
    setenv("STORAGE_EMULATOR_HOST", "h:1", 1);
    assert_address(NULL, "gs://b/k", "http://h:1/download/storage/v1/b/b/o/k?alt=media", NULL);
    mock_clear_environment();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amazons_examples), cmocka_unit_test(microsofts_example),
        cmocka_unit_test(options_choose_the_address),
        cmocka_unit_test_setup_teardown(variables_and_profiles_fill_the_gaps, temp_dir_setup,
                                        temp_dir_teardown)};
    mock_clear_environment();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
