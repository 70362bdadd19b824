"""Code inside components, templates, notebooks and scripts is indexed on the lines of the real file."""

import json

import pytest

from afterword.code.parsing.extraction import extract_facts, get_searchable_text
from afterword.workspace.files import UnreadableFileError
from support.marked import assert_callers, index_project

FARE_MODULE = """
        #- src/fare.ts
        export function formatFare(cents: number): string { return '' }"""


def test_vue_scripts_and_templates_make_calls():
    assert_callers(
        "formatFare",
        FARE_MODULE
        + """
        #- src/Ticket.vue
        <template>
          <!-- {{ formatFare(0) }} -->
          <p title="formatFare(1)">formatFare(2) isn't code</p>
          <b>{{ formatFare(3) }}</b>  <- certain
          <li v-for="(fare, index) in [formatFare(4)]" :key="index">  <- certain
          <a :class="{
            free: !formatFare(5),  <- certain
          }" #default="{ item }"
             @click="formatFare"  <- certain
             v-on:focus="count++; formatFare(6)" />  <- certain
        </template>
        <script setup lang="ts" generic="T extends Array<number>">
        import { formatFare } from './fare'
        const shown = formatFare(7)  <- certain
        </script>
        <style>b { content: formatFare(8) }</style>
    """,
    )


def test_a_vue_template_may_call_a_method_of_the_options_api():
    assert_callers(
        "saveTicket",
        """
        #- Ticket.vue
        <template><button @click="saveTicket" /></template>  <- possible
        <script>
        export default { methods: { saveTicket() {} } }
        </script>
    """,
    )


def test_svelte_blocks_and_directives_make_calls():
    assert_callers(
        "formatFare",
        FARE_MODULE
        + """
        #- src/Ticket.svelte
        <script lang="ts">
          import { formatFare } from './fare'
          $: shown = formatFare(1)  <- certain
        </script>
        {#if formatFare(2)}  <- certain
          <p>It's {formatFare(3)}</p>  <- certain
        {:else if formatFare(4)}  <- certain
          {#each [formatFare(5)] as { id }, index (id)}  <- certain
            {@const label = formatFare(6)}  <- certain
          {/each}
        {/if}
        {#await formatFare(7) then value}{:catch error}{/await}  <- certain
        <a use:formatFare {...rest}  <- certain
           on:click={() => { formatFare(8) }}>formatFare(9)</a>  <- certain
    """,
    )


def test_astro_front_matter_and_expressions_make_calls():
    assert_callers(
        "formatFare",
        FARE_MODULE
        + """
        #- src/ticket.astro
        ---
        import { formatFare } from './fare'
        const shown = formatFare(1)  <- certain
        ---
        <ul>{fares.map((fare) => (
          <li>It's <br> {formatFare(fare)}</li>  <- certain
        ))}</ul>
        <p>formatFare(2)</p>
    """,
    )


@pytest.mark.parametrize(
    ("extension", "page"),
    [
        ("vue", "<script setup>\nimport FareRow from './FareRow.vue'\n</script>\n<template><fare-row /></template>"),
        ("svelte", "<script>\nimport Row from './FareRow.svelte'\n</script>\n<Row />"),
        ("astro", "---\nimport FareRow from './FareRow.astro'\n---\n<FareRow />"),
    ],
)
def test_a_component_is_a_definition_that_its_tags_call(extension, page):
    with index_project(f"#- FareRow.{extension}\n<b />\n#- Page.{extension}\n{page}") as (graph, _):
        assert [(d.path, d.signature) for d in graph.find_definitions("FareRow")] == [
            (f"FareRow.{extension}", "<FareRow>")
        ]
        assert [(call.line, call.caller, call.certain) for call in graph.find_callers("FareRow")] == [(4, "Page", True)]
        assert [importer.line for importer in graph.find_importers(f"FareRow.{extension}")] == [2]


def test_erb_tags_make_calls():
    assert_callers(
        "Fares.refresh",
        """
        #- lib/fares.rb
        module Fares
          def self.refresh; end
        end
        #- app/views/index.html.erb
        <p>Fares.refresh</p> <%# Fares.refresh %> <%% Fares.refresh %>
        <% rows.each do |row| # A comment. %><%= Fares.refresh -%>  <- certain
        <% end %>
        <%= link_to(
          Fares.refresh) %>  <- certain
    """,
    )


def test_razor_expressions_and_blocks_make_calls():
    assert_callers(
        "Meter.Read",
        """
        #- Meter.cs
        namespace Tram;
        public class Meter { public int Read() => 1; }
        #- Pages/Bill.razor
        @page "/bill"
        @using Tram
        @inject Meter Taxi
        @* @Taxi.Read() *@ <a href="mailto:help@Taxi.Read()">Taxi.Read()</a>
        <p>It's @Taxi.Read(). Thanks.</p>  <- certain
        @if (Taxi.Read() > 0) {  <- certain
            var total = Taxi.Read();  <- certain
            <b>@(Taxi.Read() + 1)</b>  <- certain
        }
        @{ var first = Taxi.Read(); }  <- certain
        <button @onclick="() => Taxi.Read()" />  <- certain
        @code {
            private int Total() => Taxi.Read();  <- certain
        }
    """,
    )


def test_a_razor_component_shares_its_class_with_the_code_behind():
    assert_callers(
        "Bill.Save",
        """
        #- Bill.razor.cs
        public partial class Bill { void Save() {} }
        #- Bill.razor
        <button @onclick="Save" />  <- certain
    """,
    )


def create_notebook(*cells, **json_options):
    outputs = [{"data": {"image/png": "OUTPUT" * 50_000}, "metadata": {"source": "other"}}]
    records = [{"cell_type": kind, "outputs": outputs, "source": source} for kind, source in cells]
    return json.dumps({"cells": records, "metadata": {}}, **json_options)


@pytest.mark.parametrize("indent", [1, None])
@pytest.mark.parametrize("to_source", [lambda code: code.splitlines(True), str], ids=["lines", "string"])
def test_a_notebook_is_cited_by_the_lines_of_its_json(indent, to_source):
    cells = [
        ("markdown", "Calls prose(1)"),
        ("code", "%%bash\nforeign(1)"),
        ("code", '!pip install x\n%time timed("é")\ndef load():\n    return inner()'),
    ]
    text = create_notebook(*((kind, to_source(code)) for kind, code in cells), indent=indent)
    facts, lines = extract_facts("study.ipynb", text), text.split("\n")
    assert sorted(facts.calls) == ["inner", "timed"]
    assert "inner()" in lines[facts.calls["inner"][0].line - 1]
    assert "def load" in lines[facts.definitions[0].line - 1]
    searchable_text = get_searchable_text("study.ipynb", text, facts.definitions)
    assert "prose" in searchable_text
    assert "OUTPUT" not in searchable_text


def test_a_script_is_known_by_its_shebang():
    assert_callers(
        "clean_rides",
        """
        #- rides.py
        def clean_rides(rows): ...
        #- bin/nightly
        #!/usr/bin/env -S python3.14 -u
        from rides import clean_rides
        clean_rides([])  <- certain
        #- bin/hourly
        #!/bin/sh
        clean_rides
        #- NOTES
        clean_rides([])
    """,
    )


def test_an_invalid_notebook_is_skipped_with_its_reason():
    with pytest.raises(UnreadableFileError, match="not a valid notebook"):
        extract_facts("study.ipynb", '<<<<<<< HEAD\n{"cells": []}')
