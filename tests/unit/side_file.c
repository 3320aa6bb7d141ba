/* side_file.c: a failure to store or read a file beside the state is an error. */
#include "tests/unit/unit.h"

#include <unistd.h>

#include "common/state/home.h"
#include "common/state/side_file.h"
#include "common/state/state.h"

TEST(a_blob_over_sqlites_limit_is_not_stored_as_null)
{
    struct side_file file = {.content = "held changes", .path = string_copy("memory")};
    struct buffer bytes = {0};
    struct error err;
    assert_int_equal(sqlite3_open(":memory:", &file.db), SQLITE_OK);
    sqlite3_limit(file.db, SQLITE_LIMIT_LENGTH, 100);
    sqlite3_stmt *query = side_file_prepare(&file, "SELECT ?", NULL, 0);
    buffer_printf(&bytes, "%100s", "");
    assert_true(side_file_bind_blob(&file, query, 1, &bytes, &err));
    buffer_add_char(&bytes, ' ');
    assert_false(side_file_bind_blob(&file, query, 1, &bytes, &err));
    assert_contains(err.message, "too big");
    side_file_close(&file);
    buffer_free(&bytes);
}

/* A worker removes the dirty records and held changes of a directory that has no id. */
TEST(an_id_that_cannot_be_read_is_not_a_missing_one)
{
    char directory[] = "/tmp/tailrace-home-XXXXXX", *id;
    struct error err;
    assert_non_null(mkdtemp(directory));
    char *path = state_path(directory, HOME_FILE);
    assert_true(home_read(directory, &id, &err) && !id);
    assert_int_equal(symlink(HOME_FILE, path), 0);
    assert_false(home_read(directory, &id, &err));
    assert_contains(err.message, "cannot read");
    assert_int_equal(unlink(path) | rmdir(directory), 0);
    free(path);
}
