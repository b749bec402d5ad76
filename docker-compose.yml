# Jaeger and the otel-agent service. Programs send to http://localhost:4318. See docs/jaeger.md.
name: otel-agent

x-long-running: &long-running
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging: &bounded-logs
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-jaeger-image: &jaeger-image jaegertracing/jaeger:${JAEGER_VERSION:-2.12.0}

services:
  jaeger:
    <<: *long-running
    image: *jaeger-image
    command: [--config, /etc/jaeger/config.yaml]
    environment:
      JAEGER_RETENTION: ${JAEGER_RETENTION:-168h}
      OTEL_AGENT_TOKEN: ${OTEL_AGENT_TOKEN:-none}
    ports:
      - 127.0.0.1:4317:4317 # OTLP/gRPC
      - 127.0.0.1:4318:4318 # OTLP/HTTP
      - 127.0.0.1:16686:16686 # Jaeger's pages
    volumes:
      - ./collector/jaeger.yaml:/etc/jaeger/config.yaml:ro
      - jaeger:/badger
    mem_limit: ${JAEGER_MEMORY:-2g}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:13133/status"]
      interval: 5s
      timeout: 3s
      retries: 12
    depends_on:
      jaeger-volume: {condition: service_completed_successfully}
      otel-agent: {condition: service_healthy}

  # A new volume belongs to root, and Jaeger runs as user 10001.
  jaeger-volume:
    image: *jaeger-image
    user: root
    entrypoint: [chown, "10001", /badger]
    network_mode: none
    volumes:
      - jaeger:/badger
    logging: *bounded-logs

  otel-agent:
    <<: *long-running
    build:
      context: .
      dockerfile: collector/Dockerfile
    # The port is published on loopback alone. With OTEL_AGENT_TOKEN set, the token is asked for all the same.
    command: [serve, --host, 0.0.0.0, --no-auth, --allow-host, otel-agent]
    environment:
      OTEL_AGENT_JAEGER_URL: http://localhost:16686
      OTEL_AGENT_RETENTION:
      OTEL_AGENT_STORE:
      OTEL_AGENT_TOKEN:
    ports:
      - 127.0.0.1:4319:4319 # /stats and the dashboard
    volumes:
      - otel-agent:/data
    mem_limit: ${OTEL_AGENT_MEMORY:-2g}
    stop_grace_period: 35s
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4319/healthz')"]
      interval: 5s
      timeout: 5s
      retries: 12
    depends_on:
      clickhouse: {condition: service_healthy, required: false}

  # OTEL_AGENT_STORE=clickhouse://otel_agent:otel_agent@clickhouse/otel_agent docker compose --profile clickhouse up
  clickhouse:
    <<: *long-running
    profiles: [clickhouse]
    image: clickhouse/clickhouse-server:${CLICKHOUSE_VERSION:-26.8}
    # No port is published, so only these containers can reach it.
    environment:
      CLICKHOUSE_DB: otel_agent
      CLICKHOUSE_USER: otel_agent
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-otel_agent}
    volumes:
      - clickhouse:/var/lib/clickhouse
    mem_limit: ${CLICKHOUSE_MEMORY:-4g}
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8123/ping"]
      interval: 5s
      timeout: 3s
      retries: 24

volumes:
  jaeger:
  otel-agent:
  clickhouse:
