"""Writing a file so that a crash leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which takes the place of ``path`` if all goes well.

    Missing folders are made. A file that is replaced keeps its permissions and symbolic links.

    >>> with replacing("notes.txt") as draft:
    ...     _ = draft.write_text("σ", encoding="utf-8")
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if str(path).endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
        raise OSError(f"cannot write to {path}: it is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write to {path}: it is read-only")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because only a rename within one file system is atomic.
    # Not by `tempfile`, whose files are private: a new file gets the folder's usual permissions.
    draft = target.with_name(f".minigrad-{secrets.token_hex(8)}{target.suffix}")
    draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    try:
        mode = (target if target.exists() else draft).stat().st_mode
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.chmod(mode)  # the writer may have put a private file of its own there
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
