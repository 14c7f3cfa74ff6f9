"""One spelling for prose that was typed differently. What may be anything else is left alone."""

import re

import re2

LONGEST = 2**15  # characters; more would hold up the router's loop
HAN = "\u3400-\u9fff"

# Each runs to the end of the text if it is not closed, which also keeps the search linear.
LITERAL = re.compile(
    r"""(?=[`~"'“‘「『《:])(
        ````.* | ```.*?(?:```(?=[ ]*$)|\Z) | ``.*?(?:``|\Z) | `[^`]*`?
        | ~~~~.* | ~~~.*?(?:~~~(?=[ ]*$)|\Z)
        | "[^"]*"? | “[^”]*”? | 「[^」]*」? | 『[^』]*』? | 《[^》]*》?
        | (?<![a-zA-Z0-9])['‘].*?(?:['’](?![a-zA-Z])|\Z)
        | ://\S*
    )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_HOLE = "\0"  # where a literal was

_CODE = (
    r"[][{}=|\\\t]|&&|::|->|<[a-z/!?]|\w\(|\$[a-z(]|[;；] *$|[\x{2500}-\x{259f}]"
    r"|(^|\s)(--?[a-z]|[~.]*/\w)"  # an option or a path
    r"|\n\pZ+\S|^ {4}"
    r"|^ *(import|def|class|return|print|echo|printf|sudo|git|cd|ls|rm|mv|cp|cat|grep|pip|npm"
    r"|docker|kubectl|curl|var|const|package|true|false|none|null)\b"
    r"|^ *from +\S+ +import\b|\bselect\b.*\bfrom\b"
    r"|\b(insert +into|delete +from|update +\S+ +set|(create|drop|alter) +table)\b"
)
_ABOUT_WORDING = (
    r"\b((upper|lower|title|camel|snake|sentence|letter|the|its)[ -]*case|case[ -]+(in)?sensitiv"
    r"|casing|caps\b|capitals|letters\b|capital +letter|spaces|spacing|white *space"
    r"|(extra|double|leading|trailing) +space|indent|commas?\b|apostrophe|colons?\b"
    r"|(question|quotation|exclamation) +mark|(full|half).?width|characters|chars\b|string\b|regex"
    r"|verbatim|repeat|reverse|spell|typo|password( +is|:)"
    r"|base64|encode|hash +of|sha-?\d|md5|ascii|unicode|tokeni[sz]|palindrome|anagram)"
    "|大写|小写|空格|空白|缩进|符号|逗号|句号|问号|引号|全角|半角|字符|字数|几个字|多少个?字"
    "|原样|重复|复述|倒序|反转|正则|编码|密码[是:：]"
)
# An instruction may well mention strings or repeating, so this is narrower.
_EDITING = (
    r"\b(proof.?read|copy.?edit|gramma|spelling|typos?\b|punctuat|capitali[sz]|translate|rewrite"
    r"|(correct|fix|edit) +(this|these|my|the +(text|sentence|following|user)))"
    "|校对|语法|病句|错别字|拼写|标点|纠错|润色|改写|翻译"
)
_EDITS = re2.compile(f"(?i){_EDITING}".encode())
# RE2 searches for all of these in one pass.
_VERBATIM = re2.compile(f"(?im){_CODE}|{_ABOUT_WORDING}|{_EDITING}".encode())
_COLUMNS = re.compile(r"  (?<=[^\s.?!]  ) *+\S")

# A full-width mark holds its own space, so it never joins digits into a number or makes a call.
_MARKS = {
    "，": ", ", "。": ". ", "．": ". ", "｡": ". ", "？": "? ", "！": "! ", "：": ": ", "；": "; ",
    "（": " (", "）": ") ", "’": "'", "…": "...", "\u3000": "  ", "\u00a0": " ",
}  # fmt: skip
_MARK_BY_HAN = re.compile(rf"[,.?!:;)](?:(?=[{HAN}])|(?<=[{HAN}][,?!:;)]))")
_BRACKET_BY_HAN = re.compile(rf"\((?<=[{HAN}]\()")
_SPACES = re.compile("  +")
_SPACE_BEFORE_MARK = re.compile(r" (?=\n|[,?!](?: |$)|(?<=\) )[.:;])")

# A capital says nothing at the start of a sentence, but a short word may be a unit or an element,
# and a full stop after a short word may end an abbreviation.
_OPENER = r"(?:[A-Z][a-z]{2,}|I[fnst]?|Do|Hi|My|We|To|A(?= [a-z]{3}))(?=[ ']|[,.?!:]?(?:\s|$))"
_FUNCTION_WORD = r"(?:Is|Are|Was|Does|The|Of|To|And|For|From|With|You|Your|My|This)(?= )"
_IDLE_CAPITAL = re.compile(
    rf"[ \n](?=[A-Z])(?:(?:(?<=\n\n)|(?<=[?!] )|(?<=[a-z]{{4}}\. )){_OPENER}|{_FUNCTION_WORD})"
)


def is_verbatim(text: str) -> bool:
    """Whether the text looks like code, or asks about its own spelling, case or spacing."""
    return bool(_VERBATIM.search(text.encode(errors="replace")))


def asks_for_editing(text: bytes) -> bool:
    """Whether a chat with this in it may be about the very wording of its other messages."""
    return bool(_EDITS.search(text))


def normalized(text: str) -> str:
    if len(text) > LONGEST or _HOLE in text:
        return text
    parts = LITERAL.split(text)
    prose = _HOLE.join(parts[::2])
    if is_verbatim(prose) or _is_laid_out(prose):
        return text
    parts[::2] = _fold(prose).split(_HOLE)
    parts[1::2] = map(_straight_quotes, parts[1::2])
    return "".join(parts)


def _is_laid_out(prose: str) -> bool:
    """Whether spaces may draw something, such as a table."""
    if not any(map(str.isalpha, prose)):
        return True
    has_lines = "\n" in prose.strip(f" \n{_HOLE}")
    return has_lines and bool(_COLUMNS.search(prose.replace("\u3000", "  ").replace("\xa0", " ")))


def _fold(prose: str) -> str:
    if not prose.isascii():
        prose = _BRACKET_BY_HAN.sub(" (", _MARK_BY_HAN.sub(r"\g<0> ", prose))
        for variant, plain in _MARKS.items():
            prose = prose.replace(variant, plain)
    prose = _SPACE_BEFORE_MARK.sub("", _SPACES.sub(" ", prose)).strip(" \n")
    return _IDLE_CAPITAL.sub(lambda word: word[0].lower(), f"\n\n{prose}")[2:]


def _straight_quotes(literal: str) -> str:
    for curly, straight in (("“”", '"'), ("‘’", "'")):
        if literal[0] + literal[-1] == curly and straight not in literal:
            return straight + literal[1:-1] + straight
    return literal
