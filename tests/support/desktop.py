import pytest

from support.real import build_home_environment, find_program


@pytest.fixture
def desktop(tmp_path, monkeypatch, configure):
    """An empty home directory, which isolates tests from the developer's editor settings."""
    directory = tmp_path / "Zoë's home"
    for name, value in (build_home_environment(directory) | {"USERPROFILE": str(directory)}).items():
        monkeypatch.setenv(name, value)
    # Neovim has the login shell expand a path with an apostrophe, and under plain `sh` it finds no plugin at all.
    monkeypatch.setenv("SHELL", find_program("bash"))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA", "LOCALAPPDATA", "NVIM_APPNAME"):
        monkeypatch.delenv(name, raising=False)
    return directory


@pytest.fixture
def shop(repo):
    repo.write("billing/money.py", "def prorate(total):\n    return total\n\n\ndef tax(total):\n    return 0\n")
    repo.write("cart.py", "from billing.money import prorate\n\n\ndef refund(order):\n\treturn prorate(order)\n")
    repo.commit("Start the shop")
    return repo
