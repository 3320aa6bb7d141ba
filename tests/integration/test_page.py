"""The page at /, in a real browser."""

import json

import pytest
from harness import dirty
from harness.browser import emulate, open_browser, texts
from harness.job import wait_until
from harness.servers import quote
from harness.web import Site

MARKUP = "<img src=x onerror=alert(1)>"
TASKS = [
    {"name": name, "dependsOn": after, "stop": [stop], "rerun": ["true"]}
    for name, after, stop in (("sales", ["*.<*"], "true"), (MARKUP, ["sales"], "false"))
]


@pytest.mark.servers("mysql-8.4")
def test_the_page_shows_a_job_in_trouble(db, job):
    db.sql("CREATE TABLE t (id BIGINT, word VARCHAR(40), v VARCHAR(9), PRIMARY KEY (id, word))")
    db.sql("INSERT INTO t VALUES (1, '', 1), (9007199254740993, %s, 'spoilt')", [MARKUP])
    dirty.create(db, quote(MARKUP))
    dirty.transform(job, {"column": "v", "cast": "integer"})
    dirty.limit(job, record=1)
    job.settings |= {"name": "<b>shop", "state": "tailrace.state", "tasks": json.dumps(TASKS)}
    site, table = Site(job), f"{db.name}.{MARKUP}"
    site.running.logs("following")
    job.command("freeze", "--tables", "*.<*", "--reason", MARKUP)
    site.until(lambda status: status["frozen"])
    dirty.insert(db, [1, 2], table=quote(MARKUP))
    with open_browser() as browser:

        def await_texts(selector, expected):
            wait_until(lambda: texts(browser, selector) == expected, f"{selector} to show")

        browser.get(site.url)
        await_texts(
            ".node text:not(.label)",
            ["frozen, 2 held", "frozen", "failed, its stop command exited w…"],
        )
        await_texts(
            "#bottleneck", ["Neither side is a bottleneck: the job keeps up with its source."]
        )
        assert texts(browser, "#name, #phase, #pools .verdict") == ["<b>shop", "streaming", MARKUP]
        assert texts(browser, "#position, #troubles") == ["1 frozen", db.position()]
        assert "of binlog retention is left" in texts(browser, "#retention")[0]
        assert sorted(texts(browser, "#tables td:first-child")) == [
            f"{table}frozen",
            f"{db.name}.t",
        ]
        assert texts(browser, "#dirty .code") == [f'{{"id":9007199254740993,"word":"{MARKUP}"}}']
        assert len(texts(browser, ".edge")) == 2 and texts(browser, "img, b") == []
        wait_until(lambda: texts(browser, "#lag .curve") and texts(browser, "#throughput .curve"))

        browser.find_element("id", "filter").send_keys("IMG")
        await_texts("#tables td:first-child", [f"{table}frozen"])
        backgrounds = set()
        for scheme, width in (("light", 1280), ("dark", 390)):
            emulate(browser, scheme, width)
            backgrounds.add(
                browser.find_element("tag name", "body").value_of_css_property("background-color")
            )
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        asked = browser.execute_script(
            "return performance.getEntriesByType('resource').map(e => e.name)"
        )
        assert len(backgrounds) == 2 and set(asked) == {site.url + "status", site.url + "history"}
        assert browser.get_log("browser") == []

        assert not browser.find_element("id", "repairs").is_displayed()
        db.sql(f"ALTER TABLE {quote(MARKUP)} MODIFY v BLOB")
        status = site.until(lambda status: "thawed" in str(status["repairs"]))
        shown = "{table} is stale, because {cause}. {remedy}.".format(**status["repairs"][0])
        await_texts("#repairs div", [shown])
        assert texts(browser, "img") == []

        site.running.stop()
        wait_until(browser.find_element("id", "silence").is_displayed)
