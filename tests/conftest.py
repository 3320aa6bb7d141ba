"""Ends every run with one plain line of counts, and lets nothing be skipped in CI."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr[2]}"
    return report


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    passed, failed, errors, skipped = (
        len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
    )
    if skipped:
        print(f"{skipped} skipped: see the reasons above")
    print(f"{passed} passed, {failed + errors} failed")
