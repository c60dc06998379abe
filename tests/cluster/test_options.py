"""Reaching a cluster from the command line, and the samples in its page."""

import datetime
import re
import shlex
from pathlib import Path

import click
import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fleet import FleetError
from fleet.actions.paths import Paths
from fleet.cli import fleet
from fleet.cli.cluster import API_KEY_VARIABLE, cluster_settings
from fleet.cli.flags import with_flags
from fleet.cluster.client import connect
from fleet.cluster.secrets import parse_reference, secret_references
from fleet.inventory.loading import load_inventory
from fleet.playbook.parse import parse_playbook

PAGE = (Path(__file__).parents[2] / "docs/reference/cluster.md").read_text()


def test_there_are_no_settings_without_a_cluster():
    assert cluster_settings({"cluster": None, "tls": False}) is None


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"tls_ca": "ca.pem"}, "--tls-ca needs --cluster"),
        ({"cluster": "https://ann:word@localhost"}, "^--cluster takes HOST:PORT.$"),
        ({"cluster": "localhost:7233", "tls_cert": "a.pem"}, "go together"),
        ({"cluster": "localhost:7233", "worker_timeout": "1s"}, "from 3 s"),
        ({"cluster": "localhost:7233", "api_key_file": "missing"}, "missing: no such file"),
    ],
)
def test_bad_options_are_named(given, said):
    with pytest.raises(FleetError) as raised:
        cluster_settings(given)
    assert re.search(said, with_flags(raised.value.message))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(FleetError, match="needs the extra `cluster`"):
        cluster_settings({"cluster": "localhost:7233"})


def test_a_secret_is_offered_only_by_reference():
    assert parse_reference("command:vault get a:b").value == "vault get a:b"
    with pytest.raises(FleetError, match="env:NAME") as refused:
        parse_reference("hunter2")
    assert "hunter2" not in refused.value.message


def certificate(folder, name):
    key, subject = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={name}"),
    )
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    made = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    public, private = folder / f"{name}.pem", folder / f"{name}.key"
    public.write_bytes(made.public_bytes(pem))
    private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return public, private


async def test_the_client_certificate_and_api_key_reach_only_a_trusted_server(
    tmp_path, monkeypatch
):
    (ca, server_key), (cert, key) = certificate(tmp_path, "cluster"), certificate(tmp_path, "ann")
    seen = []

    async def answer(request, context):
        seen.append(
            (dict(context.invocation_metadata())["authorization"], *context.peer_identities())
        )
        return b""

    class Everything(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.unary_unary_rpc_method_handler(answer)

    server = grpc.aio.server(handlers=[Everything()])
    credentials = grpc.ssl_server_credentials(
        [(server_key.read_bytes(), ca.read_bytes())], cert.read_bytes(), require_client_auth=True
    )
    address = f"127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
    monkeypatch.setenv(API_KEY_VARIABLE, "key-of-the-cluster")
    given = {"cluster": address, "tls_cert": cert, "tls_key": key, "tls_server_name": "cluster"}
    await server.start()
    try:
        with pytest.raises(FleetError, match=f"{address} cannot be reached: .* trusted CA$"):
            await connect(cluster_settings({**given, "tls_ca": cert}))
        with pytest.raises(FleetError, match="is for another name"):
            await connect(cluster_settings({**given, "tls_ca": ca, "tls_server_name": "other"}))
        assert seen == []
        await connect(cluster_settings({**given, "tls_ca": ca}))
    finally:
        await server.stop(None)
    assert set(seen) == {("Bearer key-of-the-cluster", b"ann")}


def test_the_commands_in_the_page_parse():
    lines = re.findall(r"^fleet .*", PAGE, re.MULTILINE)
    assert lines
    for line in lines:
        command, arguments = fleet, shlex.split(line, comments=True)[1:]
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), arguments.pop(0))
        command.make_context(line, arguments)


def test_the_page_has_every_option_and_a_valid_inventory(tmp_path):
    worker = fleet.get_command(click.Context(fleet), "worker")
    assert [each.name for each in worker.params if f"`{each.opts[0]}" not in PAGE] == []
    (tmp_path / "pool.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    hosts = load_inventory([str(tmp_path / "pool.yaml")]).hosts.values()
    assert {host.site for host in hosts} == {"london", "pune"}


def references_in(step, folder):
    playbook = parse_playbook(f"steps: [{step}]", "playbook.yaml", Paths(folder))
    return [(each.source, each.value) for _, each in secret_references(playbook)]


def test_a_written_sudo_password_is_not_sent_to_the_cluster(tmp_path):
    with pytest.raises(FleetError, match="this secret's own value"):
        references_in("{run: {command: id, become: true, become_password: hunter2}}", tmp_path)


def test_the_references_of_a_command_are_checked_before_it_is_sent(tmp_path):
    step = "{run: {command: id, become: true, become_password: {env: SUDO}, stdin: {env: IN}}}"
    assert references_in(step, tmp_path) == [("env", "SUDO"), ("env", "IN")]
    assert references_in("{run: {command: cat, stdin: plain text}}", tmp_path) == []
