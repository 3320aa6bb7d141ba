/* start_cascades.c: opens the cascade store as of the job's checkpoint. */
#include "cdc/engine/start.h"
#include "common/base/log.h"
#include "common/cascade/kv_store.h"
#include "common/cascade/upkeep.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

bool start_open_cascade_store(struct start *start, struct error *err)
{
    const struct job *job = start->job;
    struct source *source = start->source;
    struct kv_settings settings = {job->state, job_withholds(job), &job->transforms.key};
    cJSON *record =
        start_is_afresh(start) ? NULL : records_parse(&start->recovery.records, RECORD_CASCADES);
    bool is_lost;
    struct kv_store *store = kv_store_open(&settings, record, &is_lost, err);
    cJSON_Delete(record);
    if (!store)
        return false;
    source->cascades.store = start->attempt->cascade_store = store;
    source->cascades.version = kv_store_confirmed(store).of[WRITER_TAIL];
    if (is_lost) {
        log_warning("%s has no cascade store that fits the job's checkpoint, so that is read from "
                    "the source again",
                    job->state);
        registry_forget_stored(&source->registry, start->batch);
        batch_put_record(start->batch, RECORD_CASCADES, "", NULL);
    }
    cascade_store_drop_needless(source, start->batch);
    return cascade_store_collect_garbage(source, err);
}
