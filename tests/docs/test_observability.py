"""A run with a dialog on one desktop and a takeover on another, in Jaeger and in Prometheus."""

import json
import re
import time

from tests.conftest import factory
from tests.docs.pages import runs
from tests.support.driving import inventory_of, typed
from tests.support.waiting import until
from tests.telemetry.backends import Collector, Jaeger, Prometheus, serving

PLAYBOOK = f"""
name: Register asset tags
hosts: all
steps:
  - {{wait: {{text: Asset tag}}, measure: ready}}
  - type: {{text: {"a" * 600}, wpm: 60}}
"""


def drawn(tree):
    """Each span's path in the page's drawing, with the events that are written beside it."""
    spans, path = {}, []
    for line in tree.splitlines():
        indent, name, note = re.fullmatch(r"(\W*)(.+?)(?:  +(.*))?", line).groups("")
        path[len(indent) // 3 :] = [name]
        events = []
        for word in re.findall(r"\w*(?:\.\w+)+", note):
            events.append(events[-1].rpartition(".")[0] + word if word[0] == "." else word)
        spans[tuple(path)] = set(events)
    return spans


def shown(trace):
    """The same of a trace in Jaeger, with all hosts as one."""
    by_id, spans = {span["spanID"]: span for span in trace["spans"]}, {}

    def path(span):
        above = [name for each in span["references"] for name in path(by_id[each["spanID"]])]
        return (*above, span["operationName"])

    for span in by_id.values():
        events = {field["value"] for log in span["logs"] for field in log["fields"]}
        spans.setdefault(path(span), set()).update(events)
    return spans


@runs("observability", commands="export OTEL", tree="└─ host", query="last_over_time")
def test_the_trace_and_the_count_of_takeovers(reader, desktops, commands, tree, query):
    fenced, taken, collector = desktops("tigervnc"), desktops("x11vnc"), Collector()
    inventory_of(reader.folder, fenced=fenced, taken=taken)
    reader.save(PLAYBOOK, "playbook.yaml")
    fenced.form.tell("dialog_after", 2)
    with serving(collector) as url:
        reader.save(commands.adapted({"http://localhost:4318": url}), "commands.sh")
        run = reader.start("sh commands.sh > run.json")
        until(lambda: typed(taken.form.events()), 60)
        taken.xdotool("mousemove", *taken.form.where("blank"))
        assert run.child.wait(60) == 1
    result = json.loads((reader.folder / "run.json").read_text())
    assert result["summary"] == {"failed": 1, "yielded": 1}

    with factory(Jaeger) as start:
        jaeger = start()
        jaeger.take(collector)
        until(lambda: len(jaeger.trace(result["trace_id"])["spans"]) == len(collector.spans))
        spans = shown(jaeger.trace(result["trace_id"]))
    assert spans.keys() == drawn(tree.text).keys()
    for path, events in drawn(tree.text).items():
        assert events <= spans[path], path

    with factory(Prometheus) as start:
        prometheus, now = start({}), int(time.time() * 1000)
        lasting = {"__name__": "fleet_takeovers_total", "instance": "a server"}
        prometheus.write([(lasting, 50, now - 62 * 60_000), (lasting, 53, now - 60_000)])
        assert prometheus.query(query.text) == {None: 3}
        prometheus.take(collector)
        assert prometheus.query(query.text) == {None: 4}
