"""The closed word classes of English and Chinese, as far as they bear on what a request asks.

Words joined by `/` mean the same, and `_` is a space. There are no synonyms or antonyms of open
classes here: those are for the embedder to judge.
"""

import enum

from router.results.prose import HAN


class Kind(enum.Enum):
    WORD = enum.auto()  # of an open class; in Chinese, one character
    FIXED = enum.auto()  # nothing else can stand for it, and it cannot be left out
    QUESTION = enum.auto()
    MODAL = enum.auto()
    TENSE = enum.auto()
    AUXILIARY = enum.auto()
    PREPOSITION = enum.auto()
    FILLER = enum.auto()


_NEGATORS = """
    not/不/没/没有 no never none nothing nobody neither nor without except unless non hardly barely
    无 非 未 别 勿 莫 否 除"""
_NUMERALS = """
    0/zero/零/〇 1/one/一 2/two/二/两 3/three/三 4/four/四 5/five/五 6/six/六 7/seven/七
    8/eight/八 9/nine/九 10/ten/十 11/eleven 12/twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand
    million billion trillion dozen half quarter once twice double triple first/1st second/2nd
    third/3rd fourth fifth sixth seventh eighth ninth tenth 百 千 万 亿 半 双 倍 第
    壹 贰 叁 肆 伍 陆 柒 捌 玖 拾"""
_QUANTIFIERS = """
    all every each both only few fewer less least more most too almost always often sometimes
    rarely 所有/全部 每 只 仅 太 更 最"""
_TIMES = """
    today/今天/今日 tomorrow/明天/明日 yesterday/昨天/昨日 tonight/今晚 今 明 昨 去年
    next last previous ago morning afternoon evening night noon midnight 早 晚 午
    monday tuesday wednesday thursday friday saturday sunday weekday weekend
    january february march april may june july august september october november december
    spring summer autumn winter 春 夏 秋 冬
    minute/minutes hour/hours day/days week/weeks month/months year/years seconds
    hourly daily weekly monthly yearly 秒 分钟 小时 天 日 周/星期/礼拜 月 年"""
_DIRECTIONS = """
    from off out up down before after above below over under inside outside against until since
    by than left right north south east west 从 被 比 上 下 左 右 前 后 内 外 东 西 南 北"""
_PRONOUNS = """
    i/me/my/mine/myself/我 we/us/our/ours/ourselves/我们/咱们 you/your/yours/yourself/你/您/你们
    he/him/his/himself/他 she/her/hers/herself/她 they/them/their/theirs/themselves/他们/她们
    this/these/这 那"""
# Embedders learn from translations, in which these become a few words such as brother and uncle.
_KIN = "哥 兄 弟 姐 妹 叔 伯 舅 姑 姨 婶 嫂 爷 奶 姥 婆 侄 甥 孙 堂 表"
_CONJUNCTIONS = "or/或/或者/还是 but/但/但是 because/因为 if/如果/假如"

_QUESTIONS = """
    how/how_to/怎么/怎样/怎么样/如何/咋/咋样 why/how_come/为什么/为何/为啥/怎么回事
    where/哪里/哪儿/什么地方 when/what_time/什么时候/啥时候/何时/几时/什么时间
    who/whom/谁 whose how_many/how_much/多少/几 how_long/多久/多长时间 怎么了
    what/which/什么/啥/哪/哪些/什么样"""
_MODALS = """
    can/could/is_it_possible/能/能够/可以/能否 should/shall/ought/应该/应当/该/要/需要
    might/可能 会"""
_TENSES = "was/were/did/had will/would"
_AUXILIARIES = "be/am/is/are/been/being/是 have/has/有 do/does"
_PREPOSITIONS = """
    in/within on/upon at of for/给/为/替 about/regarding/关于/有关 to/into/towards/toward/到/向/往
    with/用/使用 as between among 把"""
_FILLERS = """
    a an the some any that those it its there and so then also just really actually exactly very
    ever something anything
    的 得 了 着 吗 么 呢 啊 呀 嘛 哦 啦 呐 哇 呗 咯 在 就 都 才 还 也 又 很 比较
    到底 究竟 它 个 些 一些 一下 是否 和 与 跟 以及"""
_COURTESIES = """
    please kindly thanks thank_you can_you could_you would_you tell_me do_you_know
    请 请问 谢谢 你好 您好 帮我 告诉我 我想知道 大家 各位"""

# Prepositions that stand for each other, except before a number.
LOOSE_PREPOSITIONS = frozenset(("in", "on", "at", "of"))


def _entries(kind: Kind, *classes: str) -> dict[str, tuple[Kind, str]]:
    return {
        word: (kind, group.split("/")[0])
        for words in classes
        for group in words.split()
        for word in group.replace("_", " ").split("/")
    }


# For each word, its kind and the first of the words that mean the same.
CLOSED = {
    **_entries(Kind.FIXED, _NEGATORS, _NUMERALS, _QUANTIFIERS, _TIMES, _DIRECTIONS),
    **_entries(Kind.FIXED, _PRONOUNS, _KIN, _CONJUNCTIONS, "must/必须"),
    **_entries(Kind.QUESTION, _QUESTIONS),
    **_entries(Kind.MODAL, _MODALS),
    **_entries(Kind.TENSE, _TENSES),
    **_entries(Kind.AUXILIARY, _AUXILIARIES),
    **_entries(Kind.PREPOSITION, _PREPOSITIONS),
    **_entries(Kind.FILLER, _FILLERS, _COURTESIES),
}

_CLASSIFIERS = "个种款部本张首家位件条台篇"

# Patterns, each with the plainer words that say the same.
PLAINER = (
    (r"\bcan(?:'t|not)\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"'ll\b", " will"),
    (r"(?<=[a-z])'(?:s|re|m|ve|d)\b", ""),
    # Here the pronoun is nobody in particular.
    (r"\bhow (?:do|does|can|could|should|would|shall) (?:i|we|one)\b", "how"),
    (r"\b(?:what|which)(?: is| are)?(?: the| a| some)*(?: best| good)? ways? to\b", "how"),
    (r"\bwhat (?:can|should) i do to\b", "how"),
    # Chinese asks "yes or no" by saying a word with and without its negator.
    (rf"(?!不|没)([{HAN}])[不没]\1", r"\1"),
    ("无法", "不能"),
    # After these a classifier only makes an article or a pronoun.
    (f"([这那哪])一?[{_CLASSIFIERS}]", r"\1"),
    (f"(?<![第十百千万零周期])一[{_CLASSIFIERS}](?!半)", "个"),
)
