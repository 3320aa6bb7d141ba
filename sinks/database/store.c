#include "sinks/database/store.h"

#include "cdc/base/text.h"
#include "cdc/model/records.h"

void store_init(struct store *store, const struct job *job)
{
    const struct sink_settings *sink = &job->sink;
    const char *home = sink->state_schema ? sink->state_schema
                       : sink->home       ? sink->home
                                          : "_tailrace";
    *store = (struct store){.job = job,
                            .home = home,
                            .id = driver_id(driver_of(job), home, STATE_TABLE),
                            .job_name = driver_text(driver_of(job), job->name)};
}

void store_free(struct store *store)
{
    free(store->id);
    free(store->job_name);
    free(store->claim);
}

static bool failed(const struct store *store, struct link *link, struct error *err)
{
    link->driver->advise(link, store->home, STATE_TABLE, err);
    return err->kind != ERROR_TRANSIENT &&
           error_wrap(err, "the job's state in %s (sink.stateSchema)", store->id);
}

struct reading {
    struct map *records, *notes;
};

static void take_record(void *context, const struct cell *cells)
{
    struct reading *reading = context;
    map_put(text_after(cells[0].text, NOTE) ? reading->notes : reading->records, cells[0].text,
            string_copy(cells[1].text));
}

bool store_read(const struct store *store, struct link *link, struct tenure *tenure,
                struct map *records, struct map *notes, struct error *err)
{
    struct buffer sql = {0};
    map_free(records, free);
    map_free(notes, free);
    buffer_printf(&sql, "SELECT name, value FROM %s WHERE job = %s ORDER BY 1", store->id,
                  store->job_name);
    bool ok = link_send(link, buffer_text(&sql),
                        &(struct taker){take_record, &(struct reading){records, notes}}, err) ||
              link->fault == FAULT_MISSING || failed(store, link, err);
    buffer_free(&sql);
    char *owner = map_remove(records, OWNER_KEY);
    ok = ok && (!owner || tenure_read(tenure, owner, err)) && tenure_check(tenure, store->job, err);
    free(owner);
    return ok;
}

static bool fetch_owner(const struct store *store, struct link *link, bool locks,
                        struct buffer *owner, struct error *err)
{
    return link_fetch(link, owner, err,
                      "SELECT value FROM %s WHERE job = %s AND name = '" OWNER_KEY "'%s", store->id,
                      store->job_name, locks ? " FOR UPDATE" : "") ||
           failed(store, link, err);
}

bool store_check_claim(const struct store *store, struct link *link, bool locks, struct error *err)
{
    if (job_has_queries(store->job))
        return true;
    struct buffer owner = {0};
    bool ok = fetch_owner(store, link, locks, &owner, err) &&
              (text_equal(buffer_text(&owner), store->claim) || tenure_lost(store->job, err));
    buffer_free(&owner);
    return ok;
}

/* The two lists of a write. */
struct lists {
    struct buffer rows, removed;
};

static void add_record(const struct store *store, const struct driver *driver, struct lists *lists,
                       const char *key, const char *value)
{
    struct buffer *list = value ? &lists->rows : &lists->removed;
    buffer_add_text(list, list->length ? "," : "");
    if (value)
        buffer_printf(list, "(%s,", store->job_name);
    driver->add_text(list, key, strlen(key));
    if (!value)
        return;
    buffer_add_char(list, ',');
    driver->add_text(list, value, strlen(value));
    buffer_add_char(list, ')');
}

static bool send_lists(const struct store *store, struct link *link, struct lists *lists,
                       struct error *err)
{
    bool ok = (!lists->rows.length ||
               link_run(link, err, "INSERT INTO %s (job, name, value) VALUES %s %s", store->id,
                        buffer_text(&lists->rows), link->driver->upsert_state)) &&
              (!lists->removed.length ||
               link_run(link, err, "DELETE FROM %s WHERE job = %s AND name IN (%s)", store->id,
                        store->job_name, buffer_text(&lists->removed)));
    buffer_free(&lists->rows);
    buffer_free(&lists->removed);
    return ok || failed(store, link, err);
}

bool store_claim(struct store *store, struct link *link, struct tenure *tenure, struct error *err)
{
    if (!link_run(link, err,
                  "INSERT INTO %s (job, name, value) VALUES (%s, '" OWNER_KEY "', '{}') %s",
                  store->id, store->job_name, link->driver->insert_if_absent))
        return failed(store, link, err);
    struct buffer owner = {0};
    struct lists lists = {0};
    bool ok = link_run(link, err, "BEGIN") && fetch_owner(store, link, true, &owner, err) &&
              tenure_read(tenure, buffer_text(&owner), err) &&
              tenure_check(tenure, store->job, err);
    buffer_free(&owner);
    if (ok) {
        free(store->claim);
        add_record(store, link->driver, &lists, OWNER_KEY, store->claim = tenure_claim(tenure));
    }
    return link_finish(link, ok && send_lists(store, link, &lists, err), err);
}

bool store_write(const struct store *store, struct link *link, const struct map *records,
                 struct error *err)
{
    enum { STATEMENT_BYTES = 256 << 10 };
    if (job_has_queries(store->job))
        return true;
    struct lists lists = {0};
    bool ok = store_check_claim(store, link, true, err);
    MAP_EACH(record, records) {
        if (ok && !record->value && text_equal(record->key, RECORD_JOB))
            ok = link_run(link, err, "DELETE FROM %s WHERE job = %s AND name LIKE '" NOTE "%%'",
                          store->id, store->job_name);
        if (!ok)
            break;
        add_record(store, link->driver, &lists, record->key, record->value);
        if (lists.rows.length + lists.removed.length >= STATEMENT_BYTES)
            ok = send_lists(store, link, &lists, err);
    }
    ok = ok && send_lists(store, link, &lists, err);
    buffer_free(&lists.rows);
    buffer_free(&lists.removed);
    return ok;
}

bool store_write_one(const struct store *store, struct link *link, const char *key,
                     const char *value, struct error *err)
{
    struct map record = {0};
    map_put(&record, key, (char *)value);
    bool ok = store_write(store, link, &record, err);
    map_free(&record, NULL);
    return ok;
}

bool store_commit_one(const struct store *store, struct link *link, const char *key,
                      const char *value, struct error *err)
{
    return link_run(link, err, "BEGIN") &&
           link_finish(link, store_write_one(store, link, key, value, err), err);
}
