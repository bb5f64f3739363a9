"""What the page may ask. Each answer comes from one function of the modules beside this one."""

import io
from pathlib import Path
from typing import Any, TypeVar

from flask import Flask, Response, abort, request, send_file
from pydantic import BaseModel
from pydantic_core import to_json

from stimuli_tools.common.errors import GazelabError, InputError
from stimuli_tools.common.settings import validate
from study.viewer import areas, gaze, live, overview, pictures
from study.viewer.source import Source

MAX_REQUEST_BYTES = 20_000_000
M = TypeVar("M", bound=BaseModel)


def create_app(source: Source) -> Flask:
    app = Flask(__name__, static_folder=Path(__file__).with_name("page"), static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    watcher = live.Watcher(source.study)
    questions = {
        "GET about": lambda: overview.about(source),
        "GET tables": lambda: overview.tables(source),
        "GET trial": lambda: gaze.trial(source, _asked(gaze.Key)),
        "POST heat": lambda: gaze.heat_maps(source, _asked(gaze.Groups)),
        "POST exclude": lambda: overview.exclude(source, _asked(overview.Exclusion)),
        "POST export": lambda: overview.export(source),
        "GET images": lambda: areas.images(source),
        "GET areas": lambda: areas.of_image(source, request.args["image"]),
        "PUT areas": lambda: areas.save(source, _asked(areas.Change)),
        "GET sessions": watcher.sessions,
        "GET session": lambda: watcher.sheet(request.args["folder"]),
        "GET gaze": lambda: watcher.gaze(request.args["folder"]),
    }

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.route("/api/<name>", methods=["GET", "POST", "PUT"])
    def answer(name: str) -> Response:
        return _json((questions.get(f"{request.method} {name}") or abort(404))())

    @app.get("/image")
    def image() -> Response:
        file = source.now().image_files.get(request.args["name"]) or abort(404)
        return _picture(file)

    @app.get("/session-image")
    def session_image() -> Response:
        return _picture(watcher.image_file(request.args["folder"], request.args["name"]))

    @app.post("/figure")
    def figure() -> Response:
        asked = _asked(pictures.FigureOf)
        content = io.BytesIO(pictures.figure(source, asked))
        return send_file(content, as_attachment=True, download_name=f"figure.{asked.format}")

    @app.errorhandler(GazelabError)
    @app.errorhandler(OSError)
    def refuse(error: Exception) -> tuple[Response, int]:
        return _json({"error": str(error)}), 409 if isinstance(error, areas.ConflictError) else 400

    return app


def _asked(model: type[M]) -> M:
    values = request.args.to_dict() if request.method == "GET" else request.get_json()
    if not isinstance(values, dict):
        raise InputError("The request holds no JSON object.")
    return validate(model, values, "The request")


def _json(value: Any) -> Response:
    text = to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=_plain)
    return Response(text, mimetype="application/json")


def _plain(value: Any) -> Any:
    """What is left is one of NumPy's numbers, or a missing value of pandas."""
    return value.item() if hasattr(value, "item") else None


def _picture(file: Path) -> Response:
    return Response(pictures.encoded(file), mimetype="image/jpeg")
