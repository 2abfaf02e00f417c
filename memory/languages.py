"""The languages that Snowball can stem, and which of them a text may be in.

A goal is too short to tell its language for sure. Its little words narrow the choice, and all that remain are tried.
"""

import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import lru_cache

import snowballstemmer  # type: ignore[import-untyped]

ENGLISH = """
    a about after all also am an and any are as at be been before being both but by can could did do does for from had
    has have he her here him his how i if in into is it its just kindly let me might my no not now of on once or our
    please shall she should so some than that the their them then there these they this those to too us very was we
    were what when where which while who why will with would you your
"""
# Articles, prepositions and the like, by script.
LITTLE_WORDS = {
    "LATIN": {
        "basque": "eta da dira bat ez du dute edo baina hau hori ere behar",
        "catalan": "el la els les un una de del dels al als a i en amb per que és són no es pel aquest aquesta",
        "czech": "a i v ve na se je jsou s z ze do o k pro po od za to že ale nebo jak při musí být prosím by",
        "danish": "og i at det den en et er til på af for med der som ikke har skal kan fra om de vi",
        "dutch": "de het een en van in is op te dat die voor met zijn aan niet naar om bij of ook door we was moet",
        "esperanto": "la kaj de en al estas por kun ne ke mi vi tiu",
        "estonian": "ja on ei et see kui või ning ka oma peab palun aga",
        "finnish": "ja on ei että se kun tai ovat oli myös mutta jos kanssa aina tämä",
        "french": "le la les un une des du de et ou à a au aux en dans pour par sur avec sans est sont ne pas que qui "
        "ce cette ces il elle on nous vous je se son sa ses mon ma mes doit être",
        "german": "der die das den dem des ein eine einen einem einer und oder ist sind an am in im auf aus bei mit "
        "nach von vom vor zu zum zur für über um nicht ich wir sie es wird werden muss bitte immer was will also so",
        "hungarian": "a az egy és vagy is nem hogy van meg el kell ez ezt csak mindig kérlek be",
        "indonesian": "yang dan di ke dari untuk dengan ini itu tidak pada harus atau akan oleh adalah tolong",
        "irish": "an na agus is tá ar le do go i sa ag ní bhí chun a",
        "italian": "il lo la i gli le un una uno di del della dei delle a al alla ai da dal in nel nella con su per e "
        "è sono che non si come deve",
        "lithuanian": "ir yra kad su į iš ar bet tai turi būti prašau apie nuo iki",
        "norwegian": "og i å at det den en et er til på av for med som ikke har skal kan fra om de vi må",
        "polish": "i a w we z ze na do o od po za dla nie się jest są to że lub oraz przez jak musi być proszę",
        "portuguese": "o a os as um uma de do da dos das em no na nos nas por para com sem e ou é são que não se ao à",
        "romanian": "și şi în de la cu pe un o a al din pentru este sunt nu se să sau că trebuie are",
        "serbian": "i a u na je su se za od do sa s da ne ili koji što mora biti molim to",
        "sesotho": "le ka ho ya ea ba ke tsa hore bakeng",
        "spanish": "el la los las un una de del a al en con sin por para y o es son que no se su sus lo este esta debe",
        "swedish": "och i att det den en ett är till på av för med som inte har ska kan från om de vi måste",
        "turkish": "ve veya bir bu şu için ile de da mi mı ne her çok gibi olarak lütfen değil",
    },
    "CYRILLIC": {
        "russian": "и в во на с со по для от до из за к у о об не что это как или но а при все я мы вы пожалуйста",
        "serbian": "и а у на је су се за од до са да не или који што",
        "ukrainian": "і й та в у на з із по для від до за не що це як або але а при я ми ви є",
    },
    "ARABIC": {
        "arabic": "في من إلى الى على عن مع هذا هذه ذلك التي الذي أن ان أو او و لا ما هل هو هي كان كل قبل بعد يجب",
        "persian": "و در به از که را با این آن برای است هست یک تا هم باید شود می لطفا",
    },
    "DEVANAGARI": {
        "hindi": "का के की को में से पर ने और या है हैं था थी थे हो होता होती होगा यह ये वह इस उस एक लिए भी ही तो कि "
        "नहीं क्या कर करें करो करना कृपया रहा रही गया मैं हम आप मुझे चाहिए",
        "nepali": "को का की मा ले लाई र छ छन् हो यो त्यो पनि लागि बाट कृपया",
    },
    "GREEK": {"greek": "ο η το οι τα του της των τον την και ή σε στο στη στην στον με για από να δεν είναι θα ένα"},
    "ARMENIAN": {"armenian": "եւ է են որ այս այդ համար հետ կամ չի մի պետք"},
    "TAMIL": {"tamil": "ஒரு மற்றும் இந்த அந்த இது அது என்று வேண்டும் உள்ளது"},
    "HEBREW": {"yiddish": "די דער און איז אין פון מיט צו ניט"},
}
# English uses these too, and for things. Alone, one of them is no sign of another language.
ALSO_ENGLISH = "ai ar ce den des die door eta ma met os po pour pro sa se sin son su till van vi"
MAX_BARE_WORDS = 12  # a longer text with no little word is a list, or in a language that Snowball lacks
FOLDED = {
    **dict.fromkeys([*range(0x300, 0x370), *range(0x5B0, 0x5BE), *range(0x64B, 0x660), 0x640, 0x670, 0x93C]),
    **str.maketrans({"ı": "i", "ł": "l", "ø": "o", "đ": "d", "æ": "ae", "œ": "oe", "ς": "σ"}),
}


def fold(word: str) -> str:
    """Without the accents and vowel points that people leave out as they type."""
    return (
        word if word.isascii() else unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).translate(FOLDED))
    )


@lru_cache(maxsize=50_000)
def stem(word: str, language: str) -> str:
    # A stemmer keeps state as it works, so threads cannot share one.
    return fold(snowballstemmer.stemmer(language).stemWord(word))


def script(word: str) -> str:
    return "LATIN" if word.isascii() else unicodedata.name(word[0], "").partition(" ")[0]


class Guess:
    """The languages other than English that some words of one script may be in, and their little words."""

    def __init__(self, words: Collection[str], script: str) -> None:
        known = _little_words(script)
        hits = Counter({language: len(little.intersection(words)) for language, little in known.items()})
        best = max(hits.values(), default=0)
        leaders = [language for language in known if hits[language] == best and language != "english"]
        if best and hits["english"] == best:
            self.languages = leaders
        elif best or len(words) <= MAX_BARE_WORDS:
            self.languages = [language for language in known if hits[language] >= best - 1 and language != "english"]
        else:
            self.languages = []
        self.filler = {word for language in leaders for word in known[language].intersection(words)}
        if best < 2:
            self.filler -= set(ALSO_ENGLISH.split())


@lru_cache
def _little_words(script: str) -> dict[str, frozenset[str]]:
    lists = LITTLE_WORDS.get(script, {}) | ({"english": ENGLISH} if script == "LATIN" else {})
    return {language: frozenset(words.casefold().split()) for language, words in lists.items()}
