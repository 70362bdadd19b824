"""The real `afterword serve` as a child process, with clients for it."""

import os
import re
import subprocess

import httpx2
import openai
from prometheus_client.parser import text_string_to_metric_families

from support.peers import AFTERWORD, TIMEOUT_SECONDS

TOKEN = "serve-token-1"
RULE = "Finance insists that refunds round down to whole cents, never up."
SYMPTOM = "Should refunds round up or down to whole cents?"


class GatewayProcess:
    def __init__(self, directory, upstream, **environment):
        keys = {"AFTERWORD_TOKEN": TOKEN, "AFTERWORD_UPSTREAM_KEY": "upstream-key"}
        command = [*AFTERWORD, "serve", "--upstream", upstream, "--port", "0"]
        self.process = subprocess.Popen(
            command, cwd=directory, env=os.environ | keys | environment, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self.url = re.search(r"at (http://127\.0\.0\.1:\d+)/v1", self.process.stdout.readline())[1]
        self.http = httpx2.Client(
            base_url=self.url, headers={"x-api-key": TOKEN}, timeout=TIMEOUT_SECONDS, trust_env=False
        )
        self.chat = openai.OpenAI(base_url=f"{self.url}/v1", api_key=TOKEN, max_retries=0).chat.completions

    def send_chat(self, *texts, **options):
        """`texts` alternate between the user and the model."""
        return self.chat.create(model="m", messages=build_messages(*texts), **options)

    def get_metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return sum(s.value for f in families for s in f.samples if (s.name, s.labels) == (name, labels))

    def close(self):
        self.process.terminate()
        self.process.wait(TIMEOUT_SECONDS)
        self.process.stdout.close()


def build_messages(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def list_recorded_turns(user):
    episodes = user.project.memory.episodes
    sessions = [episodes.get_session_turns(each.session) for each in reversed(episodes.list_conversations())]
    return [[(turn.asked, turn.answered, turn.outcome) for turn in turns] for turns in sessions]
