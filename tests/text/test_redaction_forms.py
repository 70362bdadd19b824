"""The redactor on many syntaxes and on ordinary notes. Secrets are generated at run time from a fixed seed."""

import random
import string

import pytest

from afterword.text.redaction import MARK, redact, redact_preserving_lines

BASE62 = string.ascii_letters + string.digits

PASSWORD_TEMPLATES = r"""
mysql -u root -p{} shop
mysqldump -h db -uroot -p'{}' shop > dump.sql
redis-cli -h cache -a {} ping
docker login -u bob -p {} registry.example.com
sshpass -p '{}' ssh bob@host
sqlcmd -S db -U sa -P "{}"
ldapsearch -x -D cn=admin -w {} -b dc=example
mongosh --username app -p {}
curl -s -u admin:{} https://example.com
smbclient //nas/share -U bob%{}
openssl pkcs12 -export -passout pass:{} -out a.p12
keytool -list -storepass {} -keystore a.jks
htpasswd -bc .htpasswd bob {}
echo '{}' | sudo -S reboot
unzip -P {} backup.zip
sqlplus scott/{}@orcl
tool --password {} --verbose
tool --db-password={} --verbose
java -Dspring.datasource.password={} -jar app.jar
PGPASSWORD={} psql -h db
DB_PASSWORD_PROD={}
ENV ADMIN_PASSWORD {}
$env:SMTP_PASS = "{}"
Server=x;User Id=sa;Password={};Encrypt=true
host=db user=app password={} sslmode=require
jdbc:mysql://db/shop?user=app&password={}&useSSL=false
amqp://guest:{}@broker:5672/
db:5432:shop:app:{}
machine api.example.com login bob password {}
requirepass {}
- name: DB_PASSWORD\n  value: {}
{{"name": "DB_PASSWORD", "value": "{}"}}
{{\"password\":\"{}\"}}
define('DB_PASSWORD', '{}');
os.getenv("DB_PASSWORD", "{}")
const pw = process.env.DB_PASSWORD || '{}';
dataSource.setPassword("{}");
'password' => '{}',
<add key="SmtpPassword" value="{}" />
<key>Password</key><string>{}</string>
variable "db_password" {{ default = "{}" }}
auth: {{ user: "bob", pass: "{}" }}
requests.get(url, auth=("bob", "{}"))
smtp.login("bob@example.com", "{}")
CREATE USER app IDENTIFIED BY '{}';
ALTER USER app WITH PASSWORD '{}';
| password | {} |
I changed the root password on staging to {} yesterday.
Use {} as the password.
Log in with admin / {} and open Settings.
数据库密码是 {}
测试环境的密码改成了{}，别外传
测试账号 admin/{}
""".strip().splitlines()

TOKEN_TEMPLATES = r"""
curl -H 'X-API-Key: {}' https://example.com
PRIVATE-TOKEN: {}
Authorization: Token {}
Cookie: theme=dark; sessionid={}; lang=en
Set-Cookie: JSESSIONID={}; Path=/
//registry.example.com/:_authToken={}
https://{}@dev.azure.com/org/_git/shop
https://example.blob.core.windows.net/c?sv=2022&sig={}
https://api.example.com/v1?key={}&q=1
{{"auths": {{"r.example.com": {{"auth": "{}"}}}}}}
API_KEY_PROD={}
gpg_signing_key: {}
here is my key: {}
The new token for the billing service is {}.
高德地图的密钥是{}
""".strip().splitlines()

ORDINARY_TEXTS = r"""
Always call fetch with credentials: "include"
The design token color-blue-500 is the primary colour
The access token is 15-minute, the refresh token is 30-day
The password is 12-character minimum
Use secret prod/db/v2 from Secrets Manager
密码是 bcrypt 加密的
密钥是 AES-256-GCM 加密后存放在 KMS 里的
The token was rotated in commit 3f786850e387550fdab836ed7e6dc881de23001b
The idempotency key is 550e8400-e29b-41d4-a716-446655440000
The cache key is user:123:profile:v2
Password reset links expire after 3600 seconds; see PROJ-1234.
The password is stored in 1Password, and the API key is in us-east-1.
Run mysql -u root -p and type the password at the prompt.
docker run -u 1000:1000 -p 8080:80 nginx
mkdir -p build && ssh -p 2222 host
postgres://user:password@localhost:5432/shop
PASSWORD_MIN_LENGTH=12 TOKEN_TTL=86400 SECRET_NAME=prod-db-2
password_file: /run/secrets/db_password
token: ${{ secrets.GITHUB_TOKEN }}
API_KEY=your-api-key-here
self.fields["password1"].required = False
token = tokens[index2]
for setting in ["NAME", "USER", "PASSWORD", "HOST"]:
{"password": "Password must have 8 characters"}
"integrity": "sha512-9f8Kq2LmZx0Pw7Rt5Yv3Bn1Cd6Gh4Js8Aa2Ee0Ii7Oo5Uu3=="
The cipher is ECDHE-RSA-AES256-GCM-SHA384 and the key is RSA2048.
GitHub tokens start with ghp_ and Stripe keys with sk_live_.
ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
""".strip().splitlines()


def generate_token(seed, length, alphabet=BASE62):
    return "".join(random.Random(seed).choices(alphabet, k=length))


@pytest.mark.parametrize("template", PASSWORD_TEMPLATES)
def test_password_is_redacted_and_its_context_is_kept(template):
    template = template.replace(r"\n", "\n")
    for password in (generate_token(template, 12) + "7q", "Winter" + "2031!", "t1ger" + "#Lily"):
        assert redact(template.format(password)) == template.format(MARK)
    assert redact(template.format(MARK)) == template.format(MARK)


@pytest.mark.parametrize("template", TOKEN_TEMPLATES)
def test_named_token_is_redacted_and_its_context_is_kept(template):
    for token in (generate_token(template, 24), generate_token(template, 32, "0123456789abcdef")):
        assert redact(template.format(token)) == template.format(MARK)


def test_unnamed_token_of_an_unknown_vendor_is_redacted():
    tokens = [f"acme_{generate_token(seed, 40)}" for seed in range(200)]
    assert sum(redact(f"Try {token} again") == f"Try {MARK} again" for token in tokens) >= 190


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == text


def test_line_numbers_are_preserved_across_a_private_key():
    label, body = "PRIVATE " + "KEY-----", "\n".join(generate_token(seed, 64) for seed in range(5))
    text = f"first\n-----BEGIN {label}\n{body}\n-----END {label}\nlast"
    assert redact_preserving_lines(text).split("\n") == ["first", MARK, *[""] * 6, "last"]


def test_arbitrary_fragments_keep_their_line_count():
    generator = random.Random(1)
    fragments = [*" ".join([*PASSWORD_TEMPLATES, *TOKEN_TEMPLATES]).split(" "), "\n", "\r\n", "İ", "\ud800", '"']
    for _ in range(1000):
        text = generator.choice(["", " ", "\n"]).join(generator.choices(fragments, k=12))
        text = text.replace("{}", generate_token(text.encode(errors="replace"), generator.choice([8, 40, 300])))
        assert redact_preserving_lines(text).count("\n") == text.count("\n")
