"""Finds secrets by their own format or by their position in a URL, a header or a command line."""

from collections.abc import Iterator
from functools import partial

from afterword.text.redaction.values import (
    Finder,
    Predicate,
    Span,
    compile_pattern,
    is_literal,
    is_password_like,
    is_random,
)

MIN_UNNAMED_LENGTH = 32

_VENDOR_PREFIXES = """
    sk- sk_ rk_live_ rk_test_ rk_prod_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- glcbt-
    glft- glffct- glimt- glagent- gloas- glsoat- GR1348941 glc_ glsa_ AIza ya29. GOCSPX- 1//0 xoxa- xoxb- xoxc- xoxe-
    xoxe. xoxo- xoxp- xoxr- xoxs- xapp- npm_ hf_ api_org_ gsk_ xai- pplx- nvapi- r8_ tvly- lsv2_ pcsk_ pypi-AgE
    rubygems_ CLOJARS_ dop_v1_ doo_v1_ dor_v1_ dckr_pat_ shpat_ shpca_ shppa_ shpss_ shippo_ sq0atp- sq0csp- SG.
    xkeysib- xsmtpsib- AGE-SECRET-KEY-1 hvs. hvb. hvr. dp.pt. dp.st. dp.sa. dp.ct. dt0c01. duffel_ fo1_ fm2_ fio-u-
    HRKU- lin_api_ ntn_ pscale_ PMAK- pnu_ pul- rdme_ sntrys_ sntryu_ sgp_ sbp_ sb_secret_ nfp_ figd_ tskey- NRAK-
    FLWSECK p8e- ops_eyJ sha256~ ATATT ATBB CCIPAT_ bkua_ sqp_ squ_ sqa_ tk-us- sm_aat_ sm_pat_ sm_sat_ dapi EZAK EZTK
    pat-na1- pat-eu1- s-s4t2 LS0tLS1CRUdJTiBSU0Eg LS0tLS1CRUdJTiBQUklW LS0tLS1CRUdJTiBFQyBQ
""".split()  # noqa: SIM905

