"""Desktops on loopback to try things on: real servers where installed, or simulated ones."""
