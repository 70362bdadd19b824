import json
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from afterword.config import Settings
from afterword.memory.catalog.embedder import WEIGHT_FILES
from support.model import ScriptedModel
from support.peers import ScriptedAgent, ScriptedEditor
from support.repository import Repository
from support.user import User

pytest_plugins = ["support.desktop"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own data directory, and sees none of the developer's keys or git settings."""
    directory = tmp_path / "afterword-home"
    monkeypatch.setenv("AFTERWORD_HOME", str(directory))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("AFTERWORD_TEAM_URL", raising=False)
    for name in ("AFTERWORD_RECORD", "DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL", "DSH_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return directory


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "shop")


@pytest.fixture(scope="session")
def embedding_model():
    """The directory of the real default model, downloaded once."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name = Settings().embedding_model
    files = [
        try_to_load_from_cache(name, file) or hf_hub_download(name, file)
        for file in ("tokenizer.json", WEIGHT_FILES[0])
    ]
    return Path(files[0]).parent


@pytest.fixture
def configure(home, embedding_model):
    """Writes config.toml. The model is given as a directory, which spares each test a lookup in the hub's cache."""

    def write_config(**values):
        home.mkdir(mode=0o700, exist_ok=True)
        values = {"embedding_model": str(embedding_model), "recall_deadline_ms": 60_000} | values
        (home / "config.toml").write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items()))

    write_config()
    return write_config


@pytest.fixture
def user(repo, configure):
    """A user of `repo` who calls the runtime directly."""
    return User(repo.root)


@pytest.fixture
def agent():
    with closing(ScriptedAgent()) as scripted:
        yield scripted


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted
        scripted.shutdown()


@pytest.fixture
def open_editor(configure):
    """Starts `afterword acp` as an editor does, and closes it after the test."""
    with ExitStack() as editors:
        yield lambda *arguments, **options: editors.enter_context(closing(ScriptedEditor(*arguments, **options)))
