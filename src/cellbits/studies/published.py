"""The numbers that the papers report, to set beside ours."""

import pandas as pd

from cellbits.project import project_root


def published(name: str) -> pd.DataFrame:
    """The table ``data/published/<name>.csv``."""
    return pd.read_csv(project_root() / "data" / "published" / f"{name}.csv")
