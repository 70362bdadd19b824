"""The message history sent to the model, and its compaction, which drops whole messages and truncates none."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from afterword.errors import UserError
from afterword.text import block
from afterword_acp.builtin_agent.model import Reply
from afterword_acp.jsonrpc import Message

BYTES_PER_TOKEN = 3  # Overestimates the token count of English, code and Chinese.
INPUT_SHARE = 0.75  # The rest of the context window is reserved for output.
OMITTED_RESULT = "This result was left out to fit the context. Ask for a smaller part if you still need it."
INTERRUPTED = "(Interrupted.)"


def estimate_tokens(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // BYTES_PER_TOKEN + 1


@dataclass
class History:
    turns: list[list[Message]] = field(default_factory=list)  # Each starts with the user's message.

    def begin_turn(self, prompt: str) -> None:
        self.turns.append([{"role": "user", "content": prompt}])

    def add_reply(self, reply: Reply) -> None:
        message: Message = {"role": "assistant", "content": reply.text}
        message |= {} if reply.reasoning is None else {"reasoning_content": reply.reasoning}
        self.turns[-1].append(message | ({"tool_calls": reply.calls} if reply.calls else {}))

    def add_result(self, call_id: str, text: str) -> None:
        self.turns[-1].append({"role": "tool", "tool_call_id": call_id, "content": text})

    @property
    def has_answer_text(self) -> bool:
        """Whether the current turn has an assistant message with text."""
        return any(message["role"] == "assistant" and message["content"].strip() for message in self.turns[-1])

    def build_messages(self, *, requires_reasoning: bool) -> list[Message]:
        """DeepSeek refuses a request with tools unless each earlier answer has its `reasoning_content`, even if empty.

        Other endpoints refuse the field itself, so it is sent only if `requires_reasoning` or a reply had it.
        """
        messages = [message for turn in self.turns for message in turn]
        if requires_reasoning or any("reasoning_content" in message for message in messages):
            return [
                {**message, "reasoning_content": message.get("reasoning_content", "")}
                if message["role"] == "assistant"
                else message
                for message in messages
            ]
        return messages

    def erase_purged(self, blank: Callable[[str], str]) -> None:
        """Drops our blocks, which may quote purged text in any form, and applies `blank` to the remaining text."""
        for turn in self.turns:
            turn[0] = _strip_block(turn[0])
            for message in turn:
                for name in filter(message.get, ("content", "reasoning_content")):
                    message[name] = blank(message[name])

    def fit_to_budget(self, token_budget: int) -> bool:
        """Compacts the history to at most `token_budget` tokens. Returns whether anything was removed.

        Old turns are reduced to half the budget at once, so the provider's prefix cache stays valid for many turns.
        """
        if estimate_tokens(self.turns) <= token_budget:
            return False
        if (prompt_tokens := estimate_tokens([_strip_block(self.turns[-1][0])])) > token_budget:
            raise UserError(_format_overflow_error("The prompt", prompt_tokens, token_budget))
        for steps, target in (
            (self._condense_old_turns(), token_budget // 2),
            (self._drop_current_context(), token_budget),
        ):
            while estimate_tokens(self.turns) > target and next(steps, False):
                pass
        if estimate_tokens(self.turns) > token_budget:
            raise UserError(_format_overflow_error("This turn", estimate_tokens(self.turns), token_budget))
        return True

    def _condense_old_turns(self) -> Iterator[bool]:
        """Each step reduces one old turn to its prompt and answer. After that, each step drops the oldest turn."""
        for turn in self.turns[:-1]:
            turn[:] = [_strip_block(turn[0]), {"role": "assistant", "content": turn[-1]["content"]}]
            yield True
        while len(self.turns) > 2:
            del self.turns[0]
            yield True

    def _drop_current_context(self) -> Iterator[bool]:
        """Drops, in order: this turn's earlier tool results, the previous turn, the newest results, and our block."""
        turn = self.turns[-1]
        newest = max((index for index, message in enumerate(turn) if message["role"] == "assistant"), default=0)
        yield from _omit_results(turn[:newest])
        del self.turns[:-1]
        yield True
        yield from _omit_results(sorted(turn[newest:], key=estimate_tokens, reverse=True))
        turn[0] = _strip_block(turn[0])


def _strip_block(prompt: Message) -> Message:
    return prompt | {"content": block.strip_blocks(prompt["content"])}


def _omit_results(messages: list[Message]) -> Iterator[bool]:
    for message in messages:
        if message["role"] == "tool" and len(message["content"]) > len(OMITTED_RESULT):
            message["content"] = OMITTED_RESULT
            yield True


def _format_overflow_error(subject: str, token_count: int, token_budget: int) -> str:
    return (
        f"{subject} is about {token_count:,} tokens, and the model's input limit is {max(token_budget, 0):,}. "
        "Send less, or raise `model_context` if the model's context window is larger."
    )
