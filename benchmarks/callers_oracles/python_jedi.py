"""Prints the target that Jedi resolves for each name. Usage, in the project's root: python_jedi.py DIRECTORY..."""

import sys
from pathlib import Path

import jedi

ROOT = Path.cwd()


def iterate_reference_rows(path, project):
    script = jedi.Script(path=path, project=project)
    for name in script.get_names(all_scopes=True, definitions=True, references=True):
        # From a method or a parameter, `goto` jumps to the base class's member with that name.
        is_declaration = name.get_line_code()[: name.column].endswith(("def ", "class ")) or name.type == "param"
        for target in [name] if is_declaration else script.goto(name.line, name.column, follow_imports=True):
            if target.type == "param" or (target.module_path, target.line, target.column) == (
                ROOT / path,
                name.line,
                name.column,
            ):
                location = "declaration:0"
            elif target.module_path and target.module_path.is_relative_to(ROOT):
                location = f"{target.module_path.relative_to(ROOT)}:{target.line}"
            else:
                location = "library:0"
            yield f"{path}:{name.line}\t{location}\t{target.name}"


if __name__ == "__main__":
    project = jedi.Project(ROOT)
    for directory in sys.argv[1:]:
        for path in sorted(Path(directory).rglob("*.py")):
            print("\n".join(iterate_reference_rows(path, project)))