# A line of a private key may start with a diff marker, a quote marker or a line number, and either end may be missing.
_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-{4,5}"
_PEM_BODY = r"(?:[^-]|-(?!---[A-Z]|--- END)){0,16000}+"
_PEM_LINES = r"(?:[^A-Za-z]{1,20}n?[A-Za-z0-9+/=]{20,})"

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`-][^\s"'`]{0,200}))"""
_COMMAND = r"[\w.-]{0,12}(?=\s)(?:(?![,.] )[^\n|;&]|(?<=\\)\n){0,300}?\s"
_USER = r"""["']?[\w.@\\+-]{0,100}"""
_ROW = r"""\s{0,40}["'][^"'\n]{1,80}["'],\s{0,40}["']([^"'\n]{3,200})["'][)\],.]"""


def _is_argument_secret(value: str) -> bool:
    """Excludes a port mapping, and the next word of a sentence that only mentions the flag."""
    is_word = compile_pattern(r"[a-z]{1,5}[.,]?|[\d:]{1,5}|\d+:\d+|option|prompts|because|without|instead|argument")
    return is_literal(value) and not is_word.fullmatch(value)


# Each rule has keywords, a pattern that is matched at the keyword, and a predicate for the secret. The secret is the
# last group that matched, or the whole match.
_RULES: list[tuple[str, str, Predicate]] = [
    ("-----begin|---- begin", rf"-+ ?BEGIN {_PEM_LABEL}(?:{_PEM_BODY}-+ ?END [A-Z0-9 ]{{1,50}}-+|{_PEM_LINES}+)", bool),
    ("private-lines:", r"Private-Lines: \d+\s+([\w+/=\s]{20,8000}?)\s+Private-MAC", bool),
    ("akia|asia|abia|acca", r"\b[A-Z]{4}[A-Z0-9]{16}\b(?<!EXAMPLE)", lambda value: not value.endswith("TION")),
    ("ltai|akid|aklt", r"\b[A-Z]{4}[A-Za-z0-9]{12,48}\b", is_random),
    ("pat.|sat.", r"\b[ps]at\.[\w-]{22}\.\w{24}\.\w{20}", bool),
    ("a3-", r"\bA3(?:-[A-Z0-9]{5,11}){5,6}\b", bool),
    ("eyj", r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]++){0,2}", lambda value: len(value) > 30),
    ("$2a$|$2b$|$2y$|$apr1$|$6$|$argon2", r"\$\w+\$[\w$./+=,]{25,200}", bool),
    (
        "/services/|/workflows/|/triggers/|/webhook|/hook/|/hooks/",
        r"(?:(?<=slack\.com)/\w+|/webhook(?:s|b2)?|/hooks?)/([\w/@-]{20,400})",
        is_random,
    ),
    (":aa", r"(?<=\d{8}):(AA[\w-]{30,40})", bool),
    ("://", r"://[^\s:/]{0,100}:([^\s/]{1,200})@(?=[\w\[])", is_literal),
    # A password may contain a slash, unless the text before the slash is a port.
    ("://", r"://[\w.%+-]{1,100}:(?!\d{1,5}/)([\w+][\w+/=!*.~%#?&$^-]{5,199})@(?=[\w\[])", is_password_like),
    ("://", r"://([\w.~%-]{16,200}):?(?:x-oauth-basic)?@(?=\w)", is_random),
    (
        "jdbc:oracle|sqlplus|expdp|impdp",
        r"(?:jdbc:oracle:\w{1,9}:|\w{5,7} (?:-\w )?)\w{1,60}/([^\s@]{3,100})",
        is_literal,
    ),
    ("bearer ", r"(?i:bearer) +([\w.~+/=|-]{8,}+)", is_password_like),
    ("cookie| -b ", r"""(?i:cookie["']?:? | -b )[^\n]{0,300}?\w=([\w%.+/:|-]{16,}+=*)""", is_random),
    ("basic ", r"Basic +([A-Za-z\d+/]{12,}+=*)", is_random),
    (
        "authorization",
        r"""(?i:authorization)["'\]]{0,2} {0,3}[:=, ] {0,3}["']?[A-Za-z-]{3,20} +([\w+/=.~:-]{8,}+)""",
        lambda value: is_password_like(value) or is_random(value),
    ),
    (
        "identified ",
        r"""(?:IDENTIFIED BY|(?i:identified (?:with \w+ )?(?:by|as))(?= ["'])) """
        r"""(?:"([^"\n]{3,200})"|'([^'\n]{3,200})'|([^\s;]{3,200}))""",
        is_literal,
    ),
    (
        "auth|credential|login(|authentication(",
        r"(?i:auth|credentials?|login|authentication) ?[=:]? ?[(\[]" + _ROW,
        is_literal,
    ),
    (
        "connect(|connection(|pdo(|.sign(|.verify(|jwt.encode(|jwt.decode(",
        r"""[\w.]+\((?:[^\n]{0,200}?, ?["']((?=[^"']{0,60}[\d!@#])[^\s"']{6,200})["'])""",
        is_password_like,
    ),
    ("?code=|&code=|appid=|snmp-server community ", r"(?:\W?\w+=|[\w-]+ \w+ )([\w.~%-]{12,200})", is_random),
    ("mysql|mariadb|7z|rar ", rf"{_COMMAND}-p{_ARGUMENT}", lambda value: is_literal(value) and value != "ort"),
    ("redis-cli|valkey-cli", rf"{_COMMAND}(?:-a|(?i:auth)) +{_ARGUMENT}", _is_argument_secret),
    ("login ", rf"{_COMMAND}-p *{_ARGUMENT}", is_password_like),
    ("sshpass|mongo|cqlsh", rf"{_COMMAND}-p *{_ARGUMENT}", _is_argument_secret),
    ("sqlcmd|bcp |osql|zip |mosquitto_|ipmitool", rf"{_COMMAND}-P *{_ARGUMENT}", _is_argument_secret),
    ("ldap|security add-", rf"{_COMMAND}-w +{_ARGUMENT}", _is_argument_secret),
    ("ssh-keygen", rf"{_COMMAND}-[NP] +{_ARGUMENT}", _is_argument_secret),
    ("openssl", rf"{_COMMAND}(?:-[kK] +|pass:){_ARGUMENT}", _is_argument_secret),
    ("htpasswd", rf"htpasswd -\w*b\w* (?:\S{{1,200}} ){{1,2}}{_ARGUMENT}", _is_argument_secret),
    ("add_user |change_password |/user:|/u:", rf"(?:\w+ |/u\w*:)\S{{1,80}} +(?:/p:)?{_ARGUMENT}", is_password_like),
    ("securestring ", rf"(?i:securestring (?:-string )?)(?=[\"']){_ARGUMENT}", is_literal),
    (
        "curl|lftp|smbclient",
        rf"""{_COMMAND}(?:-[uU] ?|--(?:proxy-)?user[ =]){_USER}[:%,]([^\s"'`]{{3,200}})""",
        is_literal,
    ),
    ("curl", rf"""{_COMMAND}(?:-u ?|--user[ =])["']?([\w-]{{16,200}}):(?!\w\w)""", is_random),
    (" -u | --user | -a | --auth ", rf""" \S+ {_USER}:([^\s/"'`]{{4,200}})""", is_password_like),
    (" -u | --user", rf" \S+ {_USER}\S? -[pPw] ?{_ARGUMENT}", is_password_like),
    (
        "echo ",
        rf"echo (?:-n )?{_ARGUMENT} ?\| ?(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{{0,120}}(?:-stdin|--with-token))",
        is_literal,
    ),
    (":5432:", r":5432:[\w*-]{1,63}:[\w*-]{1,63}:(\S{3,200})", is_literal),
]


