import io

import numpy as np
import pytest
from PIL import Image
from single_node import admits, computed

from opdiff.engine.errors import InvalidModel


def texts(*items):
    return np.array(items, object)


def test_concatenation_broadcasts_and_keeps_any_text():
    assert computed("StringConcat", texts("", "日本"), texts("🙂")).value.tolist() == ["🙂", "日本🙂"]


def test_any_whitespace_splits():
    parts, counts = computed("StringSplit", texts(" a\tb\n", ""), outputs=2)
    assert parts.value.tolist() == [["a", "b"], ["", ""]] and counts.value.tolist() == [2, 0]


def test_a_pattern_is_re2s_and_matches_the_whole_text():
    assert computed("RegexFullMatch", texts("é", "éa", "a\n"), pattern=r"\pL$").value.tolist() == [True, False, False]
    with pytest.raises(InvalidModel, match="RE2"):
        computed("RegexFullMatch", texts("aa"), pattern=r"(a)\1")


def test_a_letter_whose_case_depends_on_the_library_is_open():
    upper = computed(
        "StringNormalizer", texts("é", "the", "ß"), stopwords=("the",), is_case_sensitive=1, case_change_action="UPPER"
    )
    assert [admits(upper, texts(*each)) for each in (("É", "SS"), ("É", "ß"), ("é", "ß"))] == [True, True, False]


@pytest.mark.parametrize(("kind", "judged"), [("PNG", 12), ("BMP", 12), ("TIFF", 12), ("PPM", 12), ("JPEG", 0)])
def test_only_a_lossless_image_is_judged(kind, judged):
    pixels, file = np.arange(12, dtype=np.uint8).reshape(2, 2, 3), io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    decoded = computed("ImageDecoder", np.frombuffer(file.getvalue(), np.uint8), pixel_format="BGR")
    assert decoded.judged == judged
    assert not judged or (admits(decoded, pixels[..., ::-1]) and not admits(decoded, pixels))
