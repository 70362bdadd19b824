"""A client for Feishu's REST API. lark-oapi manages the access token."""

import json

import lark_oapi as lark
from lark_oapi.core.exception import ObtainAccessTokenException

from afterword.errors import UserError
from afterword_acp.chat.platform import TransientError
from afterword_acp.jsonrpc import Message, as_object

TIMEOUT_SECONDS = 20
RATE_LIMIT_CODES = (99991400, 230020)  # For the app, and for one chat.


class FeishuApiError(UserError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"Feishu refused: {message} (code {code}).")
        self.code = code


class FeishuApi:
    def __init__(self, app_id: str, secret: str, domain: str) -> None:
        builder = lark.Client.builder().app_id(app_id).app_secret(secret).timeout(TIMEOUT_SECONDS)
        try:
            self._client = builder.domain(domain).log_level(lark.LogLevel.WARNING).build()
        except ValueError:
            raise UserError("FEISHU_DOMAIN must be https://HOST, such as https://open.larksuite.com.") from None

    def call(self, method: str, path: str, body: Message | None = None, **query: str) -> Message:
        """Returns the response's `data` field, or the whole response if it has none."""
        request = lark.BaseRequest.builder().http_method(lark.HttpMethod[method]).uri(f"/open-apis/{path}")
        request.token_types({lark.AccessTokenType.TENANT}).queries(list(query.items())).body(body)
        request.headers({"Content-Type": "application/json; charset=utf-8"})
        try:
            raw = self._client.request(request.build()).raw
            response = as_object(json.loads(raw.content))
        except ObtainAccessTokenException as error:
            raise FeishuApiError(error.code, f"{error.msg}; check FEISHU_APP_ID and FEISHU_APP_SECRET") from None
        except (OSError, ValueError) as error:  # No connection, or a gateway's error page.
            raise TransientError(f"Feishu did not answer: {error}") from None
        if raw.status_code == 429 or raw.status_code >= 500 or response.get("code") in RATE_LIMIT_CODES:
            reset = {name.lower(): value for name, value in raw.headers.items()}.get("x-ogw-ratelimit-reset", "")
            raise TransientError(f"Feishu is busy: {response.get('msg')}", int(reset) if reset.isdecimal() else 0)
        if response.get("code") != 0:
            raise FeishuApiError(response.get("code", raw.status_code), str(response.get("msg")))
        return as_object(response.get("data", response))
