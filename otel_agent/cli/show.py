from contextlib import AbstractContextManager

import click
import msgspec

from otel_agent.analysis.wording import safe_line
from otel_agent.cli.options import home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.source import open_source, url_option
from otel_agent.faults import UserError
from otel_agent.privacy.marks import has_mask
from otel_agent.store.views import Queries, StepDetail

# A larger run is read for its shape, and fetching every payload would make it slow.
_MOST_SPANS_PREVIEWED = 500


@click.command("show")
@click.argument("run", default="last")
@click.option("--step", metavar="N", help="Show step N in full. A span id works too.")
@click.option("--turns", is_flag=True, help="Show the conversation between agents, turn by turn.")
@click.option(
    "--messages", metavar="N", help="Print the history that the model saw at step N, as JSON to send again."
)
@click.option("--request", metavar="N", help="The same, with the model, the system prompt and the tools.")
@click.option("--all", "unfolded", is_flag=True, help="Do not fold repeats.")
@json_option
@home_option
@url_option
def command(
    run: str,
    step: str | None,
    turns: bool,
    messages: str | None,
    request: str | None,
    unfolded: bool,
    as_json: bool,
    home: str | None,
    url: str | None,
) -> None:
    """Show one run as a tree, or one of its steps in full.

    RUN is a run's id, the start of one, or `last`, which is the default.
    """
    if turns + sum(choice is not None for choice in (step, messages, request)) > 1:
        raise click.UsageError("Give only one of --step, --turns, --messages and --request.")
    # Printing comes after the store is closed, so that a pager does not keep it locked.
    if asked := messages or request or step:
        with open_source(home, url) as source:
            detail = source.step(run, asked)
        if step is None:
            _show_request(detail, whole=request is not None)
        else:
            _show_step(detail, as_json)
    elif turns:
        _show_turns(open_source(home, url), run, as_json)
    else:
        _show_tree(open_source(home, url), run, unfolded, as_json)


def _show_tree(opened: AbstractContextManager[Queries], run: str, unfolded: bool, as_json: bool) -> None:
    from otel_agent.cli.render.run import run_lines

    with opened as source:
        detail = source.run(run)
        previewed = not as_json and detail.run.spans <= _MOST_SPANS_PREVIEWED
        spans = source.spans(detail.run.id) if previewed else []
    if as_json:
        output.show_json(detail)
    else:
        output.show(run_lines(detail, output.width(), folded=not unfolded, spans=spans))


def _show_turns(opened: AbstractContextManager[Queries], run: str, as_json: bool) -> None:
    from otel_agent.cli.render.run import turn_lines

    with opened as source:
        turns = source.turns(run)
    if as_json:
        output.show_json(turns)
    elif turns:
        output.show(turn_lines(turns, output.width()))
    else:
        output.note(
            "This run has no turns; otel_agent.turn() records them. `--step N` shows a model's conversation."
        )


def _show_step(detail: StepDetail, as_json: bool) -> None:
    from otel_agent.cli.render.step import step_lines

    if as_json:
        output.show_json(detail)
    else:
        output.show(step_lines(detail, output.width()))


def _show_request(detail: StepDetail, whole: bool) -> None:
    from otel_agent.analysis.resend import request_of

    row = detail.step
    if row.kind != "model":
        raise UserError(f"Step {row.number} is not a model call. `otel-agent show` numbers the model calls.")
    request = request_of(detail.span, detail.content)
    if request is None:
        raise UserError(
            f"The messages of step {row.number} were not recorded. Switch on the tracer's content capture."
        )
    printed = request.body if whole else request.body[request.history_key]
    output.show_json(printed)
    if request.system_is_apart and not whole:
        output.note(f"The system prompt was sent beside these messages. --request {row.number} prints both.")
    if request.left_out:
        types = safe_line(", ".join(request.left_out), 200)
        output.note(f"Parts of these types cannot be sent again, and are left out: {types}.")
    if detail.content.cut:
        output.note("Some values were cut when they were recorded, so this is not all that the model saw.")
    if has_mask(msgspec.json.encode(printed).decode()):
        output.note("Where this says [masked:...], the model saw the real value.")
