"""Real programs, pointed at the scripted model. A missing one fails the test; `scripts/dev.py test` installs them."""

import json
import os
import shutil
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"
PATH = os.pathsep.join(map(str, [TOOLS / "conda/bin", TOOLS / "npm/node_modules/.bin", os.environ["PATH"]]))


def find_program(name):
    path = shutil.which(name, path=PATH)
    assert path, f"{name} is not installed. Run: python3 scripts/dev.py setup"
    return path


def build_harness_environment(model, dsh_home):
    """Harness's web tools ignore the base URL, so they are turned off."""
    dsh_home.mkdir(exist_ok=True)
    (dsh_home / "cordis.patch.yml").write_text(json.dumps([{"id": "tool-web", "disabled": True}]))
    return {
        "DSH_HOME": str(dsh_home),
        "DEEPSEEK_API_KEY": "test-key",
        "DEEPSEEK_BASE_URL": model.url,
        "DSH_TELEMETRY_DISABLED": "1",
    }


def build_home_environment(directory):
    """For a program that keeps state in the home directory. HF_HOME is preserved."""
    directory.mkdir(exist_ok=True)
    cache = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    state = {f"XDG_{name}_HOME": str(directory / name.lower()) for name in ("CONFIG", "DATA", "STATE", "CACHE")}
    return {"HOME": str(directory), "HF_HOME": cache, "PATH": PATH, **state}


def build_opencode_environment(model, home):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "test-key"},
        "models": {"m": {"limit": {"context": 128000, "output": 4096}}},
    }
    config = {"autoupdate": False, "share": "disabled", "lsp": False, "formatter": False, "permission": {"edit": "ask"}}
    config |= {
        "enabled_providers": ["mock"],
        "model": "mock/m",
        "small_model": "mock/m",
        "provider": {"mock": provider},
    }
    disabled_features = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
    return {
        **build_home_environment(home),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in disabled_features},
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "npm_config_offline": "true",
    }
