"""The data directory and its `config.toml`. Settings are never read from a workspace."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterword.errors import UserError

MIN_PROMPT_BUDGET = 1000


@dataclass(frozen=True)
class Settings:
    """The keys of `config.toml`, with their defaults."""

    agent: list[str] = field(default_factory=list)
    record: bool = True
    prompt_budget: int = 8000
    conversation_budget: int = 60_000
    recall_deadline_ms: int = 2000
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    harness_uploads: bool = False
    distill_per_day: int = 0
    model_url: str = ""
    model: str = ""
    model_context: int = 32_000
    model_steps: int = 20
    pipelines_url: str = "https://app.harness.io"
    pipelines_project: str = ""


def get_data_directory() -> Path:
    """The directory for all data and configuration: AFTERWORD_HOME or the platform default. Creates it if missing."""
    if override := os.environ.get("AFTERWORD_HOME"):
        directory = Path(os.path.expanduser(override)).absolute()
    else:
        from platformdirs import user_data_path

        directory = user_data_path("afterword", appauthor=False)
    try:
        return create_private_directory(directory)
    except OSError as error:
        raise UserError(
            f"Cannot create the data directory {directory} ({error.strerror}). "
            "Set AFTERWORD_HOME to a writable directory."
        ) from error


def create_private_directory(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def get_config_path() -> Path:
    return get_data_directory() / "config.toml"


def load_settings() -> Settings:
    path = get_config_path()
    document = _read_toml(path) if path.exists() else {}
    values: dict[str, Any] = {}
    for key, value in document.items():
        name = key.lower().replace("-", "_")
        if message := (f"`{name}` is set twice." if name in values else _find_setting_error(name, value)):
            raise UserError(f"{path}: {message}")
        values[name] = value
    record = os.environ.get("AFTERWORD_RECORD", "").strip().lower()
    if record in ("0", "false", "no", "off"):
        values["record"] = False
    elif record not in ("", "1", "true", "yes", "on"):  # An unknown value was probably meant to turn recording off.
        raise UserError(f"AFTERWORD_RECORD must be 0 or 1, not {record!r}.")
    return Settings(**values)


def _find_setting_error(name: str, value: Any) -> str | None:
    defaults = vars(Settings())
    if name not in defaults:
        return f"there is no setting `{name}`. The settings are {', '.join(defaults)}."
    expected_type = type(defaults[name])
    if type(value) is not expected_type or (expected_type is list and not all(isinstance(part, str) for part in value)):
        expected = {bool: "true or false", int: "an integer", str: "a string", list: "a list of strings"}[expected_type]
        return f"`{name}` must be {expected}, not {value!r}."
    minimum = MIN_PROMPT_BUDGET if name.endswith("_budget") else 1 if defaults[name] else 0
    if expected_type is int and value < minimum:
        return f"`{name}` must be at least {minimum}, not {value}."
    return None


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid UTF-8 TOML: {error}") from error
