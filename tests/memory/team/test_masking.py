import pytest

from afterword.memory.team.masking import ContactMasker, mask_contacts


@pytest.mark.parametrize(
    "address",
    [
        *("li.wei+ops@example.com", "O'Neil@Mail.Example.CO.UK", "josé@example.org", "13800138000@example.cn"),
        *(r"li\_wei@example.com", "git@example.com", "ann%40example.com"),
    ],
)
@pytest.mark.parametrize("template", ["Ask {}.", "<{}>", "请联系{}处理", "mailto:{}?subject=x", "'{}'"])
def test_addresses_are_masked(address, template):
    assert mask_contacts(template.format(address)) == template.format("[email]")


@pytest.mark.parametrize(
    "number",
    [
        *("13800138000", "138-0013-8000", "138 0013 8000", "+86 138 0013 8000", "１３８００１３８０００"),
        *("+8613800138000", "010-12345678", "0755-1234 5678", "+44 20 7946 0958", "020 7946 0958", "+49 (0)30 123456"),
        *("(415) 555-0132", "415-555-0132", "415.555.0132", "+1 (415) 555-0132", "1-415-555-0132", "06 12 34 56 78"),
        *("(010)62345678", "（010）62345678", "（0755） 1234 5678", "138\u30000013\u30008000"),
        *("415 555 0132", "1 415 555 0132", "4155550132", "14155550132", "07911123456", "00447911123456"),
    ],
)
@pytest.mark.parametrize("template", ["Ring {}.", "打{}找他", "{}, then wait", "_{}_"])
def test_numbers_are_masked(number, template):
    assert mask_contacts(template.format(number)) == template.format("[phone]")


def test_mobile_number_is_masked_after_an_adjacent_prefix():
    assert (
        mask_contacts("1.13800138007 2.13800138005-13800138006 wx13800138002")
        == "1.[phone] 2.[phone]-[phone] wx[phone]"
    )


def test_international_number_without_prefix_is_masked_after_a_call_verb():
    assert mask_contacts("Call Carol on 447911123456") == "Call Carol on [phone]"


def test_bare_number_is_masked_after_a_cue_word():
    assert (
        mask_contacts("Her phone number is 4155550132; 电话：62345678") == "Her phone number is [phone]; 电话：[phone]"
    )
    assert (
        mask_contacts("电话号码：62345678，座机 01062345678，Tel13800138000")
        == "电话号码：[phone]，座机 [phone]，Tel[phone]"
    )


@pytest.mark.parametrize(
    "text",
    [
        *("Clone git@example.com:shop/api.git", "Pin react@18.2.0 and @scope/pkg", "Use logo@2x.png", "@app.route"),
        *("Due 2027-01-31 or 01-31-2027 10:30", "Host 192.168.100.200:8080", "Since 1700000000 or 1700000000000"),
        *("Limit 1 000 000 000", "Offset +08:00, gain +0.12345678", "Commit a13800138000f", "Retry 100 200 1000 ms"),
        *("550e8400-e29b-41d4-a716-446655440000", "Version 10.0.19041.1234", "Mode 0644 0755", "Max 2147483647"),
        *("ssh://git@example.com/shop", "order_13800138000"),
        *("Sizes 128 256 512 1024", "Sizes 256 512 1024 2048", "Try 256 512 1024", "Widths 320 768 1280"),
        *("Cap 4294967296", "Cap 5002000000", "Run id 7384920156", "Order #4155550132", "Used 3862917120 bytes"),
    ],
)
def test_technical_values_are_not_masked(text):
    assert mask_contacts(text) == text


def test_unmask_requires_the_secret_and_the_original_text():
    author, teammate, text = ContactMasker("mine"), ContactMasker("yours"), "Ask a@example.com, then b@example.com."
    first, second = author.mask(text).removeprefix("Ask ").removesuffix(".").split(", then ")
    assert author.unmask(f"{second} before {first}", [text]) == "b@example.com before a@example.com"
    assert teammate.unmask(first, [text]) == author.unmask(first, ["another note"]) == first
