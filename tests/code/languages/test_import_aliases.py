"""JavaScript imports resolve as the project configures them."""

import pytest

from afterword.code.code_index import CodeIndex
from afterword.workspace.identity import find_workspace
from support.marked import index_project

CONFIGURATIONS = [
    ("#lib/fare", "package.json", '{"imports": {"#lib/*": {"node": "./src/lib/*.js"}}}'),
    ("#money", "package.json", '{"imports": {"#money": "./dist/lib/fare.js"}}'),
    ("tram/x/fare", "package.json", '{"name": "tram", "exports": {"./x/*": {"import": "./dist/lib/*.js"}}}'),
    ("tram/money", "package.json", '{"name": "tram", "exports": {"./money": "./src/lib/fare.ts"}}'),
    ("shared/fare.ts", "deno.jsonc", '{"imports": {"shared/": "./src/lib/"}} // A comment.'),
    ("money", "index.html", '<script type="importmap">{"imports": {"money": "/src/lib/fare.js"}}</script>'),
    ("@/lib/fare", "vite.config.js", "export default { resolve: { alias: { '@': '/src' } } }"),
    ("@/lib/fare", "vite.config.ts", "x({ alias: { '@': fileURLToPath(new URL('./src', import.meta.url)), } })"),
    ("~/fare", "vite.config.mts", "x({ alias: [{ find: /^~\\//, replacement: `${__dirname}/src/lib/` }] })"),
    ("lib/fare", "vite.config.js", "const src = resolve('src')\nconst alias = { lib: join(src, 'lib') }\nx({ alias })"),
    ("money", "webpack.config.js", "x({ alias: { money$: path.resolve(__dirname, 'src', 'lib/fare.ts') } })"),
    ("Lib/fare", "build/webpack.base.conf.js", "x({ alias: { Lib: path.join(__dirname, '../src/lib') } })"),
    ("lib/fare", "vue.config.js", "config.resolve.alias.set('a', resolve('a')).set('lib', resolve('src/lib'))"),
    ("lib/fare", "next.config.js", "config.resolve.alias['lib'] = path.join(__dirname, 'src/lib');"),
    ("@app/fare", "jest.config.js", "x({ moduleNameMapper: { '^@app/(.*)$': '<rootDir>/src/lib/$1' } })"),
    ("$lib/fare", "svelte.config.js", "export default {}"),
    ("$money/fare", "svelte.config.js", "export default { kit: { alias: { '$money/*': 'src/lib/*' } } }"),
    ("~/lib/fare", "nuxt.config.ts", "export default defineNuxtConfig({ srcDir: 'src/' })"),
    ("~~/src/lib/fare", "nuxt.config.ts", "export default defineNuxtConfig({})"),
]


@pytest.mark.parametrize(("specifier", "path", "configuration"), CONFIGURATIONS)
def test_an_alias_resolves_to_its_file(specifier, path, configuration):
    project = (
        f"#- {path}\n{configuration}\n"
        "#- src/lib/fare.ts\nexport function formatFare() {}\n"
        "#- other/fare.ts\nexport function formatFare() {}\n"
        f"#- src/app.ts\nimport {{ formatFare }} from '{specifier}'\nformatFare()\n"
    )
    with index_project(project) as (graph, _):
        assert [(each.path, each.line) for each in graph.find_importers("src/lib/fare.ts")] == [("src/app.ts", 1)]
        assert [(call.target.path, call.certain) for call in graph.find_callers("formatFare")] == [
            ("src/lib/fare.ts", True)
        ]


def test_a_changed_configuration_applies_to_the_next_query(tmp_path):
    for directory in ("old", "new"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "fare.js").write_text("export const fare = 1")
    (tmp_path / "app.js").write_text("import { fare } from '@/fare'")
    index = CodeIndex(find_workspace(tmp_path))
    try:
        for directory in ("old", "new"):
            (tmp_path / "vite.config.js").write_text(f"export default {{ alias: {{ '@': '/{directory}' }} }}")
            index.refresh()
            assert index.create_graph().list_imported_paths("app.js") == [f"{directory}/fare.js"]
    finally:
        index.close()
