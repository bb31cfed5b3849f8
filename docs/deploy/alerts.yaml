groups:
  - name: thinkwire
    rules:
      - alert: ThinkwireCountsEstimated
        expr: |
          sum by (job, model) (rate(thinkwire_replies_total{exact="false"}[10m]))
            / sum by (job, model) (rate(thinkwire_replies_total[10m])) > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the reasoning-token counts for {{ $labels.model }} are estimates"
          description: An upgrade of the backend can cause this. Run `thinkwire probe` against it to see why.

      - alert: ThinkwireUsageLogBehind
        # A log that keeps up has a line or two in its queue at most.
        expr: thinkwire_usage_log_queued_bytes > 16384
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write its usage log"
          description: Lines wait in memory, and are dropped from 16 MiB on. Look for a full or slow disk, or a stalled log reader.

      - alert: ThinkwireUsageLogDropping
        expr: increase(thinkwire_usage_log_dropped_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is losing lines of its usage log"
          description: Requests are served but not recorded, and readyz fails meanwhile. Look for a full or slow disk, or a stalled log reader.

      - alert: ThinkwireReloadFailed
        expr: thinkwire_config_reload_ok == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has refused its new configuration"
          description: It serves with the old settings and would not survive a restart. Run `thinkwire check` on the file.

      - alert: ThinkwireLookupsFailing
        # The wait is longer than the window, so that one burst, as when the backend restarts, does not fire.
        expr: increase(thinkwire_lookup_failures_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot look up models or prompts on its backend"
          description: Formats and start states may be guessed. Check upstream.api_key and the proxy's log.
