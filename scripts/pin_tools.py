"""Write the downloads and checksums of a file of pins: `python scripts/pin_tools.py FILE [TOOL...]`.

Each entry gives a conda-forge `package` and its `version`. A platform without that build is left out.
"""

import json
import sys
from pathlib import Path

from stackgen.adapters.tools.index import look_up
from stackgen.adapters.tools.pins import PLATFORMS
from stackgen.base.errors import ExternalError


def pin(file: Path, names: list[str]) -> None:
    pins = json.loads(file.read_text())
    for entry in (pins[name] for name in names or pins):
        entry["downloads"] = {}
        for platform in PLATFORMS:
            try:
                entry["downloads"][platform] = dict(look_up(entry["package"], entry["version"], platform))
            except ExternalError as error:
                print(error, file=sys.stderr)
    file.write_text(json.dumps(pins, indent=2) + "\n")


if __name__ == "__main__":
    pin(Path(sys.argv[1]), sys.argv[2:])