def list_finders() -> Iterator[tuple[str, Finder]]:
    for keywords, pattern, is_secret in _RULES:
        yield from ((keyword, partial(_match_rule, pattern, is_secret)) for keyword in keywords.split("|"))
    yield from ((prefix, partial(_find_vendor_token, prefix)) for prefix in _VENDOR_PREFIXES)
    yield from ((keyword, _find_go_dsn_password) for keyword in ("@tcp(", "@unix("))
    yield "-----end", _find_private_key_tail


def find_unnamed_token(text: str, start: int, end: int) -> Span | None:
    """Finds a token of any vendor in `text[start:end]`, which is one long run of base64 characters."""
    if not compile_pattern(r"\d[A-Za-z]+\d|[a-z][A-Z]+\d+[A-Za-z]").search(text, start, min(end, start + 100)):
        return None
    token, before = text[start:end], text[max(0, start - 60) : start]
    if compile_pattern(r"(?:SK|key-|secret_|tok_|SEC)[\da-f]{32,}|[\da-f]{32}-us\d\d?").fullmatch(token):
        return start, end
    # Digests, public keys, identifiers, encoded files and paths are also random, but are not secret.
    public_context = (
        r"(?i:sha\d*|md5|h1|hash|digest|checksum|integrity|fingerprint|etag|nonce|base64|public\w*(?: key)?|pubkey|"
        r"ssh-\w+|nistp\d+|(?<![a-z])id|_id|cursor|address|cid)(?: is)?\W{0,5}$|://\S*(?<![=:])$|[\w+/]{56}\W{1,4}n?$"
        r"|(?:CERTIFICATE|PUBLIC KEY|SIGNATURE|REQUEST)-----|[a-z]I[dD]\W{1,5}$"
    )
    public_prefix = (
        r"sha\d+-|pk[_-]|0x|Qm|AAAA[BCE]|iVBOR|R0lGOD|/9j/|MII|(?:req|msg|call|toolu|chatcmpl|cs)[_-]|/?[a-z]+/"
    )
    has_both_cases = min(sum(map(test, token[:100])) for test in (str.isupper, str.islower)) >= 5
    if not has_both_cases or len(token) > 400 or compile_pattern(public_prefix).match(token) or not is_random(token):
        return None
    if compile_pattern(public_context).search(before) or "bcdefg" in token.lower():
        return None
    return start, _extend_token(text, end)


def _match_rule(pattern: str, is_secret: Predicate, text: str, offset: int) -> Span | None:
    match = compile_pattern(pattern).match(text, offset)
    return match.span(match.lastindex or 0) if match and is_secret(match[match.lastindex or 0]) else None


def _find_vendor_token(prefix: str, text: str, offset: int) -> Span | None:
    match = compile_pattern(r"(?<![A-Za-z\d])[\w.+/~-]{20,100}").match(text, offset)
    if not match or not match[0].startswith(prefix):
        return None
    body = match[0].removeprefix(prefix)
    has_random_segment = any(map(is_random, [body, *compile_pattern(r"[A-Za-z\d]{12,}").findall(body)]))
    is_secret = has_random_segment or compile_pattern(r"(?=[A-Za-z]*\d)[A-Za-z\d]{20}").search(body)
    return (offset, _extend_token(text, offset)) if is_secret and "xxxx" not in body.lower() else None


def _extend_token(text: str, offset: int) -> int:
    match = compile_pattern(r"(?:[\w+/~-]++|\.(?=[\w-]))*+=*").match(text, offset)
    return match.end() if match else offset


def _find_go_dsn_password(text: str, offset: int) -> Span | None:
    match = compile_pattern(r"""\w:([^\s"'`]+)$""").search(text, max(0, offset - 100), offset)
    return match.span(1) if match and is_literal(match[1]) else None


def _find_private_key_tail(text: str, offset: int) -> Span | None:
    """Finds a private key whose BEGIN line is missing, by reading back from its END line at `offset`."""
    if not (footer := compile_pattern(rf"-----END {_PEM_LABEL}").match(text, offset)):
        return None
    start = max(0, offset - 16000)
    start = max(start, text.rfind("-----", start, offset))
    line = compile_pattern(r"(?<![\w/=])[\w+/]{64,80}").search(text, start, offset)
    return (line.start(), footer.end()) if line else None
