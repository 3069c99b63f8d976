"""One attempt's view of the journal: what earlier tries asked, and what they got."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ape import json
from ape.executor import Job, JournalEntry
from ape.messages import Message
from ape.record import Cause, Record


class Recall:
    """Entries are found by a digest of their request, so an attempt that strays finds none."""

    def __init__(self, job: Job) -> None:
        self._entries: dict[str, deque[JournalEntry]] = defaultdict(deque)
        self._digested: list[Message] = []
        self._digest = hashlib.sha256()
        self._workspace_calls: Counter[str | None] = Counter()
        for entry in job.journal:
            self._workspace_calls[entry.workspace] += entry.used_workspace
            if entry.request and not _may_have_broken_the_checker(entry, job.saved):
                self._entries[entry.request].append(entry)
        last = job.journal[-1].workspace if job.journal else None
        self.workspace = Path(last) if last and Path(last).is_dir() else None
        """The folder that the last try left, if it can be gone on in."""

    @property
    def workspace_is_ahead(self) -> bool:
        """Whether that folder holds the work of calls that this try has not come to."""
        return self.workspace is not None and self._workspace_calls[str(self.workspace)] > 0

    def key(self, conversation: list[Message], messages: Sequence[Message], *more: Any) -> str:
        """A digest of a request. If `messages` is the conversation, only its new end is read."""
        if messages is conversation:
            digest = self._of_conversation(conversation).copy()
        else:
            digest = hashlib.sha256(b"".join(map(json.dumps, messages)))
        digest.update(json.dumps(more))
        return digest.hexdigest()[:32]

    def take(self, key: str, *, in_workspace: bool = False) -> JournalEntry | None:
        """The next entry for this request. `in_workspace` takes only one made in today's folder."""
        entries = self._entries.get(key)
        if not entries:
            return None
        if not in_workspace:
            return entries.popleft()
        here = str(self.workspace)
        if entry := next((entry for entry in entries if entry.workspace == here), None):
            entries.remove(entry)
            self._workspace_calls[here] -= 1
        return entry

    def _of_conversation(self, conversation: list[Message]) -> "hashlib._Hash":
        if conversation[: len(self._digested)] != self._digested:  # middleware has rewritten it
            self._digested = []
            self._digest = hashlib.sha256()
        for message in conversation[len(self._digested) :]:
            self._digest.update(json.dumps(message))
            self._digested.append(message)
        return self._digest


def _may_have_broken_the_checker(entry: JournalEntry, saved: Record | None) -> bool:
    """Such a reply of a judge would do so again."""
    if saved is None or saved.cause != Cause.CHECKER:
        return False
    return entry.role == "judge" and entry.calls <= saved.usage.calls
