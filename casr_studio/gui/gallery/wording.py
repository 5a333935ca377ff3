"""What the gallery says above its clips, and in their place when it has none."""

from __future__ import annotations

from typing import TYPE_CHECKING

from casr_studio.core.words import counted
from casr_studio.workflows.gallery import Listing

if TYPE_CHECKING:
    from casr_studio.workflows.gallery_lists import Ranked

TITLES = {
    Listing.SUGGESTIONS: "Suggestions",
    Listing.LABELS: "Your labels",
    Listing.ALIKE: "More like this",
}


def question(listing: Listing, label: str, is_past_suggestions: bool) -> str:
    if is_past_suggestions:
        return f"No more are suggested. Are these {label} too? Reject those that are not."
    if listing is Listing.LABELS:
        return f"These are labelled {label}. Click any that should not be."
    return f"Are these all {label}? Click those that are not."


def standing(listing: Listing, ranked: Ranked) -> str:
    """Say how the list is ordered, and how much of it is left."""
    if listing is Listing.SUGGESTIONS:
        if ranked.left:
            return f"Likeliest first · {counted(ranked.left, 'suggested clip')} left"
        return "The next likeliest moments · each answer improves the order"
    lacking = f" · {counted(ranked.without_features, 'recording')} without features"
    lacking *= bool(ranked.without_features)
    if listing is Listing.ALIKE:
        return f"Most alike first · each answer improves the order{lacking}"
    order = "Least fitting first" if ranked.without_features < ranked.recordings else "In order"
    return f"{order} · {counted(ranked.left, 'clip')} unchecked{lacking}"


def emptiness(listing: Listing, label: str, ranked: Ranked, is_working: bool, key: str) -> str:
    """Say why there are no clips. `key` is that of More like this."""
    mark = f"mark one example on the timeline with I and O, and press {key}"
    if listing is Listing.LABELS:
        if ranked.is_labelled:
            return f"You have been through every clip of {label}."
        return f"Nothing is labelled {label} yet."
    if listing is Listing.SUGGESTIONS and not ranked.is_predicted:
        if is_working:
            return f"No model suggests {label} yet. Its suggestions appear here once it is trained."
        return (
            f"No model suggests {label} yet. Label some of it and press Train.\n\n"
            f"To find it without a model, {mark}."
        )
    if listing is Listing.ALIKE and ranked.example is None:
        return f"There is no example of {label} yet. Go back with Esc, {mark}."
    if listing is Listing.ALIKE and not ranked.knows_example:
        if is_working:
            return (
                "Comparing moments needs features. The clips appear here once they are extracted."
            )
        return (
            f"{ranked.example and ranked.example.recording} has no features that compare with the "
            "other recordings'. Go back with Esc, and choose Model → Extract features."
        )
    return f"Nothing is left to show for {label}: the rest is labelled, rejected or skipped."
