# For `promtool test rules`: two replicas of one store, healthy for 20 minutes and then not.
rule_files: [../../collector/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'otel_agent_recent_runs{job="a", instance="1", window="1h", outcome="ok"}', values: 19x20 10x20}
      - {series: 'otel_agent_recent_runs{job="a", instance="2", window="1h", outcome="ok"}', values: 19x20 10x20}
      - {series: 'otel_agent_recent_runs{job="a", instance="1", window="1h", outcome="failed"}', values: 1x20 10x20}
      - {series: 'otel_agent_recent_runs{job="a", instance="1", window="1h", outcome="running"}', values: 50x41}
      - {series: 'otel_agent_recent_cost_usd{job="a", window="1h"}', values: 2x20 9x20}
      - {series: 'otel_agent_recent_cost_usd{job="a", window="24h"}', values: 48x20 55x20}
      - {series: 'otel_agent_recent_findings{job="a", window="1h", kind="loop"}', values: 0x20 2x20}
      - {series: 'otel_agent_store_up{job="a", instance="1"}', values: 1x20 0x20}
      - {series: 'otel_agent_refusals_total{job="a", instance="1", reason="unavailable"}', values: 0x20 1+1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="AgentCompletionRateFalls"}', value: 1}
          - {labels: '{alertname="AgentCostClimbs"}', value: 1}
          - {labels: '{alertname="AgentLoopsAppear"}', value: 1}
          - {labels: '{alertname="OtelAgentStoreDown"}', value: 1}
          - {labels: '{alertname="OtelAgentRefusesRequests"}', value: 1}
    alert_rule_test:
      - alertname: AgentCompletionRateFalls
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: a, window: 1h, severity: warning}
            exp_annotations: {summary: Only 50% of the last hour's runs ended well.}
