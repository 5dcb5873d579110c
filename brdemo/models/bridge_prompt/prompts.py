"""The four kinds of text prompt of Bridge-Prompt (https://arxiv.org/abs/2203.14104).

Stored heads hold embeddings of these exact strings, so changing one changes results. `slot` counts from 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight")
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
SEMANTIC_TEMPLATES = ("a photo of a person {}.", "the person is {}.")
# OpenAI's CLIP classifies actions more accurately with these.
CLIP_TEMPLATES = ("a video of {}.", "a video of a person {}.", "a video frame of someone {}.")
BACKGROUND_LABEL = "doing something else"


@dataclass(frozen=True)
class StatisticalPrompt:
    """States how many actions a clip contains: "this clip shows two actions in all."

    Its embeddings, (slots, embed_dim), are matched with the output of the fusion module's count token.
    """

    count: int

    @property
    def text(self) -> str:
        return f"this clip shows {NUMBERS[self.count - 1]} action{'s' if self.count > 1 else ''} in all."


@dataclass(frozen=True)
class OrdinalPrompt:
    """States the position of an action: "this is the second action."

    Its embeddings, (slots, embed_dim), are inputs of the fusion module, which runs once for each.
    """

    slot: int

    @property
    def text(self) -> str:
        return f"this is the {ORDINALS[self.slot]} action."


@dataclass(frozen=True)
class SemanticPrompt:
    """States which action a slot contains: "second, the person is pouring water."

    Its embeddings, (windows, slots, embed_dim), are matched with the fusion module's slot embeddings.
    """

    template: str
    label: str
    slot: int | None = None
    """None omits the ordinal, which helps only a text encoder that is fine-tuned."""

    @property
    def text(self) -> str:
        # Not str.format(), because the template can come from an untrusted config.json.
        sentence = self.template.replace("{}", self.label)
        return sentence if self.slot is None else f"{ORDINALS[self.slot]}, {sentence}"


@dataclass(frozen=True)
class EmptySlotPrompt:
    """The semantic prompt of a slot that contains no action: "there is no third action."

    It takes the place of a `SemanticPrompt` in the slots after the last action.
    """

    slot: int

    @property
    def text(self) -> str:
        return f"there is no {ORDINALS[self.slot]} action."


@dataclass(frozen=True)
class IntegratedPrompt:
    """Concatenates the semantic prompts of a clip: "first, pouring water. second, stirring."

    Its embeddings, (windows, embed_dim), are matched with the mean of the slot embeddings.
    """

    labels: Sequence[str]

    @property
    def text(self) -> str:
        return " ".join(SemanticPrompt("{}.", label, slot).text for slot, label in enumerate(self.labels))


def get_templates(backbone_name: str) -> tuple[str, ...]:
    """Return the semantic templates that suit the backbone with this Hub id."""
    return CLIP_TEMPLATES if "openai" in backbone_name else SEMANTIC_TEMPLATES
