# For rule_files. The scrape job must be named cmdb-bridge. docs/runbook.md says what to do about each alert.
groups:
  - name: cmdb-bridge
    rules:
      - alert: CmdbBridgeDown
        expr: up{job="cmdb-bridge"} == 0 or absent(up{job="cmdb-bridge"})
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "The agent does not answer, or refuses the token." }
      - alert: CmdbBridgeRestarting
        expr: changes(process_start_time_seconds{job="cmdb-bridge"}[30m]) > 3
        labels: { severity: warning }
        annotations: { summary: "The agent keeps restarting." }
      - alert: CmdbBridgeDiskShort
        expr: cmdb_bridge_trouble{kind="disk-short"} == 1
        labels: { severity: critical }
        annotations: { summary: "The agent takes no input, for lack of room or because writes fail." }
      - alert: CmdbBridgeDiskLow
        expr: cmdb_bridge_disk_free_bytes < 0.15 * cmdb_bridge_disk_size_bytes and cmdb_bridge_disk_free_bytes < 10e9
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The disk of dataDir has {{ $value | humanize }}B left." }
      - alert: CmdbBridgeSourceFailing
        expr: cmdb_bridge_trouble{kind="source-failing"} == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Source {{ $labels.subject }} is failing." }
      - alert: CmdbBridgeSourceSilent
        expr: cmdb_bridge_trouble{kind="source-silent"} == 1
        labels: { severity: warning }
        annotations: { summary: "Source {{ $labels.subject }} has had no run for too long." }
      - alert: CmdbBridgeSourceStuck
        expr: cmdb_bridge_trouble{kind="source-stuck"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Source {{ $labels.subject }} waits behind a run that it cannot read." }
      - alert: CmdbBridgeSourceBehind
        expr: cmdb_bridge_trouble{kind="source-behind"} == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Staged runs of {{ $labels.subject }} do not take effect in time." }
      - alert: CmdbBridgeStreamLagging
        expr: min_over_time(cmdb_bridge_source_lag_messages[30m]) > 10000
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} messages wait at the broker of {{ $labels.source }}." }
      - alert: CmdbBridgeTargetStuck
        expr: cmdb_bridge_trouble{kind="target-stuck"} == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Deliveries to {{ $labels.subject }} fail or hang." }
      - alert: CmdbBridgeTargetBehind
        expr: cmdb_bridge_trouble{kind="target-behind"} == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Changes do not reach {{ $labels.subject }} in time." }
      - alert: CmdbBridgeTaskFailing
        expr: cmdb_bridge_trouble{kind="task-failing"} == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The background task {{ $labels.subject }} fails." }
      - alert: CmdbBridgeTargetRefusing
        expr: cmdb_bridge_target_postponed_cis{reason="refused"} > 0
        for: 1h
        labels: { severity: info }
        annotations: { summary: "{{ $labels.target }} refuses {{ $value }} CIs." }
      - alert: CmdbBridgePaused
        expr: cmdb_bridge_source_paused == 1 or cmdb_bridge_target_paused == 1
        for: 1d
        labels: { severity: info }
        annotations: { summary: "{{ $labels.source }}{{ $labels.target }} has been paused for a day." }
      - alert: CmdbBridgeRetirementHeld
        expr: cmdb_bridge_review_items{kind="retirement"} > 0
        labels: { severity: warning }
        annotations: { summary: "The brake holds retirements until a person decides." }
      - alert: CmdbBridgeMassChangeHeld
        expr: cmdb_bridge_review_items{kind="mass-change"} > 0
        labels: { severity: warning }
        annotations: { summary: "The change brake holds a run, and its source waits until a person decides." }
      - alert: CmdbBridgeEventsFailing
        expr: cmdb_bridge_event_dead_letters > 0 or cmdb_bridge_event_queue_rows{state="error"} > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} events were given up." }
      - alert: CmdbBridgeEventsBehind
        expr: min_over_time(cmdb_bridge_event_undelivered[15m]) > 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Events wait for {{ $labels.subscriber }}." }
