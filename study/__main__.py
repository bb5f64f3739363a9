"""``python -m study`` is ``gazelab``."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python looks in the working folder first, where a user's analysis.py would replace ours.
    if Path(__file__).parents[1] != Path.cwd():
        sys.path = [entry for entry in sys.path if entry not in ("", str(Path.cwd()))]

    from study.cli.app import main

    main()
