"""Lists in a sentence."""

from collections.abc import Sequence


def listed(words: Sequence[str], last: str = "and") -> str:
    """Such as 'Sr, Ba and K'."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def few(words: Sequence[str], most: int) -> str:
    """List the first `most`, and count the rest."""
    return listed([*words[:most], f"{len(words) - most} more"] if len(words) > most + 1 else words)
