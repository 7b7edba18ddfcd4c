"""Chinese and Japanese labels are never drawn as boxes."""

import warnings

import pytest

import hta
from hta.report.plots import fonts

PSA = hta.PSA({"标准治疗": [0, 0], "新薬": [90, 110]}, {"标准治疗": [0, 0], "新薬": [0, 0.02]})


def test_an_installed_font_supplies_the_characters(tmp_path):
    if not any("Thai" not in name and "Devanagari" not in name for name in fonts.families()[1:]):
        pytest.skip("no font for Chinese or Japanese is installed")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        for ax in (hta.plots.plane(PSA, 20_000), hta.plots.ceac(PSA, [0, 20_000], effect_unit="生命年")):
            ax.figure.savefig(tmp_path / "plot.png")
        hta.Study(psa=PSA, wtp=20_000).run().write(tmp_path / "out", formats=["word"])
    assert (tmp_path / "out/report.docx").is_file()


def test_without_a_font_the_page_has_the_text_and_an_image_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_installed_fallbacks", list)
    result = hta.Study(psa=PSA, wtp=20_000).run()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        result.write(tmp_path)
    assert "新薬</text>" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(hta.InputError, match="Install a font"):
        result.write(tmp_path, formats=["word"])
