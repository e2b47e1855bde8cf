# For the Prometheus that watches a fleet, whose scrape job must be named "earshot".
groups:
  - name: earshot
    rules:
      - alert: EarshotSilent
        expr: up{job="earshot"} == 0 or earshot_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: EarshotDeaf
        expr: earshot_listening == 0 or earshot_faults > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is deaf or has a fault; see `earshot status`"
      - alert: EarshotDisarmed
        expr: earshot_armed == 0
        for: 35m  # longer than a walk test
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not armed"
      # Hours are counted, not alarms, so that one hold-up with many shots is not taken for this.
      - alert: EarshotJumpy
        expr: count_over_time((increase(earshot_alarms_total[1h]) > 0)[7d:1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} alarmed in three or more different hours this week"
      - alert: EarshotStaleModel
        expr: earshot_model_version < on (model) group_left max by (model) (earshot_model_version)
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an older model than other boxes"
