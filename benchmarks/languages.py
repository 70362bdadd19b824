"""Times the code questions for each language of a repository, through the CLI, ACP, MCP and LSP.

Prints the median and the maximum milliseconds. LSP has no such questions, so it gets an edit followed by a request.
"""

import argparse
import asyncio
import os
import random
import statistics
import time
from contextlib import closing
from pathlib import Path

from mcp import Client, StdioServerParameters

from afterword.code.caching import group_pairs
from afterword.code.code_index import CodeIndex
from afterword.code.languages import detect_language
from afterword.workspace.identity import find_workspace
from driver import start_proxy, use_empty_data_directory
from interfaces import start_language_server
from timing import AFTERWORD, run_program, time_call

QUESTIONS = ("where", "callers", "references", "impact")


def sample_definitions(root, languages, count):
    """Builds the index. Returns `count` definitions by language, for each of `languages` that the repository has."""
    with closing(CodeIndex(find_workspace(root))) as index:
        index.refresh()
        groups = group_pairs(
            (language, definition)
            for path in sorted(index.list_paths())
            if (language := detect_language(path) or "script") in languages
            for definition in index.list_definitions(path)
            if all(part.isidentifier() for part in definition.name.split("."))
        )
    return {language: random.Random(0).choices(group, k=count) for language, group in groups.items()}


def time_cli(root, definitions):
    return {
        question: [time_call(run_program, root, AFTERWORD, question, each.symbol) for each in definitions]
        for question in QUESTIONS
    }


def time_acp(root, definitions):
    with start_proxy(root) as proxy:
        proxy.prompt("Hello", session := proxy.editor.new_session())
        times = {
            question: [time_call(proxy.editor.prompt, session, f"/{question} {each.symbol}") for each in definitions]
            for question in QUESTIONS
        }
        for each in definitions:
            proxy.prompt(f"Where is {each.symbol} used?")
        return times | {"prompt": proxy.milliseconds[1:]}


def time_mcp(root, definitions):
    async def time_questions():
        async with Client(StdioServerParameters(command=AFTERWORD, args=["mcp"], cwd=root, env=os.environ)) as client:

            async def time_question(question, definition):
                start = time.perf_counter()
                result = await client.call_tool("code", {"question": question, "target": definition.symbol})
                assert not result.is_error, result
                return (time.perf_counter() - start) * 1000

            await time_question("where", definitions[0])
            return {question: [await time_question(question, each) for each in definitions] for question in QUESTIONS}

    return asyncio.run(time_questions())


def time_lsp(root, definitions):
    with start_language_server(root) as send_message:

        def time_after_edit(method, definition):
            text, document = (root / definition.path).read_text("utf-8"), {"uri": (root / definition.path).as_uri()}
            column = max(text.split("\n")[definition.line - 1].find(definition.name.rpartition(".")[2]), 0)
            opened = document | {"languageId": "", "version": 1, "text": f"{text}\n"}
            send_message("textDocument/didOpen", {"textDocument": opened})
            params = {"textDocument": document, "position": {"line": definition.line - 1, "character": column}}
            milliseconds = time_call(send_message, f"textDocument/{method}", params, id=2)
            send_message("textDocument/didClose", {"textDocument": document})
            return milliseconds

        time_after_edit("hover", definitions[0])
        return {method: [time_after_edit(method, each) for each in definitions] for method in ("hover", "codeLens")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", metavar="REPOSITORY:LANGUAGE,…", help="such as shop:vue,yaml_keys")
    parser.add_argument("--count", type=int, default=5, help="of definitions for each language")
    options = parser.parse_args()
    for target in options.targets:
        directory, _, languages = target.rpartition(":")
        root = Path(directory).resolve()
        with use_empty_data_directory():
            for language, definitions in sample_definitions(root, languages.split(","), options.count).items():
                for name, measure in {"CLI": time_cli, "ACP": time_acp, "MCP": time_mcp, "LSP": time_lsp}.items():
                    cells = (
                        f"{question} {statistics.median(times):4.0f} {max(times):4.0f}"
                        for question, times in measure(root, definitions).items()
                    )
                    print(f"{language:10} {name}  {'   '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
