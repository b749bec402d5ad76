# The least that stores spans on disk: no batching and no queue, so it answers once Badger has them.

receivers:
  otlp:
    protocols:
      http:
        endpoint: 127.0.0.1:${env:INTAKE_PORT}

exporters:
  jaeger_storage_exporter:
    trace_storage: disk

extensions:
  jaeger_storage:
    backends:
      disk:
        badger:
          ephemeral: false
          directories:
            keys: keys
            values: values
          ttl:
            spans: 168h
  jaeger_query:
    storage:
      traces: disk
    enable_tracing: false
    http:
      endpoint: 127.0.0.1:${env:QUERY_PORT}
    grpc:
      endpoint: 127.0.0.1:${env:QUERY_GRPC_PORT}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
