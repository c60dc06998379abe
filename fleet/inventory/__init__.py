"""Hosts, groups and the secrets that they refer to."""
