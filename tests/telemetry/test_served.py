"""Telemetry through a real `fleet mcp --http`."""

import json

from tests.support.driving import inventory_of, started
from tests.support.waiting import until
from tests.telemetry.backends import attributes, fetch

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TOKEN = "a-token-for-this-test"


async def test_a_call_joins_its_trace_and_shows_in_metrics(
    collector, simulated, tmp_path, monkeypatch
):
    import httpx2
    from mcp import ClientSession
    from mcp.client.streamable_http import streamable_http_client

    monkeypatch.setenv("FLEET_TOKEN", TOKEN)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
    [desktop] = simulated(1).hosts.values()
    inventory_of(tmp_path, lobby=desktop)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with started("mcp", "--http", "--port", 0, "--json", cwd=tmp_path) as server:
        urls = json.loads(server.stdout.readline())
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as client,
            streamable_http_client(urls["mcp"], http_client=client) as streams,
            ClientSession(*streams[:2]) as session,
        ):
            await session.initialize()
            meta = {"traceparent": f"00-{TRACE}-{SPAN}-01"}
            await session.call_tool("dvv_open", {"hostId": "lobby"}, meta=meta)
            page = fetch(urls["metrics"], headers=headers).decode()
        runs = until(lambda: [span for span in collector.spans if span.name == "run"])
    assert {(run.trace_id.hex(), run.parent_span_id.hex()) for run in runs} == {(TRACE, SPAN)}
    assert attributes(runs[0])["fleet.surface"] == "mcp"
    [connected] = (line for line in page.splitlines() if 'state="connected"' in line)
    assert connected.endswith(" 1.0")
