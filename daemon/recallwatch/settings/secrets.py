"""A secret is given in the settings, or in a file that they name."""

from pathlib import Path

from pydantic import SecretStr

from recallwatch.errors import UsageError


def read_secret(value: SecretStr | None, file: Path | None, key: str) -> str:
    if file is None:
        return value.get_secret_value() if value else ""
    try:
        return file.read_text(encoding="utf-8").rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"{key}_file: cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{key}_file: {file} is not UTF-8 text") from None
