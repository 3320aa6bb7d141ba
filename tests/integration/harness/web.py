"""A job's HTTP routes."""

import http.client
import json
import re

from prometheus_client.parser import text_string_to_metric_families


class Routes:
    def __init__(self, running):
        self.running = running
        self.running.logs("listening on")
        self.url, port = re.search(r"(http://127\.0\.0\.1:(\d+)/)", self.running.log).groups()
        self.port = int(port)

    def ask(self, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path)
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        connection.close()
        return reply

    def status(self):
        return json.loads(self.ask("/status").text)

    def metrics(self):
        """By name without the prefix, and then the values of any labels but the job's."""
        return {
            " ".join([sample.name.removeprefix("tailrace_"), *labels]): sample.value
            for family in text_string_to_metric_families(self.ask("/metrics").text)
            for sample in family.samples
            for labels in [[value for key, value in sorted(sample.labels.items()) if key != "name"]]
        }

    def until(self, condition):
        return self.running.until(lambda: condition(status := self.status()) and status)

    def await_readiness(self, code):
        self.running.until(lambda: self.ask("/readyz").status == code, f"/readyz to give {code}")

    def await_bottleneck(self, side):
        return self.until(lambda status: status["bottleneck"]["side"] == side)["bottleneck"]["text"]


class Site(Routes):
    """Starts the job, on a port that the system picks."""

    def __init__(self, job, *options, stalled=False, **streams):
        start = job.start_stalled if stalled else job.start
        super().__init__(start("--listen", "0", *options, **streams))
