"""``gazelab view``: look at a study or a dataset in the browser."""

from typing import Annotated

import typer

from study.cli import console, options


def command(
    data: options.DataPath,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="To listen on.", show_default="any free one")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open it.")] = False,
) -> None:
    """Replay trials, draw areas of interest, and watch the running session, in the browser."""
    import webbrowser

    from study.viewer.server import Viewer

    with Viewer(data, port) as viewer:
        console.out.print(viewer.address)
        console.err.print("Only this computer can open it. Ctrl-C ends it.", style="dim")
        if not no_browser:
            webbrowser.open(viewer.address)
        viewer.wait()
