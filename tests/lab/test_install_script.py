"""scripts/install-without-services, on a pretend system with a pretend apt."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/install-without-services"
WANTS = "etc/systemd/system/multi-user.target.wants"

# As a package's postinst does: enable its service, and start it unless the policy forbids that.
APT = f"""#!/bin/sh
case "$*" in
    *--simulate*nonesuch*) exit 100 ;;
    *update* | *--simulate*) exit 0 ;;
esac
cd "$DPKG_ROOT"
ln -s /lib/systemd/system/xrdp.service {WANTS}/xrdp.service
ln -s ../init.d/xrdp etc/rc2.d/S01xrdp
usr/sbin/policy-rc.d xrdp start
[ $? = 101 ] || touch started
exit $APT_STATUS
"""


@pytest.mark.parametrize(
    ("packages", "apt_status", "status"),
    [(["xrdp"], 0, 0), (["xrdp"], 100, 100), (["nonesuch", "xrdp"], 0, 1)],
)
@pytest.mark.parametrize("policy_before", [None, "#!/bin/sh\nexit 0\n"])
def test_no_new_service_runs_or_is_enabled(tmp_path, policy_before, packages, apt_status, status):
    for folder in (WANTS, "etc/rc2.d", "usr/sbin", "run/systemd/system", "bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / WANTS / "cron.service").symlink_to("/lib/systemd/system/cron.service")
    policy = tmp_path / "usr/sbin/policy-rc.d"
    programs = {
        tmp_path / "bin/apt-get": APT,
        tmp_path / "bin/systemctl": '#!/bin/sh\necho "$*" >>"$DPKG_ROOT/systemctl.log"\n',
        policy: policy_before,
    }
    for path, text in programs.items():
        if text:
            path.write_text(text)
            path.chmod(0o755)
    env = {
        "PATH": f"{tmp_path}/bin:{os.defpath}",
        "DPKG_ROOT": str(tmp_path),
        "APT_STATUS": str(apt_status),
    }

    assert subprocess.run(["sh", SCRIPT, *packages], env=env).returncode == status

    assert not (tmp_path / "started").exists()
    assert [each.name for each in (tmp_path / WANTS).iterdir()] == ["cron.service"]
    assert [each.name for each in (tmp_path / "etc/rc2.d").iterdir()] == ["K01xrdp"]
    assert (tmp_path / "systemctl.log").read_text() == "stop xrdp.service\ndaemon-reload\n"
    assert (policy.read_text() if policy.exists() else None) == policy_before
