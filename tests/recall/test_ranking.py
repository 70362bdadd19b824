from collections import Counter
from dataclasses import replace

from afterword.memory.catalog.store import get_item_terms
from afterword.memory.items import Anchor, Item, Part
from afterword.recall.features import CandidateFeatures
from afterword.recall.ranking import score_candidates, select_matches

ANCHORS = [Anchor(f"shop/billing/webhooks/{name}.py") for name in ("send", "sign", "queue", "models", "views")]


def create_commit_candidate(name, message, coverage, similarity):
    item = Item(f"commit:{name}", 0, message, [Part("", message)], ANCHORS)
    return CandidateFeatures(item, Counter(get_item_terms(item)), 2, 1, coverage, 0, similarity, 0, 0)


def test_a_commit_counts_as_an_amendment_by_its_message_and_not_by_its_directory():
    rule = create_commit_candidate("rule", "Cap delivery at seven attempts, or the partner bans us", 0.5, 0.6)
    amendment = create_commit_candidate("amendment", "Cap delivery at five attempts for the new partner", 0.05, 0.55)
    unrelated = create_commit_candidate(
        "unrelated", "Log as JSON, since the dashboard cannot parse plain lines", 0.05, 0.55
    )
    ranking = select_matches(score_candidates([rule, amendment, unrelated]))
    assert [match.candidate for match in ranking.whole] == [rule, amendment]


def test_a_lead_from_one_repeated_word_selects_nothing():
    candidate = create_commit_candidate("seek", "Give the offset in characters, because bytes give errors", 0.1, 0.1)
    ranking = select_matches(score_candidates([replace(candidate, matched_term_count=1, lead=4)]))
    assert not ranking.whole and not ranking.brief
