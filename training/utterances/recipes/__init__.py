"""The utterance tasks and their recipes. Each task's first recipe is its default."""

from importlib import import_module

from .recipe import Recipe

# "module:function" in this package. A module is imported when it is first used.
RECIPES: dict[str, dict[str, str]] = {
    "addressee": {"fused": "fused:train", "paper": "discriminant:train", "whisper": "whisper:whisper"},
    "confidence": {"shared": "whisper:shared", "paper": "whisper:paper", "whisper": "whisper:whisper"},
    "stress": {"shared": "whisper:shared", "paper": "whisper:paper", "whisper": "whisper:whisper"},
    "disfluency": {"shared": "whisper:shared", "paper": "whisper:paper", "whisper": "whisper:whisper"},
}


def recipe_named(task: str, name: str) -> Recipe:
    module, function = RECIPES[task][name].split(":")
    return getattr(import_module(f".{module}", __name__), function)
