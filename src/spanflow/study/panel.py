"""panel.csv: a row a channel."""

from pathlib import Path

import pandas as pd

from spanflow.errors import InputError, choices
from spanflow.formats.sheets import numbers, read_sheet
from spanflow.imaging.channels import ROLES, Channel

_COLUMNS = ["marker", "file", "channel", "round", "dye", "exposure_ms", "role", "gene"]


def read_panel(path: Path) -> list[Channel]:
    sheet = read_sheet(path, required=("marker",)).reindex(columns=_COLUMNS, fill_value="")
    for column in ("channel", "round", "exposure_ms"):
        sheet[column] = numbers(sheet[column], path)
    channels = []
    for row, entry in sheet.iterrows():
        role = entry["role"].casefold()
        if role and role not in ROLES:
            raise InputError(path, f"'{role}' is not a role.", choices(role, ROLES), f"row {row}")
        channels.append(
            Channel(
                marker=entry["marker"],
                file=entry["file"],
                channel=None if pd.isna(entry["channel"]) else int(entry["channel"]),
                round=1 if pd.isna(entry["round"]) else int(entry["round"]),
                dye=entry["dye"],
                exposure_ms=None if pd.isna(entry["exposure_ms"]) else float(entry["exposure_ms"]),
                role=role,
                gene=entry["gene"],
            )
        )
    markers = pd.Series([channel.marker for channel in channels if channel.is_marker])
    if markers.duplicated().any():
        twice = markers[markers.duplicated()].iloc[0]
        raise InputError(path, f"the marker '{twice}' is given twice.", "Give each its own name.")
    return channels
