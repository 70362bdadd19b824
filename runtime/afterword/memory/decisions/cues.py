"""Scores a sentence as a decision: a logistic model over English and Chinese cue phrases.

`benchmarks/fit_decisions.py` fits `weights.json`. Run it after changing a pattern.
"""

import json
import math
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

_LEAD = (
    r"^(?:(?:ok(?:ay)?|yes|yeah|yep|no|so|and|but|also|oh|btw|again|then|now|next|just|first|please|pls|plz|great|"
    r"actually|fyi|ps)\b[ ,:-]*)*"
)
_TASK_VERB = (
    r"(?:add|adjust|build|change(?! of)|check|clean|continue|convert|create|debug|delete|do(?! not)|explain|find"
    r"|finish|fix|"
    r"generate|give|go(?! with)|help|implement|install|investigate|list (?:the|all)|look|make(?! sure)|move|open"
    r"|read|refactor"
    r"|remove|rename|"
    r"review|rewrite|run|show|start|summari[sz]e|take|tell|test|try|update|write)\b"
)
_PROJECT = r"this (?:repo\w*|project|codebase)"
_PAST_VERB = r"\w+[^e]ed|been|seen|saw|said|got|had|did|made|thought|heard|knew|was|ran|came|went"
_NON_VERB = r"mind|the|an?|up|down|from|in|on|by|with|to|at|for|before|after|both|more|less|just|again"
_UNIT = (
    r"(?:ms|s|secs?|seconds?|minutes?|hours?|days?|weeks?|months?|years?|times|attempts|retries|rows|[kmg]b|char\w*)"
)

