"""The Zed extension. tests/e2e/zed_turn.py loads it in Zed itself. To rebuild its binary, in `zed_extension/`:

python -c "import wasmtime; open('extension.wasm', 'wb').write(wasmtime.wat2wasm(open('extension.wat').read()))"
"""

import json
from importlib.resources import files

import pytest
import wasmtime

from afterword_acp.setup.editors import get_executable_path
from support.peers import run_afterword

SOURCE = files("afterword_acp.setup") / "zed_extension"


def test_the_binary_is_built_from_its_source():
    assert (SOURCE / "extension.wasm").read_bytes() == wasmtime.wat2wasm((SOURCE / "extension.wat").read_text())


@pytest.mark.parametrize(
    ("settings_directory", "data_directory"),
    [
        (".config/zed", ".local/share/zed"),
        (".var/app/dev.zed.Zed/config/zed", ".var/app/dev.zed.Zed/data/zed"),
        ("portable/config", "portable"),
    ],
)
def test_setup_installs_the_extension_and_undo_keeps_other_servers(desktop, settings_directory, data_directory):
    (file := desktop / settings_directory / "settings.json").parent.mkdir(parents=True)
    file.write_text(json.dumps(original := {"agent_servers": {}, "lsp": {"ruff": {}}}))
    run_afterword(desktop, "setup", "zed", "--folder", str(file.parent))
    settings, extension = json.loads(file.read_text()), desktop / data_directory / "extensions/installed/afterword"
    assert settings["lsp"]["afterword"]["binary"] == {"path": get_executable_path(), "arguments": ["lsp", "--git-only"]}
    for name in ("extension.toml", "extension.wasm"):
        assert (extension / name).read_bytes() == (SOURCE / name).read_bytes()

    file.write_text(json.dumps(settings | {"theme": "Ayu"}))
    run_afterword(desktop, "setup", "zed", "--folder", str(file.parent), "--undo")
    assert json.loads(file.read_text()) == original | {"theme": "Ayu"}
    assert not list(extension.iterdir())
