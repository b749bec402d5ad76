import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_agent.privacy.masker import masker_for
from otel_agent.server.errors import Refusal
from otel_agent.server.intake import Intake, SharedCommits
from otel_agent.server.metrics import Metrics
from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.store.views import StoreUnavailable
from tests.server.sample import agent_run, protobuf
from tests.support.programs import eventually


def commit_during_a_slow_one(add, batches):
    """Each batch's error, or None. They all arrive while another commit is under way."""
    entered, go_on = threading.Event(), threading.Event()

    def slow_at_first(spans):
        if spans != ["first"]:
            return add(spans)
        entered.set()
        go_on.wait(60)

    commits = SharedCommits(slow_at_first)
    with ThreadPoolExecutor(8) as senders:
        senders.submit(commits.commit, ["first"])
        entered.wait(60)
        waiting = [senders.submit(commits.commit, batch) for batch in batches]
        eventually(lambda: len(commits._waiting) == len(batches))
        assert not any(request.done() for request in waiting)
        go_on.set()
    return [request.exception() for request in waiting]


def test_requests_that_wait_share_one_commit():
    added = []
    assert commit_during_a_slow_one(added.append, [["a"], ["b", "c"], ["d"]]) == [None] * 3
    assert [sorted(batch) for batch in added] == [["a", "b", "c", "d"]]


def test_one_requests_fault_does_not_fail_those_that_shared_its_commit():
    added = []

    def add(spans):
        if "bad" in spans:
            raise ValueError
        added.extend(spans)

    errors = commit_during_a_slow_one(add, [["a"], ["bad"], ["c"]])
    assert [type(error) for error in errors] == [type(None), ValueError, type(None)]
    assert sorted(added) == ["a", "c"]


@pytest.mark.parametrize("fault", [StoreUnavailable("The disk is full."), OSError("unforeseen")])
def test_a_storage_fault_asks_for_a_retry(home, contained_faults, fault):
    def add(spans):
        raise fault

    intake = Intake(add, masker_for(home), Metrics(None))
    with pytest.raises(Refusal) as refused, intake.share() as share:
        intake.accept(protobuf(agent_run()), decode_protobuf, share)
    assert (refused.value.status, refused.value.headers) == (503, {"Retry-After": "1"})
    assert contained_faults == ([] if isinstance(fault, StoreUnavailable) else [fault])
    contained_faults.clear()
