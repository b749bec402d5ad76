import click

from otel_agent.analysis.layout import Line, wrapped
from otel_agent.analysis.wording import plural, safe_line
from otel_agent.cli.failures import CHECK_FAILED
from otel_agent.cli.options import home_option, json_option
from otel_agent.cli.render.output import show, show_json, width
from otel_agent.export.diagnosis import Diagnosis, diagnose
from otel_agent.home import find_home


@click.command()
@click.option("--endpoint", "url", metavar="URL", help="The endpoint, if the program sets it in code.")
@home_option
@json_option
def command(url: str | None, home: str | None, as_json: bool) -> None:
    """Check the settings, the endpoint and the backlog.

    It sees the environment's settings, not those given to configure(). Exits with 1 if it finds a problem.
    """
    found = diagnose(find_home(home), url)
    if as_json:
        show_json(found)
    else:
        show([*_facts(found), [], *_problems(found)])
    if found.problems:
        raise SystemExit(CHECK_FAILED)


def _facts(found: Diagnosis) -> list[Line]:
    settings, journal = found.settings, found.journal
    cap = f" of {settings.max_journal_bytes:,}" if settings.max_journal_bytes else ""
    facts = {
        "Data folder": settings.home,
        "Journal": f"{plural(journal.files, 'file')}, {journal.bytes:,}{cap} bytes, "
        f"{plural(journal.writers, 'program')} writing",
        "Recording": "on" if settings.recording else "off",
        "Content": "captured, masked" if settings.capture_content else "not captured",
        "Service name": settings.service_name or "not set",
        "Sampler": settings.sampler or "every run",
        "Endpoint": "none; set OTEL_EXPORTER_OTLP_ENDPOINT to send spans",
    }
    if settings.endpoint:
        state = "answers" if found.endpoint_answers else "does not take spans"
        facts |= {
            "Endpoint": f"{settings.endpoint} {state}",
            "Protocol": f"{settings.protocol}, compression {settings.compression}, "
            f"timeout {settings.timeout_seconds:g} s",
            "Headers": ", ".join(settings.header_names) or "none",
            "TLS files": ", ".join(settings.tls_files) or "none",
            "Values sent": f"up to {settings.max_sent_value_bytes:,} bytes",
        }
    facts["Backlog"] = plural(sum(backlog.spans for backlog in found.backlog), "span")
    facts["Dropped"] = ", ".join(f"{count:,} ({cause})" for cause, count in found.drops.items()) or "none"
    # Not wrapped, so that a path or a URL can be copied whole.
    return [[(label.ljust(14), "faint"), (safe_line(text), "plain")] for label, text in facts.items()]


def _problems(found: Diagnosis) -> list[Line]:
    lines: list[Line] = []
    for problem in found.problems:
        lines += wrapped([("! ", "bad")], safe_line(problem.cause), "strong", width())
        lines += wrapped([("  ", "plain")], safe_line(problem.remedy), "plain", width())
    return lines or [[("No problems found.", "good")]]
