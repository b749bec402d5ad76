# The otel-agent service. The build context is the repository's root.
FROM python:3.12-slim

COPY pyproject.toml README.md /source/
COPY otel_agent /source/otel_agent
RUN pip install --no-cache-dir "/source[clickhouse]" \
    && rm -r /source \
    && useradd --uid 10001 --create-home otel-agent \
    && install --directory --owner otel-agent --mode 700 /data

USER 10001
ENV OTEL_AGENT_HOME=/data
EXPOSE 4319
ENTRYPOINT ["otel-agent"]
# Without OTEL_AGENT_TOKEN this refuses to start, unless --no-auth is added.
CMD ["serve", "--host", "0.0.0.0"]
