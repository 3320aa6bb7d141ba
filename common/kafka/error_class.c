#include "common/kafka/error_class.h"

#include "common/base/text.h"

#include <string.h>

bool kafka_is_transient(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
           code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
           code == RD_KAFKA_RESP_ERR__RESOLVE || code == RD_KAFKA_RESP_ERR__SSL ||
           code == RD_KAFKA_RESP_ERR__DESTROY || code == RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT ||
           code == RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION ||
           code == RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE ||
           code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ||
           code == RD_KAFKA_RESP_ERR_NOT_CONTROLLER ||
           code == RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED;
}

static bool mentions(const char *reason, const char *const *phrases)
{
    while (*phrases && !strstr(reason, *phrases))
        phrases++;
    return *phrases != NULL;
}

bool kafka_is_refusal(rd_kafka_resp_err_t code, const char *reason)
{
    /* The reason also quotes the broker's name. Each phrase has a space, so no name can match
     * one. */
    static const char *const tls_verdicts[] = {
        "certificate verify failed", "alert bad certificate",     "alert unsupported certificate",
        "alert certificate ",        "alert unknown ca",          "alert access denied",
        "alert handshake failure",   "alert protocol version",    "alert insufficient security",
        "unsupported protocol",      "verify broker certificate", NULL};
    const char *const interruptions[] = {rd_kafka_err2str(RD_KAFKA_RESP_ERR__TRANSPORT),
                                         rd_kafka_err2str(RD_KAFKA_RESP_ERR__TIMED_OUT),
                                         rd_kafka_err2str(RD_KAFKA_RESP_ERR__SSL), NULL};
    if (code == RD_KAFKA_RESP_ERR__SSL)
        return mentions(reason, tls_verdicts);
    return code == RD_KAFKA_RESP_ERR__AUTHENTICATION && !mentions(reason, interruptions);
}

/* Those versions repeat the client's nonce in their last message, which older brokers let pass. */
bool kafka_scram_is_outdated(int version, const char *mechanism)
{
    enum { VERSION_2_6_1 = 0x02060100 };
    return version < VERSION_2_6_1 && text_after(mechanism, "SCRAM-");
}
