"""A secret is given in the settings, or in a file that they name."""

from pathlib import Path

from pydantic import SecretStr

from recallwatch.config.base import Section
from recallwatch.errors import UsageError


def refuse_both(section: Section, *secrets: str) -> None:
    for secret in secrets:
        if getattr(section, secret) is not None and getattr(section, f"{secret}_file") is not None:
            raise ValueError(f"give {secret} or {secret}_file, not both")


def read_secret(value: SecretStr | None, file: Path | None, key: str) -> str:
    if file is None:
        return value.get_secret_value() if value else ""
    try:
        return file.read_text(encoding="utf-8").rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"{key}_file: cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{key}_file: {file} is not UTF-8 text") from None
