import base64
import hashlib
import ssl

import pytest

from fleet.errors import Code, FleetError
from fleet.inventory.host import Endpoint, TrustPolicy
from fleet.store.pins import Pins
from fleet.transport.trust import Trust

DIGEST = hashlib.sha256(b"one").digest()
FINGERPRINT = "SHA256:" + base64.b64encode(DIGEST).decode().rstrip("=")
either = pytest.mark.parametrize("check", [Trust.check_host_key, Trust.check_certificate])


@pytest.fixture
def trust(tmp_path):
    def make(*policy, via=None, **more):
        endpoint = Endpoint("desk", "vnc", "desk", 1, via=via, trust=TrustPolicy(*policy, **more))
        return Trust(endpoint, Pins(tmp_path))

    return make


def refused(check, *args):
    with pytest.raises(FleetError) as caught:
        check(*args)
    assert caught.value.code == Code.UNTRUSTED
    return caught.value


@either
def test_first_use_pins_and_refuses_a_change(trust, tmp_path, check):
    check(trust(), "desk", 1, b"one")
    check(trust(), "desk", 1, b"one")
    assert "fleet trust forget desk" in refused(check, trust(), "DESK", 1, b"two").hint
    assert [pin.fingerprint for pin in Pins(tmp_path).all()] == [FINGERPRINT]
    Pins(tmp_path).forget("desk:1")
    check(trust(), "desk", 1, b"two")


def test_another_port_or_tunnel_is_another_machine(trust, tmp_path):
    trust().check_host_key("desk", 1, b"one")
    trust().check_host_key("desk", 2, b"two")
    trust(via=Endpoint("jump", "ssh", "jump", 22)).check_host_key("desk", 1, b"three")
    assert len(Pins(tmp_path).all()) == 3


@either
def test_strict_accepts_only_what_is_pinned(trust, tmp_path, check):
    assert FINGERPRINT in refused(check, trust("strict"), "desk", 1, b"one").hint
    assert Pins(tmp_path).all() == []
    check(trust(), "desk", 1, b"one")
    check(trust("strict"), "desk", 1, b"one")
    refused(check, trust("strict"), "desk", 1, b"two")


@either
@pytest.mark.parametrize(
    "written", [FINGERPRINT, FINGERPRINT[7:] + "=", DIGEST.hex(), DIGEST.hex(":").upper()]
)
def test_a_fingerprint_in_any_spelling_outranks_a_pin(trust, check, written):
    check(trust(), "desk", 1, b"two")
    check(trust("fingerprint", written), "desk", 1, b"one")
    refused(check, trust("fingerprint", written), "desk", 1, b"two")


def test_a_thumbprint_is_for_certificates_only(trust):
    windows = trust("fingerprint", hashlib.sha1(b"one").digest().hex(" "))
    windows.check_certificate("desk", 1, b"one")
    refused(windows.check_host_key, "desk", 1, b"one")


@either
def test_none_accepts_a_change_and_pins_nothing(trust, tmp_path, check):
    check(trust("none"), "desk", 1, b"one")
    check(trust("none"), "desk", 1, b"two")
    assert Pins(tmp_path).all() == []


def test_an_authority(trust, tmp_path):
    path = tmp_path / "ca.pem"
    path.write_text("not a certificate")
    refused(trust("ca", ca=path).check_host_key, "desk", 1, b"one")
    with pytest.raises(FleetError, match=r"ca\.pem") as caught:
        trust("ca", ca=path).tls_context()
    assert caught.value.code == Code.BAD_REQUEST
    assert trust().tls_context().verify_mode == ssl.CERT_NONE


def test_a_server_may_not_stop_identifying_itself(trust, tmp_path):
    trust().check_unencrypted("desk", 1)
    for demanding in (trust("strict"), trust("fingerprint", FINGERPRINT), trust("ca", ca=tmp_path)):
        refused(demanding.check_unencrypted, "desk", 1)
    trust().check_certificate("desk", 1, b"one")
    assert "no longer" in refused(trust().check_unencrypted, "desk", 1).message
    trust("none").check_unencrypted("desk", 1)


def test_a_damaged_pin_is_not_replaced(trust, tmp_path):
    trust().check_host_key("desk", 1, b"one")
    (path,) = (tmp_path / "pins").glob("*.json")
    path.write_text("{")
    assert "damaged" in refused(trust().check_host_key, "desk", 1, b"two").message