# Matched against one lower-case sentence.
_SENTENCE_CUES = {
    "duration": r"\b(?:from (?:now|here) on|going forward|^in (?:the )?future|henceforth|as a rule|house rule)\b"
    rf"|\b(?:in|for) {_PROJECT}\b|以后|今后|从现在起|从今|往后|(?:这个|本)(?:项目|仓库)",
    "remember": rf"{_LEAD}(?:remember|(?:keep|bear|have) in mind|don'?t forget|note that|fyi|for the record|rule:)"
    r"|^请?记住[^了]|记得|别忘了|注意[，：:]",
    "absolute": r"\b(?:always|never(?! mind)|(?:don'?t|not) ever|under no)\b"
    rf"(?! (?:\w+[^s]s|{_PAST_VERB}|the|an?)\b)"
    r"|永远|始终|绝不",
    "universal": r"\b(?:everywhere|anywhere|every|whenever|wherever|all (?:new|of our|our)|any new|by default"
    r"|defaults? to)\b"
    r"|每次|每个|所有|任何|全部|默认|都[用要得走是]",
    "prohibition": rf"(?:{_LEAD}|[,;:-] (?:and |but |so )?)(?:don'?t|do not|never(?! mind)|avoid|stop \w+ing|no more)\b"
    r"|(?:^|[,;-] )no (?!i\b|it|that|the|we|wait|need|idea|problem|worries|thanks|\w+ that|\w+ing|\w+_)\w"
    r"|不要(?![急紧])"
    r"|别[用再改写加]"
    r"|不许|不准",
    "directive": rf"{_LEAD}(?:always|never(?! mind)|only|use|prefer|keep|stick (?:to|with)|make sure|ensure|treat"
    r"|pin|cap|"
    r"leave)\b(?! (?:the|this|that|it|\w+ing)\b)|^(?:请|尽量|优先|只)?(?:使?用|保[持留])",
    "modal": r"\b(?:should|(?:has|have|needs?) to be|supposed to|ought to)\b|应该|应当|要用",
    "obligation": r"\b(?:must|mandatory|required|(?:not )?allowed|forbidden|banned|off limits)\b"
    r"|必须|务必|只能|不允许|一律|统一(?!一下)|禁止|严禁",
    "negated_modal": r"\b(?:should(?:n'?t| not| never| only)|must(?:n'?t| not| never)|we (?:do not|don'?t) "
    r"(?:want|need)|don'?t think we|not (?:expected|supposed|meant))\b|不应|不能|不需要",
    "convention": r"(?<!can )(?<!if )(?<!ould )(?<!ure )\bwe (?:(?:also|only|always|never|all|now|still|don'?t"
    r"|do not) )*(?:use|prefer|keep|follow|"
    r"support|deploy|store|write|accept|allow|name|put|ship|install|target|run|log|release|squash|pin|handle|treat)\b"
    r"|\bour (?:\w+ ){0,2}(?:convention|policy|standard|style|rule|format)\b|\bi (?:always |never )?prefer\b"
    r"|我们(?:这里|项目|团队)?[都只不]?(?:使?用|采用|支持)|约定|规范是|规定",
    "reason": r"\b(?:because|since|that'?s why|so that|otherwise|as (?:we|it|they)|due to|the reason|insists?|"
    r"requires?|(?:rel(?:y|ies)|depends?|match(?:es)?) on|risk|too (?:slow|much|many|strict|\w+ive)|"
    r"would (?:break|hide|leak)|complexity|complain\w*|signed off)\b"
    r"|, the (?:\w+ ){1,2}(?:can'?t|cannot|only|needs)\b|因为|由于|否则|不然|要求|避免|以免",
    "contrast": r"\b(?:instead|rather)\b|(?:,| -|—| and) (?:and )?(?:not|never) \w|而不是|而非|，不[要用是]",
    "intent": r"\b(?:on purpose|deliberate\w*|intended|intentional\w*|by design|source of truth|decided|decision|"
    r"agreed|settled|choo?sed?|non-negotiable|full stop|overriding|principle|the rule|(?:we're|we are|we'll"
    r"|let'?s) go\w* with)\b"
    r"|决定|故意|定了|为准|就用",
    "reversal": r"\b(?:change of plans?|changed (?:my|our) minds?|forget what|scratch that|no longer|(?:don'?t"
    r"|do not) .{3,40} any ?more|"
    r"we(?:'ve| have| are|'re)? (?:migrat|mov|switch|chang|dropp|remov|stopp)(?:ed|ing)|retired|after all|amendment)\b"
    r"|\b(?:switch|put|bump|raise|lower) .{2,30} (?:back|to)\b|不算了|改[用为成]|不再|换成|作废",
    "verdict": r"\b(?:is|are|it's|that's) (?:fine|ok|okay|acceptable|enough|not correct|incorrect)\b|\bfor now\b"
    r"|\b(?:stays?|wins?)\b|就行|即可|暂时|先不",
    "limit": r"\b(?:at most|no (?:more|longer) than|(?:up to|at least) (?:\d+|one|two)|exactly|max(?:imum)?|limit"
    r"|capped|cap)\b"
    r"|最多|最少|至少|上限|不超过",
    "quantity": rf"\b\d+ ?{_UNIT}\b|^(?:no\W+)?(?:\d\d+|t(?:wo|hree|en|welve)|four|five|six|seven|eight"
    r"|nine)[,.] ?(?!\d)"
    r"|[\d一二两三四五六七八九十百] ?(?:秒|分钟|小时|天|年|次|条)",
    "opinion": r"\b(?:i (?:think|feel|believe|want|would|like)|i'd)\b|我(?:觉得|认为|希望)",
    "option": r"^\W*(?:\d|[b-d])\b|\b(?:option|go with) (?:\d|[a-d])\b",
    "instruction_file": r"\b(?:claude|agents|gemini)\.md\b",
    "question": r"[?？吗么呢][^\w?？]*$|是不是|要不要|为什么|怎么"
    rf"|{_LEAD}(?:(?:why|how|what|where|which|who)\b(?! i| we)|(?:is|are|does|did|should|shall|do) (?:we|i|it|th\w+"
    r"|you)\b)",
    "task": rf"{_LEAD}(?:(?:can|could|would|will) (?:you|we)|let'?s(?! go with| stick| keep| make sure)|let me"
    rf"|i need you|{_TASK_VERB})"
    r"|帮我|^(?:现在|先|然后|请)?把|一下|看看",
    "procedure": rf"{_LEAD}(?:let'?s |don'?t |do not )?(?:commit|push|rebase|merge|stash|pull|revert|retry|wait"
    r"|respond|"
    r"reply|proceed)\b|\bprs?\b|\bpull request|#\d|提交|推送",
    "transient": r"\b(?:never ?mind|later|yet|right now|this time|today|tomorrow|for the moment|worry|bother|thanks?|"
    r"sorry|again|still|just now|lines? \d+)\b|(?<!不)算了[，。]|稍后|回头|这次|先别|先不要|等会|谢谢",
    "hedge": r"\b(?:maybe|perhaps|wonder\w*|confused|not sure|might|could|guess|probably|seems?|in theory|hm+|i don'?t "
    r"(?:know|see|understand|get))\b|也许|可能|好像|不确定|或许",
    "observation": r"\b(?:i(?:'ve|'m| have| am| just| was)? (?:see\w*|saw|got|get\w*|ran|tried|notic\w+|did|had|made)|"
    r"fail(?:s|ed|ing)|broken|crash\w*|bug|hangs?|happen\w*|doesn'?t work|not working|looks?|(?:is|are)n'?t \w+ing)\b"
    r"|^there(?: is|'?s| are) no\b"
    r"|报错|失败|崩溃|不生效|我发现",
    "pronoun": r"\b(?:do|does|set|touch|change|fix|use|keep|leave|like|need|run|add) (?:it|that|this|them|th[eo]se"
    r"|anything)\b"
    rf"|{_LEAD}(?:it|that|this|they)\b",
    "introduction": r"[:：]$",
    # Grammar that separates a statement of intended behavior from a request or a report, in any domain.
    "team": r"\bwe\b|我们",
    "negation": r"n't\b|\bdont\b|\bnot?\b|不",
    "restriction": r"\bonly\b|只",
    "stakeholder": r"\b(?:users?|people|customers?|clients?)\b|用户|客户",
    "consequence": r"\bso\b|所以",
    "addressee": r"\byou\b",
    "condition": r"\b(?:if|when|once)\b|如果",
    "retention": r"\b(?:keep|stay|leave)|保[持留]",
    "refusal": r"\bwe (?:\w+ )?(?:\w+n't|not|never|only)\b|let'?s not|i don'?t (?:want|like)|no need|rather",
    "copula": r"\b(?:is|are)\b",
    "long": r"^(?:\S+ ){12}",
    "past": r"\b(?:was|were|did|had|got|\w{3,}ed)\b",
    "desire": r"\b(?:want|need)",
    "workflow": r"\b(?:add|tests?|update|check|fix|review|comments?)\b",
    "concession": r"\bbut\b|但是",
}
# A sentence with none of these has the feature "no_stance".
_STANCE_CUES = {
    *("duration", "remember", "absolute", "universal", "prohibition", "directive", "modal", "obligation"),
    *("negated_modal", "convention", "contrast", "intent", "reversal", "verdict", "limit", "quantity", "refusal"),
}
# Matched against the start of the prompt, in its original case.
_PROMPT_CUES = {
    "correction": r"(?i)^\W*(?:no\b|nope|not (?:quite|just|like)|wrong|absolutely not|neither|actually|too \w+\.|"
    r"不对|错了|不是|不行)|\b(?:not correct|is wrong|i (?:said|told you))\b",
    # Code review bots and logs: source locations, severity labels, advice and identifiers as subjects.
    "pasted": r"\w\.\w{1,4}:\d|\b[Ll]ines? \d|Severity|\bConsider\b|\bThis (?:can|could|will|would|causes|means|is a)\b"
    r"|^The \S+ (?:function|method|comment|test|field|package)|\w\(\)[^\n]{150}|[a-z][A-Z]\w+ [^\n]*[a-z][A-Z]\w+ "
    r"[^\n]*[a-z][A-Z]\w+ |https?://",
    # A long text with no speaker and no addressee is a report or a program's output.
    "impersonal": r"(?is)\A(?!.*\b(?:i|we|you|let'?s|my|our|us|please)\b)[^\u4e00-\u9fff]{200}",
}
# The forms in which a convention for the whole project is stated.
_CONVENTION = (
    # "Don't" with a verb such as "commit" or "run" usually concerns only the current task.
    rf"(?:{_LEAD}|[,;] (?:and |btw )?)(?:(?:pls |please )?(?:remember|make sure|i want you)(?: to| you)? )?"
    rf"(?:(?:always|never|(?:don'?t|only) ever) (?!(?:{_NON_VERB}|{_PAST_VERB}|\w+ing|\w+[^s]s)\b)\w+"
    r"|(?:don'?t|do not) (?:push|commit) (?:directly |straight )?to (?:main|master)\W*$"
    r"|(?:don'?t|do not|stop) (?:us|writ|add|put|import|edit|log|stor|mock|includ|hardcod)\w*\b(?! the \w+\W*$))"
    rf"|{_LEAD}(?:prefer (?!the|th\w\w\b|option)\w|"
    rf"(?:in|for) {_PROJECT},? (?:we(?! want| need| have)|use|always|never|no|don'?t)\b"
    rf"|(?:no|\w+,? not) [\w -]+ in {_PROJECT}\W*$(?<!\?))"
    r"|\b(?:from (?:now|here) on|going forward|in future|as a rule|(?:should|must) (?:always|never))\b"
    rf"|{_LEAD}(?:(?:pls |please )?remember )?(?:i (?:always )?prefer|we (?:(?:always|never) \w+"
    r"|(?:only |now |don'?t |do not )?(?:use|prefer|deploy|install|squash|support|target|build|test|format|lint)\b))"
    r"|^(?:all|every|new) (?:\w+ ){1,3}must\b|^(?:all )?new \w+ should\b"
    rf"|\b(?:use|prefer)\b.* (?:in {_PROJECT}|everywhere)"
    r"|^(?:pls|please) remember to\b|^no (?:[a-z.-]+ ){1,4}(?:please|pls|anywhere)\b|\bbtw we use\b"
    r"|以后|今后|从现在起|一律|统一[用使]|禁止|^(?:不要|别)再?用|我们(?:这里|项目|团队)?[都只不]?使?用"
)
_MAX_PROMPT_LENGTH = 800


