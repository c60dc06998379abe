"""Runs across several controllers, with Temporal between them. Needs the extra `cluster`."""
