"""What gazelab reads from a dataset's ``datapackage.json``, a Frictionless data package."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from analysis.dataset.migrations import migrate_description
from analysis.dataset.schema import FORMAT_VERSION, TABLES
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.drafts import stays_inside
from stimuli_tools.common.files import PACKAGE_FILE
from stimuli_tools.common.settings import validate
from stimuli_tools.common.stored import check_version, read_json


class _Field(BaseModel):
    name: str
    type: Literal["string", "integer", "number", "boolean"]


class _Schema(BaseModel):
    fields: list[_Field]


class Resource(BaseModel):
    """One file. Its rows, bytes and hash may be unknown."""

    name: str
    path: str
    participant: str | None = None
    """Whose samples it holds."""
    rows: int | None = None
    bytes: int | None = None
    hash: str = ""
    columns: _Schema = Field(alias="schema")

    @property
    def sha256(self) -> str:
        return self.hash.removeprefix("sha256:")

    @field_validator("path")
    @classmethod
    def _stay_inside(cls, path: str) -> str:
        if not stays_inside(path):
            raise ValueError(f"'{path}' lies outside the dataset. Restore your backup.")
        return path


class Package(BaseModel):
    """The dataset's description, and its files."""

    gazelab: DatasetInfo
    resources: list[Resource]

    @property
    def tables(self) -> list[Resource]:
        return [resource for resource in self.resources if resource.name in TABLES]


def load_package(folder: Path) -> Package:
    path = folder / PACKAGE_FILE
    values = read_json(path)
    check_version(path, values.get("gazelab") if isinstance(values, dict) else None, FORMAT_VERSION)
    values["gazelab"] = migrate_description(values["gazelab"])
    listed = values.get("resources")
    if isinstance(listed, list):
        values["resources"] = [resource for resource in listed if _is_ours(resource)]
    return validate(Package, values, path)


def _is_ours(resource: object) -> bool:
    """The user may have described files of their own in the package."""
    return isinstance(resource, dict) and (
        str(resource.get("name")) in TABLES or "participant" in resource
    )
