"""Numbers, lists and suggestions as messages word them."""

from __future__ import annotations


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"


def listed(names: list[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def nearest(word: str, choices: list[str]) -> str:
    """A sentence that suggests the closest choice, or nothing."""
    from difflib import get_close_matches

    return "".join(f" Did you mean {each}?" for each in get_close_matches(word, choices, 1))
