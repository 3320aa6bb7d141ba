/* None of these makes a request. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "sinks/s3/address.h"
#include "sinks/s3/series.h"
#include "sinks/s3/signature.h"
#include "sinks/s3/xml.h"
#include "tests/unit/fixtures.h"

static const char *kept(char *text)
{
    return fixture_keep(text, free);
}

static const char *write_file(const char *text)
{
    const char *path = kept(string_printf("%s/file", fixture_directory()));
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(file_write_all(fd, text, strlen(text)));
    close(fd);
    return path;
}

/* Leaves nothing of the developer's own settings. */
static void use_files(const char *config, const char *credentials)
{
    static const char *const names[] = {
        "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE",
        "AWS_REGION",        "AWS_DEFAULT_REGION",    "AWS_ENDPOINT_URL",  "AWS_ENDPOINT_URL_S3",
        "AWS_CA_BUNDLE"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unsetenv(names[i]);
    setenv("AWS_CONFIG_FILE", write_file(config), 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", write_file(credentials), 1);
}

static const char *members(const char *url, const char *more)
{
    return kept(string_printf("'sink': {'url': 's3://%s'%s%s}", url, *more ? ", " : "", more));
}

/* Returns the URL of that key, or the error. */
static const char *url_of(const char *bucket, const char *more, const char *key)
{
    const struct job *job = fixture_job(members(kept(string_printf("%s/a", bucket)), more));
    struct s3_address address;
    struct error err;
    char *url = s3_address_resolve(&address, &job->sink, &err)
                    ? s3_address_url(&address, &address.region, key, *key ? NULL : "uploads=")
                    : string_copy(err.message);
    s3_address_free(&address);
    return kept(url);
}

/* Returns the id, the secret and the token; or the error. */
static const char *key_of(const char *more)
{
    struct cancel *cancel = cancel_new(NULL);
    struct credentials credentials;
    struct access_key key;
    struct error err;
    credentials_init(&credentials, &fixture_job(members("b/a", more))->sink, cancel);
    char *text = credentials_get(&credentials, &key, &err)
                     ? string_printf("%s %s %s", key.id, key.secret, key.token ? key.token : "-")
                     : string_copy(err.message);
    access_key_free(&key);
    credentials_free(&credentials);
    cancel_free(cancel);
    return kept(text);
}

TEST(an_s3_url_names_a_bucket_and_its_objects)
{
    static const char *const refused[][2] = {
        {"b", "does not end in a name"},  {"b/lake/", "does not end in a name"},
        {"/a", "bucket's name"},          {"key:secret@b/a", "without a user"},
        {"b/a//c", "empty or only dots"}, {"b/../c", "empty or only dots"},
        {"b/a\\nb", "control character"}, {"b/a{run}", "{run}"}};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        const char *message = fixture_refusal(members(refused[i][0], ""));
        assert_contains(message, refused[i][1]);
        assert_null(strstr(message, "secret"));
    }
    const struct job *job = fixture_job(members("b/{table}/{date}/a.jsonl.zst", ""));
    assert_int_equal(job->sink.compression, COMPRESS_ZSTD);
    assert_int_equal(job->sink.rotate.seconds, 60);
    assert_contains(fixture_refusal("'sink': {'s3': {'region': 'x'}}"), "only for an s3:// sink");
}

TEST(a_bucket_is_at_aws_unless_an_endpoint_is_given)
{
    use_files("", "");
    assert_string_equal(url_of("b", "", "a b/d=1/\xC3\xA9+%~"),
                        "https://b.s3.us-east-1.amazonaws.com/a%20b/d%3D1/%C3%A9%2B%25~");
    assert_string_equal(url_of("b", "", ""), "https://b.s3.us-east-1.amazonaws.com/?uploads=");
    assert_string_equal(url_of("b.c", "'s3': {'region': 'cn-north-1'}", ""),
                        "https://s3.cn-north-1.amazonaws.com.cn/b.c?uploads=");
    assert_string_equal(url_of("b", "'s3': {'endpoint': 'http://h:9/'}", "k"), "http://h:9/b/k");
    assert_string_equal(
        url_of("b", "'s3': {'endpoint': 'https://h', 'addressing': 'virtual'}", "k"),
        "https://b.h/k");
    assert_contains(url_of("b", "'s3': {'endpoint': 'h:9'}", "k"), "must be a URL");
    assert_contains(url_of("b", "'s3': {'endpoint': 'http://u:p@h'}", "k"), "without a user");
    assert_contains(url_of("b", "'s3': {'region': 'x.example/'}", "k"), "is not a region");
}

TEST(the_job_goes_before_the_environment_and_that_before_the_profile)
{
    use_files("[default]\r\nregion = eu-west-1\r\n[profile other]\nservices = own\ns3 =\n"
              "  addressing_style = virtual\n# region = no\n[services own]\nsqs =\n"
              "  endpoint_url = http://no\ns3 =\n  endpoint_url = http://profile\n",
              "");
    assert_string_equal(url_of("b", "", "k"), "https://b.s3.eu-west-1.amazonaws.com/k");
    assert_string_equal(url_of("b", "'s3': {'profile': 'other'}", "k"), "http://b.profile/k");
    assert_contains(url_of("b", "'s3': {'profile': 'own'}", "k"), "no profile own");
    setenv("AWS_REGION", "eu-west-2", 1);
    assert_string_equal(url_of("b", "", "k"), "https://b.s3.eu-west-2.amazonaws.com/k");
    setenv("AWS_ENDPOINT_URL", "http://all", 1);
    assert_string_equal(url_of("b", "", "k"), "http://all/b/k");
    setenv("AWS_ENDPOINT_URL_S3", "http://s3", 1);
    assert_string_equal(url_of("b", "", "k"), "http://s3/b/k");
    assert_string_equal(url_of("b", "'s3': {'endpoint': 'http://job'}", "k"), "http://job/b/k");
    use_files("", "");
}

static const char *key_printed_as(const char *output)
{
    return key_of(kept(string_printf("'passwordCommand': ['cat', '%s']", write_file(output))));
}

TEST(an_access_key_comes_from_the_first_place_that_has_one)
{
    use_files("", "");
    assert_contains(key_of(""), "S3 needs credentials");
    use_files("[default]\naws_access_key_id = no\n[profile role]\nrole_arn = arn\n"
              "[profile failing]\ncredential_process = echo hidden; false\n",
              "[default]\nAWS_ACCESS_KEY_ID=a\naws_secret_access_key = b=c\n"
              "[ session ]\naws_access_key_id=d\naws_secret_access_key=e\naws_session_token=f\n"
              "[role]\naws_access_key_id=no\naws_secret_access_key=no\n");
    assert_string_equal(key_of(""), "a b=c -");
    assert_contains(key_of("'s3': {'profile': 'role'}"), "has role_arn");
    assert_contains(key_of("'s3': {'profile': 'failing'}"), "credential_process has exited with 1");
    assert_null(strstr(key_of("'s3': {'profile': 'failing'}"), "hidden"));
    setenv("AWS_ACCESS_KEY_ID", "g", 1);
    assert_contains(key_of(""), "the environment must give both");
    setenv("AWS_SECRET_ACCESS_KEY", "h", 1);
    assert_string_equal(key_of(""), "g h -");
    assert_string_equal(key_of("'s3': {'profile': 'session'}"), "d e f");

#define KEY "{\n\"AccessKeyId\": \"i\", \"SecretAccessKey\": \"j\""
    assert_string_equal(key_printed_as(KEY ", \"Expiration\": \"2099-01-01T00:00:00.5+01:00\"}"),
                        "i j -");
    assert_contains(key_printed_as(KEY ", \"Expiration\": \"soon\"}"), "must print a JSON object");
    assert_contains(key_printed_as(KEY ", \"SessionToken\": \"k\\nHost: x\"}"), "a line end");
    use_files("", "");
}

TEST(an_expired_key_is_fetched_again_and_a_good_one_is_not)
{
    use_files("", "");
    const char *path = write_file(KEY ", \"Expiration\": \"2001-01-01T00:00:00Z\"}");
    const char *more = kept(string_printf("'passwordCommand': ['cat', '%s']", path));
    struct cancel *cancel = cancel_new(NULL);
    struct credentials credentials;
    struct access_key key;
    struct error err;
    credentials_init(&credentials, &fixture_job(members("b/a", more))->sink, cancel);
    assert_true(credentials_get(&credentials, &key, &err));
    assert_true(key.expiry_ms == INT64_C(978307200000));
    access_key_free(&key);
    assert_int_equal(rename(write_file(KEY ", \"SessionToken\": \"new\"}"), path), 0);
    assert_true(credentials_get(&credentials, &key, &err));
    access_key_free(&key);
    unlink(path);
    assert_true(credentials_get(&credentials, &key, &err));
    assert_string_equal(key.token, "new");
    credentials_note_refused(&credentials, &key);
    access_key_free(&key);
    assert_false(credentials_get(&credentials, &key, &err));
    credentials_free(&credentials);
    cancel_free(cancel);
}

/* The inputs and the result are those of an example in S3's API reference. */
TEST(a_request_is_signed_as_aws_does_it)
{
    struct strings headers = {0};
    struct signed_request request = {
        "GET", "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J",
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "us-east-1",
        INT64_C(1369353600000)};
    struct access_key key = {.id = "id", .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    signature_add(&request, &key, &headers);
    assert_contains(headers.items[headers.count - 1],
                    "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
    strings_free(&headers);
}

static const char *xml_as_json(const char *text)
{
    return kept(json_finish(xml_parse(&(struct buffer){(char *)text, strlen(text), 0})));
}

TEST(xml_is_read_only_if_it_is_whole)
{
    assert_string_equal(
        xml_as_json(" \n<?xml version='1.0'?><a> <b>&lt;1</b><b/><c><d>2</d></c></a>"),
        "{\"b\":\"<1\",\"b\":\"\",\"c\":{\"d\":\"2\"}}");
    assert_null(xml_as_json(""));
    assert_null(xml_as_json("<a><b>1</b>"));
    assert_null(xml_as_json("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"));
    assert_null(xml_as_json("<a><a><a><a><a><a><a><a><a><a><a><a><a><a><a><a><a/>"));
}

TEST(a_key_leads_back_to_its_series)
{
    static const char *const names[] = {"t/part.csv.gz", "a_1/b_000002", "2024-01-02/{date}/p.csv",
                                        "t/{date}-{date}.csv"};
    struct map all = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        map_put(&all, names[i], series_new(names[i]));
    static const char *const paths[] = {"t/part_1234567.csv.gz", "a_1/b_000002_1234567",
                                        "2024-01-02/2024-01-02/p_1234567.csv",
                                        "t/2025-01-01-2025-01-01_1234567.csv"};
    static const char *const foreign[] = {"t/part_1.csv.gz", "t/part_000000.csv.gz",
                                          "t/part_000001.csv", "t/part.csv.gz",
                                          "2024-01-03/2024-01-02/p_000001.csv"};
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_ptr_equal(series_of_path(&all, paths[i], &number), map_get(&all, names[i]));
        assert_int_equal(number, 1234567);
    }
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        assert_null(series_of_path(&all, foreign[i], &number));
    map_free(&all, series_free);
}
