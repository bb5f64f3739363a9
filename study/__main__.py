"""``python -m study`` is the ``gazelab`` command."""

from study.cli.app import main

main()
