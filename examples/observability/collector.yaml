# An OpenTelemetry Collector that takes OTLP from fleet, and passes traces to Jaeger and
# metrics to Prometheus, which needs --web.enable-remote-write-receiver.
#
#   otelcol-contrib --config collector.yaml
#   export OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318
receivers:
  otlp:
    protocols:
      http:
        endpoint: localhost:4318
      grpc:
        endpoint: localhost:4317

processors:
  batch:

exporters:
  otlp/jaeger:
    endpoint: ${env:JAEGER_OTLP_ADDRESS:-jaeger:4317}
    tls:
      insecure: true
  # Pushed, not scraped: a run from cron may have ended before the next scrape.
  prometheusremotewrite:
    endpoint: ${env:PROMETHEUS_URL:-http://localhost:9090}/api/v1/write

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp/jaeger]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [prometheusremotewrite]
