"""The Linux back end: AT-SPI, spoken over D-Bus through the SSH connection."""
