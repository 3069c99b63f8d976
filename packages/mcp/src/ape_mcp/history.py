"""What a client has done in an attempt, kept in the journal for a server that restarts."""

from typing import NamedTuple

from ape.executor import Job, JournalEntry, Recorder
from ape.messages import Message
from ape.model import Reply

# They stand where the engine's own entries have a digest.
_SETUP = "client: setup"
_CALL = "client: call"
_RESULT = "client: result"


class Turn(NamedTuple):
    """A client's call of a tool, and the result that it was given."""

    asked: Message
    result: Message


class History:
    """The turns of a job since its last setup."""

    def __init__(self, job: Job, recorder: Recorder) -> None:
        self._job = job
        self._recorder = recorder
        setups = [n for n, entry in enumerate(job.journal) if entry.request == _SETUP]
        entries = job.journal[setups[-1] + 1 :] if setups else job.journal
        self.turns = [
            Turn(entry.reply.message, entry.result)
            for entry in entries
            if entry.request == _RESULT and entry.reply and entry.result
        ]
        self.journal = tuple(entry for entry in entries if entry.request not in (_CALL, _RESULT))
        """The engine's own entries for these turns."""
        calls = sum(entry.request == _CALL for entry in entries)
        self.is_whole = not job.journal or (bool(setups) and calls == len(self.turns))
        """False after a stop in mid-call, a result that held a key, or a change of settings."""

    def note_setup(self) -> None:
        self._write(_SETUP)

    def note_call(self) -> None:
        self._write(_CALL)

    def note_result(self, turn: Turn) -> None:
        self._write(_RESULT, Reply(turn.asked), turn.result)

    def _write(self, kind: str, reply: Reply | None = None, result: Message | None = None) -> None:
        job = self._job
        if job.counted:
            self._recorder.journal(JournalEntry(job.id, job.run, 0, 0, kind, reply, result))
