"""Helpers for outgoing HTTP requests: URL validation, API key selection and error message extraction."""

import ipaddress
import json
import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from afterword.config import Settings
from afterword.errors import UserError
from afterword.text.redaction import redact
from afterword.text.tokenizer import truncate_line
from afterword_acp.jsonrpc import Message, as_object

MODEL_KEY_VARIABLE = "AFTERWORD_MODEL_KEY"
# Sent by the built-in agent, whose prompts the proxy has already handled, and by any client to disable injection.
BYPASS_HEADER = "x-afterword-bypass"


def validate_url(url: str, setting_name: str) -> str:
    """Returns `url` without a trailing slash. `setting_name` names its source in the error message."""
    try:
        parts = urlsplit(url := url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or re.search("[@?#]", url):
        raise UserError(
            f"{setting_name} must be an http:// or https:// address with no password or query: {redact(url)!r}."
        )
    return url.rstrip("/")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def may_use_proxy(url: str) -> bool:
    """False for a loopback `url`: a local model's prompts must not be sent to HTTP_PROXY."""
    return not is_loopback(urlsplit(url).hostname)


def build_api_url(base: str, route: str) -> str:
    """`base` may have a version (`…/v1`, `…/v4`), lack one, or be the full URL of an endpoint."""
    root = base.removesuffix("/chat/completions").removesuffix("/messages")
    return f"{root}/{route}" if root != base or re.search(r"/v\d", urlsplit(base).path) else f"{base}/v1/{route}"


def read_secret(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not re.fullmatch("[!-~]*", value):
        raise UserError(f"{variable} contains whitespace or a character that is not printable ASCII. Copy it again.")
    return value


def get_model_key(url: str, settings: Settings) -> str:
    """Returns the API key for `url`. A key is sent only to the origin that it was configured for."""
    origin = urlsplit(url)[:2]
    configured = read_secret(MODEL_KEY_VARIABLE) if origin == urlsplit(settings.model_url.strip())[:2] else ""
    return configured or (read_secret("DEEPSEEK_API_KEY") if origin == ("https", "api.deepseek.com") else "")


def is_event_stream(headers: Mapping[str, str]) -> bool:
    return headers.get("content-type", "").lower().startswith("text/event-stream")


def parse_json_object(text: str | bytes) -> Message:
    """Returns an empty dict unless `text` is a JSON object."""
    try:
        return as_object(json.loads(text))
    except ValueError, RecursionError:
        return {}


def extract_error_message(body: str) -> str:
    """Returns the service's error message from a response `body`, redacted and truncated."""
    payload = parse_json_object(body)
    message = as_object(payload.get("error")).get("message") or payload.get("message") or payload.get("error") or body
    return truncate_line(redact(str(message)), 400)
