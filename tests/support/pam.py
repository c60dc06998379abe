"""A private PAM account, so that real servers can check a password without a system user."""

from pathlib import Path

from tests.support.needs import lacking


def pam_account(folder, service, user, password):
    """Gives the environment in which `service` admits only this user, through pam_wrapper."""
    module = next(Path("/usr/lib").glob("*/pam_wrapper/pam_matrix.so"), None)
    if module is None:
        lacking("libpam-wrapper")
    services, accounts = folder / "pam.d", folder / "accounts"
    services.mkdir()
    accounts.write_text(f"{user}:{password}:{service}\n", "utf-8")
    rules = [f"{kind} required {module} passdb={accounts}\n" for kind in ("auth", "account")]
    (services / service).write_text("".join(rules) + "session required pam_permit.so\n")
    return {
        "LD_PRELOAD": "libpam_wrapper.so",
        "PAM_WRAPPER": "1",
        "PAM_WRAPPER_SERVICE_DIR": str(services),
    }
