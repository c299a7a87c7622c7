"""Names from events end up on terminals and in logs, and must not start a line or steer the screen."""


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
