# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]

tests:
  - name: estimates fire for a model above 1% only
    interval: 1m
    input_series:
      - {series: 'thinkwire_replies_total{job="p", model="mixed", exact="true"}', values: 0+75x30}
      - {series: 'thinkwire_replies_total{job="p", model="mixed", exact="false"}', values: 0+25x30}
      - {series: 'thinkwire_replies_total{job="p", model="rare", exact="true"}', values: 0+999x30}
      - {series: 'thinkwire_replies_total{job="p", model="rare", exact="false"}', values: 0+1x30}
      - {series: 'thinkwire_replies_total{job="p", model="idle", exact="false"}', values: 7x30}
    alert_rule_test:
      - {alertname: ThinkwireCountsEstimated, eval_time: 5m}
      - alertname: ThinkwireCountsEstimated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: p, model: mixed, severity: warning}
            exp_annotations:
              summary: 25% of the reasoning-token counts for mixed are estimates
              description: An upgrade of the backend can cause this. Run `thinkwire probe` against it to see why.

  - name: a queue fires if it stays, not for a moment's failure
    interval: 1m
    input_series:
      - {series: 'thinkwire_usage_log_queued_bytes{instance="stuck"}', values: 0+20000x10}
      - {series: 'thinkwire_usage_log_queued_bytes{instance="passing"}', values: 0 0 0 0 90000 90000 0x4}
      - {series: 'thinkwire_usage_log_queued_bytes{instance="busy"}', values: 700x10}
    alert_rule_test:
      - alertname: ThinkwireUsageLogBehind
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations:
              summary: stuck cannot write its usage log
              description: Lines wait in memory, and are dropped from 16 MiB on. Look for a full or slow disk, or a stalled log reader.

  - name: one dropped line fires at once, and clears
    interval: 1m
    input_series:
      - {series: 'thinkwire_usage_log_dropped_total{instance="a"}', values: 0x4 1x25}
    alert_rule_test:
      - {alertname: ThinkwireUsageLogDropping, eval_time: 4m}
      - alertname: ThinkwireUsageLogDropping
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a is losing lines of its usage log
              description: Requests are served but not recorded, and readyz fails meanwhile. Look for a full or slow disk, or a stalled log reader.
      - {alertname: ThinkwireUsageLogDropping, eval_time: 20m}

  - name: a bad file fires unless it is soon mended
    interval: 1m
    input_series:
      - {series: 'thinkwire_config_reload_ok{instance="broken"}', values: 1 0x10}
      - {series: 'thinkwire_config_reload_ok{instance="mended"}', values: 1 0 0 1x8}
    alert_rule_test:
      - {alertname: ThinkwireReloadFailed, eval_time: 2m}
      - alertname: ThinkwireReloadFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: broken, severity: warning}
            exp_annotations:
              summary: broken has refused its new configuration
              description: It serves with the old settings and would not survive a restart. Run `thinkwire check` on the file.

  - name: look-ups fire when they keep failing, not for a burst
    interval: 1m
    input_series:
      - {series: 'thinkwire_lookup_failures_total{instance="steady"}', values: 0+1x20}
      - {series: 'thinkwire_lookup_failures_total{instance="burst"}', values: 0x12 50x7}
    alert_rule_test:
      - alertname: ThinkwireLookupsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: steady, severity: warning}
            exp_annotations:
              summary: steady cannot look up models or prompts on its backend
              description: Formats and start states may be guessed. Check upstream.api_key and the proxy's log.
