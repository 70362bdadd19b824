"""Infers a note's kind and scope from its text."""

import re

from afterword.memory.store.notes import Kind, Scope

_RULE = re.compile(
    r"\b(?:always|never|must|don't|do not|should|shouldn't|instead|rather than|we use|prefer|from now on)\b|, not \w"
    r"|总是|永远|一律|必须|不要|不能|别用|应该|而不是|以后|统一",
    re.I,
)
# "Project" and "repository" are also domain terms, so the phrase needs "my" unless the sentence is about the user.
_SCOPE_PHRASE = (
    r"(?:in|for|across) (?:all|every one|each|any|every) (?:of )?(?:my ){owner}(?:projects?|repos?|repositor(?:y|ies))"
)
_ALL_REPOSITORIES = (
    rf"^{_SCOPE_PHRASE}(?:[,:]| (?:I|we|always|never|use|prefer|do|don't)\b)|\b{_SCOPE_PHRASE}[.!]?$"
    r"|^[在对]?(?:我的?){owner}所有的?(?:项目|仓库)(?:[中里，,]|都|一律|统一)"
)


def infer_kind(text: str) -> Kind:
    if re.search(r"\bI (?:prefer|like|want|hate)\b|我(?:喜欢|偏好|习惯)", text):
        return "preference"
    return "convention" if _RULE.search(text) else "decision"


def infer_scope(text: str) -> Scope:
    """Returns "user" only if `text` starts or ends with an explicit phrase, such as "in all my projects"."""
    is_first_person = re.search(r"\bI\b|我(?!们)", text)
    pattern = _ALL_REPOSITORIES.format(owner="?" if is_first_person else "")
    return "user" if re.search(pattern, text.strip(), re.I) else "repository"
