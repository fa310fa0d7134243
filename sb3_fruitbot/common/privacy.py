"""What must not reach a file that is made for sharing, and what stands there in its place."""

import hashlib
import re
from pathlib import Path

from sb3_fruitbot.common.allowed import is_allowed

_SECRET_KEY = re.compile(
    r"(^|[^a-z])(auth|authorization|credentials?|passwd|password|secret|token|webhook|(api|access|private)[_-]?key)($|[^a-z])"
)
_URL_WITH_SECRET = re.compile(r"://[^/]*@|://.*\?")


def is_secret(key: object, text: str) -> bool:
    """
    Whether a setting's text looks like a secret, by its key or as an address with a password or a query.

    >>> is_secret("bot_token", "abc"), is_secret("tokenizer", "abc"), is_secret("url", "https://me:pw@example.org")
    (True, False, True)
    """
    return bool(text and (_SECRET_KEY.search(str(key).lower()) or _URL_WITH_SECRET.search(text)))


def is_plain_word(text: str) -> bool:
    """Whether it is a choice such as ``linear`` or ``train/loss``, and too simple to be a token."""
    return re.fullmatch(r"[a-z_/ ]{0,20}", text) is not None


def name_of_secret(text: str) -> str:
    return f"<private {_fingerprint(text)}>"


def stands_for_secret(text: str) -> bool:
    return re.fullmatch(r"<private \w+>( #\d+)?", text) is not None


def name_of_instance(class_path: str, arguments: str) -> str:
    """
    An instance goes by its class. Only a class on the allowed list shows its arguments, since those hold no secret.

    >>> name_of_instance("sb3_fruitbot.PredictEvents", "weight=2.0"), name_of_instance("mine.Notify", "token='abc'")[:13]
    ('sb3_fruitbot.PredictEvents(weight=2.0)', 'mine.Notify(#')
    """
    if is_allowed(class_path) or not arguments:
        return f"{class_path}({arguments})"
    return f"{class_path}(#{_fingerprint(arguments)})"


def without_passwords(text: str) -> str:
    """
    >>> without_passwords("--storage postgresql://ada:secret@example.org/study")
    '--storage postgresql://example.org/study'
    """
    return re.sub(r"://[^/\s]*@", "://", text)


def without_home(text: str) -> str:
    """``text`` with ``~`` for the user's home folder, wherever a path starts with that."""
    home = Path.home()
    if home == home.parent:
        return text
    return re.sub(rf"(?<![\w./~-]){re.escape(str(home))}(?=[/\\])", "~", text)


def _fingerprint(text: str) -> str:
    """Long enough to tell the settings of a study apart, and far too short to single out a secret."""
    return hashlib.sha256(text.encode()).hexdigest()[:6]
