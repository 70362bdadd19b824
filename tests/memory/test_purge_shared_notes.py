"""A purge reports the shared notes that quote its target, because the team's server keeps their text."""

import re

RULE = "Never deploy the billing service on the last day of a month."


def test_purge_names_only_the_shared_note_that_quotes_the_target(user):
    texts = [RULE, f"Freeze windows are strict. {RULE}", f"Ask finance first. {RULE}", "Tag every release by hand."]
    target, shared, private, unrelated = (re.search(r"note:\w+", user.run("remember", text).text)[0] for text in texts)
    for ref in (shared, unrelated):
        user.run("memory share", ref)
    output = user.run("memory purge", target, yes=True).text
    assert f"Your team still has the quotation in the shared {shared}. Purge that too." in output
    assert private not in output