def find_sentence_cues(sentence: str) -> set[str]:
    """Ignores quotations and code, which are not the user's own statement."""
    text = re.sub(r'"[^"]{12,}"|`[^`]*`', "x", _normalize_text(sentence))
    cues = {name for name, pattern in _compile_patterns()[0].items() if pattern.search(text)}
    return cues if cues & _STANCE_CUES else cues | {"no_stance"}


def find_prompt_cues(prompt: str) -> set[str]:
    return {name for name, pattern in _compile_patterns()[1].items() if pattern.search(prompt[:_MAX_PROMPT_LENGTH])}


def has_convention_form(text: str) -> bool:
    return bool(re.search(_CONVENTION, _normalize_text(text)))


def compute_probability(features: Iterable[str]) -> float:
    weights = load_weights()
    return 1 / (1 + math.exp(-weights["bias"] - sum(weights.get(name, 0) for name in features)))


@cache
def load_weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())
    return weights


def _normalize_text(text: str) -> str:
    return text.lower().replace("’", "'")


@cache
def _compile_patterns() -> list[dict[str, re.Pattern[str]]]:
    """Deferred, since a prompt with no new turn to index needs none of them."""
    return [{name: re.compile(pattern) for name, pattern in cues.items()} for cues in (_SENTENCE_CUES, _PROMPT_CUES)]
