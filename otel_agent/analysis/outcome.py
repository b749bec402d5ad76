"""How a run ended."""

from collections.abc import Callable

import msgspec

from otel_agent.analysis.run import Finding, Node, Outcome
from otel_agent.analysis.wording import error_text
from otel_agent.spans.step import Step


class Verdict(msgspec.Struct):
    outcome: Outcome
    error: str | None = None
    open_step: str | None = None


def judge(nodes: list[Node], findings: list[Finding], is_alive: Callable[[str], bool]) -> Verdict:
    """A failure that the agent handled does not fail its run."""
    tops: list[Step] = []
    opened: list[Step] = []
    stops: list[Step] = []
    for node in nodes:
        step = node.step
        if node.depth == 0:
            tops.append(step)
        if step.end is None:
            opened.append(step)
        if (step.declared or step.ending) and _is_stop(step):
            stops.append(step)
    if stops:
        messages = (
            step.declared.guard_message or step.declared.guard_reason for step in stops if step.declared
        )
        return Verdict("stopped", next(filter(None, messages), stops[0].error_message))

    roots = [top for top in tops if top.parent_id is None] or [top for top in tops if top.remote_parent]
    if failed := next((root for root in roots if root.failed), None) or _failed_last_agent(nodes, roots):
        return Verdict("failed", error_text(failed.error_type, failed.error_message) or None)
    if opened:
        writers = {step.writer for step in opened if step.writer}
        latest = max(reversed(opened), key=lambda step: step.start)
        return Verdict("running" if any(map(is_alive, writers)) else "incomplete", open_step=latest.name)
    if not roots or _awaits_a_root(tops, roots):
        return Verdict("incomplete")
    for root in roots:
        if root.ending == "cancelled" or root.ending == "interrupted":
            return Verdict(root.ending)
    if unmet := next((finding for finding in findings if finding.kind == "unmet_expectation"), None):
        return Verdict("failed", unmet.message)
    return Verdict("ok")


def _is_stop(step: Step) -> bool:
    if step.declared and step.declared.guard_warn_only:
        return False
    return step.ending == "stopped" or bool(step.declared and step.declared.guard_reason)


def _failed_last_agent(nodes: list[Node], roots: list[Step]) -> Step | None:
    """The OpenAI Agents SDK's traces have no status, so their last agent speaks for them."""
    if not roots or "openai_agents" not in roots[0].emitter:
        return None
    agents = [node.step for node in nodes if node.step.kind == "agent" and not node.step.workflow]
    last = max(agents, key=lambda agent: agent.end or 0, default=None)
    return last if last and last.failed and roots[0].end else None


def _awaits_a_root(tops: list[Step], roots: list[Step]) -> bool:
    """Whether some service has sent children only. Under a true root, a lost span is just a gap."""
    if roots[0].parent_id is None:
        return False
    return not {top.service for top in tops} <= {root.service for root in roots}
