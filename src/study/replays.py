"""Whether a study's runs keep their replays, which make extension exact and can fill a disk."""

import shutil
from pathlib import Path

BUDGET_BYTES = 10e9
SHARE_OF_DISK = 0.25


def whyDropReplays(numBytes: float, studyFolder: Path) -> str | None:
    """Say why replays of this size in all are not kept, or give None if they are."""
    existing = next(folder for folder in (studyFolder, *studyFolder.absolute().parents) if folder.exists())
    held = sum(file.stat().st_size for file in studyFolder.glob("runs/*/checkpoint/replay*") if file.exists())
    room = SHARE_OF_DISK * (shutil.disk_usage(existing).free + held)
    if numBytes <= min(BUDGET_BYTES, room):
        return None
    limit = f"{BUDGET_BYTES / 1e9:g} GB" if room > BUDGET_BYTES else f"{SHARE_OF_DISK:.0%} of the free disk"
    return (
        f"the runs' replays would take {numBytes / 1e9:,.1f} GB, more than {limit}, so each is dropped when its run "
        "ends, and an extension will not be exact; keepReplay=true keeps them"
    )
