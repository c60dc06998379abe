"""Phrases that messages in several packages share."""


def counted(count: int, noun: str, *, commas: bool = True) -> str:
    """Such as `1 host` or `1,200 hosts`. Step names and audit details have no `commas`."""
    number = f"{count:,}" if commas else count
    return f"{number} {noun}{'s' * (count != 1)}"
