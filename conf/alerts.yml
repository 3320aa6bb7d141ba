# Prometheus rules for jobs that are scraped under the job label "tailrace".
groups:
  - name: tailrace
    rules:
      - alert: TailraceDown
        expr: up{job="tailrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. 'tailrace status' has its last error."
      - alert: TailraceDisconnected
        expr: tailrace_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} cannot reach its source or its sink."
      - alert: TailraceBehind
        expr: tailrace_lag_seconds > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is {{ $value | humanizeDuration }} behind. Its page names the bottleneck."
      - alert: TailraceBinlogRunningOut
        expr: tailrace_binlog_retention_left_seconds < tailrace_binlog_retention_seconds / 2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The server may purge the position of {{ $labels.name }} in {{ $value | humanizeDuration }}. Raise its retention."
      - alert: TailraceBinlogNotKept
        expr: tailrace_binlog_retention_seconds == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The source of {{ $labels.name }} keeps no binlog, so any stop can lose the position. tailrace check names the setting."
      - alert: TailraceDirtyRecords
        expr: sum without (stage) (tailrace_dirty_records) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has {{ $value }} dirty records. See 'tailrace dirty list --by-cause'."
      - alert: TailraceFrozen
        expr: tailrace_frozen_tables > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is holding tables back. See 'tailrace pool show'."
      - alert: TailraceTaskFailed
        expr: tailrace_failed_tasks > 0
        labels: {severity: warning}
        annotations:
          summary: "A task of {{ $labels.name }} has failed. See 'tailrace pool show'."
      - alert: TailraceStale
        expr: tailrace_stale_tables > 0
        labels: {severity: warning}
        annotations:
          summary: "Tables of {{ $labels.name }} may differ from the source. See 'tailrace status'."
