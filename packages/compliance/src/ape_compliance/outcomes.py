"""Works out, from one status and one output, which commands of a script ran and which failed."""

import re
from collections.abc import Callable, Iterator, Mapping

from ape.messages import Message
from ape_compliance.programs import Words
from ape_compliance.shell import Command
from ape_compliance.trace import NO_STATUS
from ape_compliance.vocabulary import Test

_SURE = {"true", ":", "echo", "printf", "export", "set", "sleep", "tail", "head", "tee", "wc"}
_HARDLY_FAIL = {*_SURE, "", "cd", "mkdir", "cat", "sort"}
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_ENDING = re.compile(r"\[(?:(?:exit status|Command finished with exit code) (-?\d+)|stopped: .*)\]")
_ABSENT = re.compile(
    r"(?:([^\s:]+): (?:command not found|not found|No such file or directory)"
    r"|(?:No module named|command not found:) ([\w.-]+))\s*\Z"
)


def outcomes(
    commands: list[Command], names: list[Words], result: Message | None, signs: Mapping[str, Test]
) -> Iterator[tuple[int, bool | None]]:
    """The position of each command that ran, and whether it succeeded."""
    if result is None:
        yield from ((position, None) for position in range(len(commands)))
        return
    text, failed = _status(result)
    absent = _absent(text)
    shown = dict[str, bool]()

    def shows_failure(position: int) -> bool:
        for name in signs.keys() & names[position]:
            if name not in shown:
                output = _COLOUR.sub("", text) if "\x1b" in text else text
                shown[name] = bool(signs[name]("\n" + output))
            if shown[name]:
                return True
        return False

    known: dict[int, bool | None] = {}
    if failed:
        known = _blame(commands, shows_failure, absent)
    elif failed is not None:
        known = dict.fromkeys(_last_chain(commands, ("&&",)), True)

    status: bool | None = True
    runs = True
    for position, command in enumerate(commands):
        if command.joint != "|":
            runs = command.joint == ";" or status is not (command.joint == "||")
        if not runs:
            continue
        program = command.forms[-1][0]
        if absent and (absent == program or (program == "cd" and absent in command.forms[-1])):
            status = False
            continue
        ok = known[position] if position in known else not shows_failure(position)
        ok = program != "false" and ok
        yield position, None if command.background and ok else ok
        # A success that is only presumed rules out no `||`, unless the command has signs to show.
        sure = not ok or program in _SURE or not signs.keys().isdisjoint(names[position])
        status = ok if sure else None


def _status(result: Message) -> tuple[str, bool | None]:
    """A script's output, and whether it failed. APE and OpenHands say that in a last line."""
    text = result.original or result.content
    if found := _ENDING.match(text, ending := text.rfind("\n") + 1):
        return text[:ending], found[1] != "0"
    return text, None if result.kind == NO_STATUS else result.error


def _last_chain(commands: list[Command], joints: Words) -> range:
    """The commands at the end, for which the script's status speaks."""
    first = max(len(commands) - 1, 0)
    while first and commands[first].joint in joints:
        first -= 1
    return range(first, len(commands))


def _blame(
    commands: list[Command], shows_failure: Callable[[int], bool], absent: str | None
) -> dict[int, bool | None]:
    """What is known of the commands of a script that failed."""
    chain = _last_chain(commands, ("&&", "|"))
    suspects = [n for n in chain if _may_fail(commands, n)] or list(chain[-1:])
    culprits = [n for n in suspects if shows_failure(n)]
    culprits += [n for n in chain if absent in commands[n].forms[-1][:2]]
    if culprits:
        return {culprits[0]: False}
    if len(chain) == 1 and commands[-1].joint == "||":
        return {chain[0] - 1: False, chain[0]: False}
    return dict.fromkeys(suspects) | dict.fromkeys(suspects[-1:], False)


def _may_fail(commands: list[Command], position: int) -> bool:
    into = commands[position + 1 : position + 2]
    filtered = into and into[0].joint == "|" and into[0].forms[-1][0] in ("grep", "rg")
    return not filtered and commands[position].forms[-1][0] not in _HARDLY_FAIL


def _absent(output: str) -> str | None:
    """The program or folder that the shell's last words say is not there."""
    tail = output[-200:]
    found = ("not found" in tail or "No " in tail) and _ABSENT.search(tail)
    return found[1] or found[2] if found else None
