"""Publishes Markdown as a Feishu document."""

import uuid
from collections.abc import Iterator

from afterword.errors import UserError
from afterword_acp.chat.feishu.api import FeishuApi
from afterword_acp.chat.platform import IncomingMessage, call_with_retry
from afterword_acp.jsonrpc import Message, as_object

MAX_BLOCKS = 1000  # In one request.


def publish_document(api: FeishuApi, message: IncomingMessage, title: str, markdown: str) -> str:
    def post(path: str, body: Message, **query: str) -> Message:
        return call_with_retry(lambda: api.call("POST", path, body, **query))

    batches = list(
        _batch_blocks(post("docx/v1/documents/blocks/convert", {"content_type": "markdown", "content": markdown}))
    )
    document = post("docx/v1/documents", {"title": title})["document"]["document_id"]
    for batch in batches:
        post(f"docx/v1/documents/{document}/blocks/{document}/descendant", batch, client_token=str(uuid.uuid4()))
    # The document belongs to the app, so each reader needs an explicit permission.
    author = {"member_type": "openid", "member_id": message.sender, "type": "user", "perm": "full_access"}
    group = {"member_type": "openchat", "member_id": message.chat, "type": "chat", "perm": "view"}
    for member in [author] if message.direct else [author, group]:
        post(f"drive/v1/permissions/{document}/members", member, type="docx")
    metadata_query = {"request_docs": [{"doc_token": document, "doc_type": "docx"}], "with_url": True}
    return str(post("drive/v1/metas/batch_query", metadata_query)["metas"][0]["url"])


def _batch_blocks(converted: Message) -> Iterator[Message]:
    """Yields request bodies of at most MAX_BLOCKS blocks. A block and its descendants stay in one request."""
    blocks = {block["block_id"]: block for block in converted["blocks"]}
    root_ids, batch = list[str](), list[Message]()
    for root_id in converted["first_level_block_ids"]:
        for block in (tree := [blocks[root_id]]):
            tree += [blocks[child] for child in block.get("children") or ()]
            as_object(as_object(block.get("table")).get("property")).pop("merge_info", None)  # A read-only field.
        if len(tree) > MAX_BLOCKS:
            raise UserError(f"A table or list has over {MAX_BLOCKS:,} parts, which is more than Feishu takes at once.")
        if len(batch) + len(tree) > MAX_BLOCKS:
            yield {"children_id": root_ids, "descendants": batch}
            root_ids, batch = [], []
        root_ids, batch = [*root_ids, root_id], batch + tree
    if root_ids:
        yield {"children_id": root_ids, "descendants": batch}
