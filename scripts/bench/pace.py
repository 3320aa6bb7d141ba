"""How closely a copy keeps to its rate limits."""

import json
import time

from bench.report import Report
from bench.rig import Rig

LIMITS = [{"record": 100}, {"record": 200_000}, {"byte": 10**7}, {"record": 9000, "byte": 10**6}]
CHANNELS = [1, 8]


def share_reached(rig: Rig, limits: dict[str, int], channels: int) -> float:
    """From the first event's time to the last's, for five seconds of a copy."""
    output = rig.server.home / "limited.jsonl"
    settings = [f"--set=speed.{k}={v}" for k, v in (limits | {"channel": channels}).items()]
    with rig.job("bench.orders", f"file:{output}", *settings).running():
        time.sleep(5)
    lines = output.read_bytes().splitlines(keepends=True)
    output.unlink()
    seconds = float(json.loads(lines[-1])["ts_ms"] - json.loads(lines[0])["ts_ms"]) / 1000
    amounts = {"record": len(lines), "byte": sum(map(len, lines))}
    return max(amounts[name] / seconds / value for name, value in limits.items())


def measure(rig: Rig, report: Report) -> None:
    rig.need_orders()
    report.table(["Share of the tighter limit"], [f"`speed.channel` {n}" for n in CHANNELS])
    for limits in LIMITS:
        label = ", ".join(f"`speed.{name}` {value:,}" for name, value in limits.items())
        report.row([label, *(f"{share_reached(rig, limits, n):.1%}" for n in CHANNELS)])
