"""What to tell someone whose two requests part as they do."""

from router.insight.config import Comparison

_SEND_TOGETHER = "Send such requests close together, so that the prefix is still cached."
_BY_CAUSE = {
    "identical": ("The model sees the same prompt in both.", _SEND_TOGETHER),
    "continues": (
        "The second request only adds to the first.",
        "That is the best case. Keep appending, and leave earlier turns as they were.",
    ),
    "ending": ("They part only near the end, as they should.", _SEND_TOGETHER),
    "unrelated": (
        "They have little text in common.",
        "If they share instructions or documents, put those first and word them the same.",
    ),
    "timestamp": (
        "A date or time comes before text that both share.",
        "Move it to the end, into the last user message, or round it to the day.",
    ),
    "identifier": (
        "An id comes before text that both share.",
        "Leave it out if the model does not need it, or move it into the last user message.",
    ),
    "tool_order": (
        "They have the same tools in another order.",
        "Sort the tools by name before sending them.",
    ),
    "tools": (
        "Their tools differ, and tools come early in the prompt.",
        "Send one list of tools with every request, and say at the end which of them apply.",
    ),
    "key_order": (
        "They hold the same JSON with its keys in another order.",
        "Write schemas and other JSON in the prompt with sorted keys.",
    ),
    "whitespace": (
        "They part at a space or a line break.",
        "Build the prompt in one place, and trim its pieces and line endings the same way.",
    ),
    "salt": (
        "Their cache_salt differs, which keeps them apart on purpose.",
        "Give requests the same salt, or none, where they may share a cache.",
    ),
    "early_edit": (
        "Something changes early, before text that both share.",
        "Put what stays the same first and what varies last, and add to a chat without editing it.",
    ),
}
CAUSES = tuple(_BY_CAUSE)
NOTHING_LOST = ("identical", "continues", "ending")


def about(comparison: Comparison, tools_differ: bool) -> tuple[str, str]:
    """A finding, and the advice that follows from it."""
    finding, advice = _BY_CAUSE[comparison.cause]
    if comparison.cause == "identical" and tools_differ:
        return (
            "Their tools differ, but this model's chat template makes the same prompt of both.",
            "Most templates put tools at the top as they come, so keep one list in one order.",
        )
    if comparison.cause in NOTHING_LOST and not comparison.reusable_tokens:
        advice = (
            f"The cache keeps whole blocks of {comparison.block_size} tokens, "
            "so a prefix this short is computed each time."
        )
    return finding, advice
