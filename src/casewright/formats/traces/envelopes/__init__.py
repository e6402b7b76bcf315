"""How files store their records. To add a format, write a module and list it in `_MODULES`.

`recognise(record)` returns the name of the record's dialect, or `None`, and never raises.
`read(record)` yields whole traces, or a `TracePart` or `Link` that other records may add to.
"""

from importlib import import_module

#: Each module, with how a message names its files. The first to recognise a record reads it.
_MODULES = {
    "own": "casewright's own",
    "otlp": "OTLP (Tempo's too)",
    "jaeger": "Jaeger",
    "mlflow": "MLflow",
    "langfuse": "Langfuse",
    "langsmith": "LangSmith",
    "braintrust": "Braintrust",
    "logfire": "Logfire",
    "agenticlens": "AgenticLens",
    "agentlens": "agentlens",
    "bedrock": "Bedrock invocation logs",
    "exchanges": "logs of requests and responses",
    "sharegpt": "ShareGPT chats",
    "chat": "OpenAI (chat and Responses) and Anthropic logs",
    "span_rows": "OpenTelemetry spans (Zipkin, Phoenix, ClickHouse, CloudWatch)",
    "transcripts": "Claude Code transcripts",
}
ENVELOPES = [import_module(f"{__name__}.{name}") for name in _MODULES]
KNOWN_FORMATS = ", ".join(_MODULES.values())
