# Jaeger v2, as docker-compose.yml runs it and as the tests run it.
#
# The pipeline has no batch processor and no queue, so a sender is told "accepted" only once both the disk
# and the otel-agent service have taken its spans. Otherwise it keeps them and tries again.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:JAEGER_OTLP_GRPC_ADDRESS:-0.0.0.0:4317}
      http:
        endpoint: ${env:JAEGER_OTLP_HTTP_ADDRESS:-0.0.0.0:4318}

processors:
  # Under memory pressure it answers "try again" instead of being killed.
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 15

exporters:
  jaeger_storage_exporter:
    trace_storage: disk
  otlphttp/otel_agent:
    endpoint: ${env:OTEL_AGENT_SERVICE_URL:-http://otel-agent:4319}
    headers:
      authorization: Bearer ${env:OTEL_AGENT_TOKEN:-none}
    compression: none
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

extensions:
  jaeger_storage:
    backends:
      disk:
        badger:
          ephemeral: false
          directories:
            keys: ${env:JAEGER_DATA:-/badger}/keys
            values: ${env:JAEGER_DATA:-/badger}/values
          ttl:
            spans: ${env:JAEGER_RETENTION:-168h}
  jaeger_query:
    storage:
      traces: disk
    # Jaeger's traces of its own queries would be counted as runs.
    enable_tracing: false
    http:
      endpoint: ${env:JAEGER_QUERY_HTTP_ADDRESS:-0.0.0.0:16686}
    grpc:
      endpoint: ${env:JAEGER_QUERY_GRPC_ADDRESS:-127.0.0.1:16685}
  healthcheckv2:
    use_v2: true
    http:
      endpoint: ${env:JAEGER_HEALTH_ADDRESS:-127.0.0.1:13133}

service:
  extensions: [jaeger_storage, jaeger_query, healthcheckv2]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [jaeger_storage_exporter, otlphttp/otel_agent]
  telemetry:
    metrics:
      level: none
