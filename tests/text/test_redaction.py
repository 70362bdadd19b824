"""The redactor. The secrets are fake, and concatenated from parts so that secret scanners do not flag them."""

import pytest

from afterword.memory.items import sanitize_text
from afterword.text.redaction import redact

R = "a1B2c3D4e5" * 4
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow" + R + "\n" + R + "=\n"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("use {} now", prefix + R) for prefix in ("sk-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-", "xoxb-")),
        *(
            ("use {} now", prefix + R)
            for prefix in ("sk_live_", "AIza", "npm_", "hf_", "pypi-AgE", "eyJabcdefgh.eyJabcdefgh.")
        ),
        ("密钥{}不要提交", "sk-" + R),
        ("id {} here", "AKIA" + "Q7" * 8),
        ("{}\nafter", PEM + "-----END RSA PRIVATE KEY-----"),
        ("postgres://app:{}@db:5432/shop", "p@ss:word"),
        ("redis://:{}@cache", "letmein"),
        ("https://hooks.slack.com/services/{}", "T000/B000/" + R),
        ("Authorization: Bearer {}", R),
        ('"Authorization": "Basic {}"', "dXNlcjpwYXNz"),
        ('API_KEY = "{}"', "abcdefgh"),
        ("def connect(password: str = '{}')", "correcthorse"),
        ('password = "{}"', "correct horse battery"),
        ('{{"clientSecret": "{}"}}', "zzzzzzzz"),
        ("aws_secret_access_key = {}", "wJalr/" + R),
        ("export DB_PASSWORD={} && run", "letmein"),
        ("GET /a?access_token={}&page=2", R),
        *(("password: {}", secret) for secret in ("correcthorsebattery", "84629173", "Xk2&9fjq0Lm")),
        ("API_KEY={}", "abcdefghijklmnopqrstuvwx"),
        *((template, "Xk29fjq0Lm") for template in ("DB_PASS={}", "SECRET_KEY_BASE={}", "**Password:** {}")),
        *((template, "Xk29fjq0Lm") for template in ("The password for staging is {}", "curl -u admin:{} host")),
        ("mysql --password {} shop", "hunter2hunter2"),
        ("the admin password is {} for now", "hunter2hunter2"),
        ("数据库密码是{}，别外传", "hunter22"),
        *((template, "Xk29fjq0Lm") for template in ("数据库的 password：{}，别外传", "token 是 {}", "api key 为“{}”")),
        ("postgres://admin:{}@db.example/x", "Xk2/9fj+q0Lm"),
        ("https://me@corp.example:{}@git.example/x", "letmein"),
        ('Open("mysql", "root:{}@tcp(db:3306)/shop")', "letmein"),
        ("<password>{}</password>", "letmein!"),
        ("password: {}", "P@ssword!"),
        ('password = "{}"', "$ecret.Pass1"),
        ('password: "{}"', "${DB_PW:-Xk29fjq0Lm}"),
        *((template, R) for template in ("DEEPSEEK_KEY={}", 'MAPS_KEY = "{}"')),
    ],
)
def test_a_secret_is_redacted_and_its_context_is_kept(template, secret):
    assert redact(template.format(secret)) == template.format("[redacted]")
    assert redact(template.format("[redacted]")) == template.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "def login(password: str, token: Token = None) -> Secret",
        "token = request.headers2.token_v2",
        "password = getpass2()",
        "The signing key is Ed25519, the access token is RS256-signed, and the password is argon2id hashed.",
        "def login(password: SecretPasswordField, api_key=default_api_key_name, first_pass = 0)",
        "max_tokens = 4096000",
        'API_KEY = "${API_KEY}"',
        'key_name = "sha256sum"',
        "the task-runner-with-a-very-long-name and sk-learn-compatible-estimators",
        "https://example.com:8080/a@b and git@example.com:a/b.git",
        "http://localhost:5173/v2/@vite/client, http://host:${PORT}/v2/@me and ssh://git@host:team/app2@v1",
        "<password>${env.DB_PASS}</password> password: String! password = @password",
        'CACHE_KEY = "user_profile_summary_v2" and SORT_KEY = compute_the_default_sort_key2(rows)',
        'STORAGE_KEY = "shop-user-settings-v2" and S3_KEY = "exports/2024/orders-daily"',
        "这个 token 是 JWT 格式的",
        "The password is required. The token is refreshed hourly.",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    ],
)
def test_ordinary_code_and_prose_are_unchanged(text):
    assert redact(text) == text


def test_truncating_a_long_text_leaves_no_partial_key():
    assert R not in redact(PEM)
    for start in range(900, 1100, 13):
        stored = sanitize_text(
            "x " * (start // 2) + f"ghp_{R} " + "y " * 2000 + f"ghp_{R} " + "x " * (start // 2), 2000
        )
        assert R[:10] not in stored and "[…]" in stored


@pytest.mark.parametrize("prefix", ["-", "+", "> ", "# ", "  12\t", "// - "])
@pytest.mark.parametrize("line_range", [slice(None), slice(-1), slice(1, None)], ids=["whole", "start", "end"])
def test_a_private_key_is_redacted_with_any_line_prefix(prefix, line_range):
    lines = [PEM.partition("\n")[0], *[(R * 2)[:64]] * 3, "-----END RSA PRIVATE KEY-----"]
    redacted = redact("Before.\n" + "".join(f"{prefix}{line}\n" for line in lines[line_range]))
    assert R[:10] not in redacted and redacted.startswith("Before.")
