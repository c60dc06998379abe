"""Parsing, checking and running playbooks."""
