import pytest

from capability import need


def slug(text):
    return need("slugify", id="text/slugify", input={"text": text}, execute=True, acquire=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Straße in Łódź", "strasse-in-lodz"),
        ("Ærø Þing", "aero-thing"),
        ("Большой мир", "bolshoy-mir"),
        ("Αθήνα ٣", "athina-3"),
        ("서울 がくせい", "seoul-gakusei"),
        ("北京", "beijing"),
        ("cafe\u0301 😀 5€", "cafe-5"),
        ("?!", ""),
    ],
)
def test_a_slug_spells_the_letters_of_any_script(text, expected):
    assert slug(text).result == {"slug": expected}


def test_letters_with_no_spelling_give_no_empty_slug():
    assert slug("ъ").error.code == "INVALID_INPUT"
