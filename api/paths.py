"""Where a station keeps its data, unless it says otherwise."""

from platformdirs import user_data_path

DEFAULT_DATA_DIR = user_data_path("swirbox")
