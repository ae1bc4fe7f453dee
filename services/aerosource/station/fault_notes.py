"""What the quality check found, in words for the technician."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from aerosource_models.chemistry import total_rank
from aerosource_models.monitoring.findings import Finding


def describe(finding: Finding, size: float, names: Sequence[str]) -> str:
    """A fault's note. It is exported and is part of the episode's digest, so its wording is fixed."""
    *first, last = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    which = f"{', '.join(first)} and {last}" if first else last
    number = "" if np.isnan(size) else f" ({size:.6g})"
    match finding.kind:
        case "silent":
            return f"no readings of {which}"
        case "out of range":
            return f"{which}: outside the possible range{number}"
        case "missing-value code":
            return f"{which}: a logger's code for no value{number}; 'missing_codes' can declare it"
        case "repeated number":
            return f"{which} all hold the same number"
        case "raised limit":
            return f"{which}: non-detects, with a limit above the usual values{number}"
        case "lone spike":
            return f"{which} is {size:.4g} µg/m³, far above its usual level, and nothing else rose"
        case "mass and chemistry disagree" if total_rank(names[0]) is not None:
            return f"{which} is {size:.4g} µg/m³, which the measured species rule out"
        case "mass and chemistry disagree":
            together = " together" if names[1:] else ""
            return f"{which}: {size:.4g} µg/m³{together}, which the measured mass rules out"
        case "unit jump" | "level jump":
            return f"{which}: about {float(f'{size:.1g}'):g} times the usual level"
        case "stuck" if size == 0:
            return f"{which}: stuck at 0" + (", or raised beside one that is" if names[1:] else "")
        case "stuck":
            return f"{which} stay{'' if names[1:] else 's'} the same from sample to sample"
        case "drifting standard":
            return f"the internal standard is {size - 1:+.0%} from its usual level"
        case "sulfur parts from sulfate":
            return f"the ratio of sulfate to sulfur is {size:.2g} times the usual one"
        case "shifted clock":
            others = finding.instruments[1] if len(finding.instruments) > 1 else "the other instruments"
            side = "ahead of" if size > 0 else "behind"
            return f"the clock of {finding.instruments[0]} has moved {abs(size):g} h {side} {others}"


def failure_notes(
    findings: Sequence[Finding], names: Sequence[str], where: Callable[[list[int]], str]
) -> list[tuple[str, str]]:
    """An instrument and a note for each kind of false value. `where` names some rows."""
    alike: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.rows(hindsight=True).any():
            alike[finding.instruments[0], finding.kind].append(finding)
    notes = []
    for (instrument, _), group in alike.items():
        failed = np.flatnonzero(np.any([each.rows(hindsight=True) for each in group], axis=0)).tolist()
        first = min(group, key=lambda each: int((each.since >= 0).argmax()))
        columns = list(compress(names, np.any([each.columns for each in group], axis=0)))
        note = describe(first, float(first.size[(first.since >= 0).argmax()]), columns)
        notes.append((instrument, f"{note}. Taken as missing in {where(failed)}"))
    return notes
