import pytest

from fleet import FleetError
from fleet.cluster.labels import Labels, gate_key
from fleet.inventory.host import Endpoint, Host, SecretRef
from fleet.redact import Secret

PASSWORD = Secret("the-password-1")


def credential(home, password=PASSWORD, shared=None):
    home.mkdir(exist_ok=True)
    return Labels(gate_key(home, shared), "east", []).credential("ann", password)


def test_knowing_the_password_is_not_enough_to_make_its_label(tmp_path):
    ours, readers = credential(tmp_path / "a"), credential(tmp_path / "b")
    assert ours.label != readers.label and ours.key != readers.key
    assert credential(tmp_path / "a") == ours
    changed = credential(tmp_path / "a", Secret("the-password-2"))
    assert changed.key == ours.key and changed.label != ours.label


def test_a_shared_key_gives_shared_labels_and_must_be_long(tmp_path):
    shared = Secret("0123456789abcdef" * 2)
    assert credential(tmp_path / "a", shared=shared) == credential(tmp_path / "b", shared=shared)
    with pytest.raises(FleetError, match="fewer than 32 characters"):
        gate_key(tmp_path, Secret("guessable-key"))


def test_an_emptied_key_is_not_used(tmp_path):
    gate_key(tmp_path, None)
    (tmp_path / "gate/key").write_text("")
    with pytest.raises(FleetError, match="damaged"):
        gate_key(tmp_path, None)


def test_a_password_is_sole_unless_the_account_has_another(tmp_path):
    hosts = [
        Host("h", Endpoint("h", "ssh", "h", 22, user=user, password=SecretRef("env", variable)))
        for user, variable in [("ann", "A"), ("ann", "A"), ("root", "B"), ("root", "C")]
    ]
    labels = Labels(gate_key(tmp_path, None), "east", hosts)
    assert [labels.credential(user, PASSWORD).sole for user in ("ann", "root")] == [True, False]
