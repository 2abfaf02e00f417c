"""The words that spreadsheets and people write for true and false."""

PAIRS = (
    "true/false wahr/falsch vrai/faux verdadero/falso vero/falso verdadeiro/falso waar/onwaar sant/falskt "
    "prawda/fałsz pravda/nepravda истина/ложь doğru/yanlış t/f "
    "yes/no y/n ja/nein ja/nee ja/nej oui/non sí/no si/no sì/no sim/não tak/nie ano/ne да/нет evet/hayır "
    "是/否 はい/いいえ 예/아니오 on/off ✓/✗"
)
TRUTHS = {word: 1 - place for pair in PAIRS.split() for place, word in enumerate(pair.split("/"))}


def parse_truth(cell: str) -> int | None:
    return TRUTHS.get(cell.strip().casefold(), {"1": 1, "0": 0}.get(cell))


def are_truths(cells: set[str]) -> bool:
    """Whether they come from one pair of words. F alone may be a sex, and N a compass point."""
    words = {cell.casefold() for cell in cells} - {"0", "1"}
    if words & {"true", "false", "yes", "no"} and words <= {"true", "false", "yes", "no", "y", "n"}:
        return True
    if len(words) == 3 and ({"true", "false"} < words or {"yes", "no"} < words):  # and a third answer, such as maybe
        return True
    is_clear = len(words) == 2 or any(len(word) > 1 or not word.isascii() for word in words)
    return is_clear and any(words <= set(pair.split("/")) for pair in PAIRS.split())
