rule_files: [../../systemd/prometheus-rules.yml]
evaluation_interval: 1m
tests:
  - name: a lasting trouble fires, and a reload or a walk test does not
    interval: 1m
    input_series:
      - {series: 'up{job="earshot", instance="cut"}', values: 0x40}
      - {series: 'up{job="other", instance="printer"}', values: 0x40}
      - {series: 'earshot_up{job="earshot", instance="crashed"}', values: 0x40}
      - {series: 'earshot_listening{instance="unplugged"}', values: 0x40}
      - {series: 'earshot_faults{instance="unplugged"}', values: 1x40}
      - {series: 'earshot_faults{instance="covered"}', values: 1x40}
      - {series: 'earshot_listening{instance="reloaded"}', values: 1x39 0}
      - {series: 'earshot_armed{instance="trial"}', values: 0x40}
      - {series: 'earshot_armed{instance="walk test"}', values: 1x9 0x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="EarshotSilent", instance="cut"}', value: 1}
          - {labels: '{alertname="EarshotSilent", instance="crashed"}', value: 1}
          - {labels: '{alertname="EarshotDeaf", instance="unplugged"}', value: 1}
          - {labels: '{alertname="EarshotDeaf", instance="covered"}', value: 1}
          - {labels: '{alertname="EarshotDisarmed", instance="trial"}', value: 1}
  - name: scattered alarms and an old model fire, and one hold-up or another model does not
    interval: 5m
    input_series:
      - {series: 'earshot_alarms_total{instance="jumpy"}', values: 0x40 1x40 0x40 1x40 2x140}
      - {series: 'earshot_alarms_total{instance="held up"}', values: 0x23 9 20x280}
      - {series: 'earshot_model_version{instance="old", model="earshot"}', values: 3x300}
      - {series: 'earshot_model_version{instance="new", model="earshot"}', values: 4x300}
      - {series: 'earshot_model_version{instance="own", model="mine"}', values: 1x300}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="EarshotJumpy", instance="jumpy"}', value: 1}
          - {labels: '{alertname="EarshotStaleModel", instance="old"}', value: 1}
