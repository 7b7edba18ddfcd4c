"""Fonts for the scripts that matplotlib's own font lacks, such as Chinese, Japanese and Korean."""

from functools import cache

from matplotlib import font_manager, rcParams

# Those that come with Windows, then with macOS, and then the usual ones on Linux.
FALLBACKS = (
    *("Microsoft YaHei", "Yu Gothic", "Microsoft JhengHei", "Malgun Gothic", "Leelawadee UI", "Nirmala UI"),
    *("Hiragino Sans GB", "Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "IPAexGothic"),
    *("Droid Sans Fallback", "Noto Sans Thai", "Noto Sans Devanagari"),
)


def families() -> list[str]:
    """The fonts in matplotlib's settings, followed by installed ones to take a missing character from."""
    return list(dict.fromkeys([*rcParams["font.family"], *_installed_fallbacks()]))


@cache
def _installed_fallbacks() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in FALLBACKS if name in installed]
