# Example alerts on the service's /metrics. Tune the thresholds to your own traffic.
#
# Replicas of one store all report the same figures on runs, so those rules take `max`, never `sum`,
# across instances.
groups:
  - name: otel-agent-runs
    rules:
      - record: otel_agent:ended_runs
        expr: >
          sum by (job, window) (
            max by (job, window, outcome) (otel_agent_recent_runs{outcome=~"ok|failed|stopped|incomplete"})
          )

      - record: otel_agent:completion_rate
        expr: max by (job, window) (otel_agent_recent_runs{outcome="ok"}) / (otel_agent:ended_runs > 0)

      - alert: AgentCompletionRateFalls
        expr: >
          otel_agent:completion_rate{window="1h"} < 0.8
          and otel_agent:ended_runs{window="1h"} >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the last hour's runs ended well.

      - alert: AgentCostClimbs
        # The last hour cost over a dollar, and over three times the mean of the 23 hours before it.
        expr: >
          max by (job) (otel_agent_recent_cost_usd{window="1h"}) > 1
          and max by (job) (otel_agent_recent_cost_usd{window="1h"}) > 3 / 23 * (
            max by (job) (otel_agent_recent_cost_usd{window="24h"})
            - max by (job) (otel_agent_recent_cost_usd{window="1h"})
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The last hour's runs cost ${{ $value | printf "%.2f" }}, far more than usual.

      - alert: AgentLoopsAppear
        expr: max by (job) (otel_agent_recent_findings{window="1h", kind="loop"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs that looped in the last hour: {{ $value }}. See `otel-agent runs --finding loop`."

  - name: otel-agent-service
    rules:
      - alert: OtelAgentStoreDown
        expr: otel_agent_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store of {{ $labels.instance }} does not answer.

      - alert: OtelAgentRefusesRequests
        expr: rate(otel_agent_refusals_total{reason=~"unavailable|too_large"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests as {{ $labels.reason }}."
