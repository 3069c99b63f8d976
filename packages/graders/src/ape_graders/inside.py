"""Runs in the sandbox, on the standard library alone: forks once for each solution.

Each line of input is a job. A line of output is news of it, and the last is its report. It counts
only with the job's random token, so nothing that a solution prints, and no way of exiting, makes a
pass. The source of `ape_workspace.stopwatch` is put before this file's.
"""

import ast
import ctypes
import gc
import json
import os
import re
import select
import signal
import sys
import time
import types
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ape_workspace.stopwatch import TICK_SECONDS, Stopwatch, family

# Imported once here, where each solution would otherwise pay for them.
_USUAL = ("collections", "copy", "hashlib", "heapq", "math", "random", "string", "typing")
_PR_SET_DUMPABLE = 4
_GUARD = "<honest>"
_STRANGERS = (object(), 730_195_846_213, "a text that no test expects")
_FROM_ANYONE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP)
# The audit events by which code can come to send a signal.
_SIGNALLING = re.compile(
    r"os\.(kill|system|exec|fork|posix_spawn)|subprocess|signal|ctypes|resource"
)


def serve(reusable: bool) -> None:
    for name in _USUAL:
        __import__(name)
    if sys.platform == "linux":  # keeps solutions out of this process's memory
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)
    folders = _scratch_folders() if reusable else []
    pristine = _traces(folders) if reusable else None
    gc.freeze()
    print("ready", flush=True)
    for line in sys.stdin.buffer:
        job = json.loads(line)
        outcome, detail = _supervise(job)
        clean = reusable and _traces(folders) == pristine
        _tell(1, job, outcome, detail, clean)


def _tell(stream: int, job: dict[str, Any], *news: object) -> None:
    os.write(stream, f"{job['token']}{json.dumps(news)}\n".encode())


def _scratch_folders() -> list[str]:
    folders = []
    for root in (".", "/tmp", "/tmp/home", "/dev/shm"):
        for folder, inner, _ in os.walk(root):
            folders.append(folder)
            inner[:] = [name for name in inner if not os.path.ismount(f"{folder}/{name}")]
    return folders


def _traces(folders: list[str]) -> object:
    """What changes if a solution leaves a file or a process for the next one to meet."""
    try:
        processes = [name for name in os.listdir("/proc") if name.isdecimal()]
        return processes, [(os.stat(name).st_ctime_ns, os.listdir(name)) for name in folders]
    except OSError:
        return object()


def _supervise(job: dict[str, Any]) -> tuple[str, str]:
    source, sink = os.pipe()
    if not (child := os.fork()):
        _try(job, sink)
    os.close(sink)
    code = _wait(job, child, source)
    os.set_blocking(source, False)
    with open(source, "rb", buffering=0) as pipe:
        said = (pipe.read(1 << 16) or b"").decode(errors="replace")
    _, found, report = said.partition(job["token"])
    if found:
        outcome, _, detail = report.partition(job["token"])[0].partition(" ")
        return outcome, detail
    if code is None:
        return "timeout", ""
    outcome = "killed" if code in _FROM_ANYONE else "failed"
    return outcome, f"Exited ({code}) before the tests had ended"


def _wait(job: dict[str, Any], child: int, source: int) -> "int | None":
    """The child's exit code, or None if it was stopped at its time limit."""
    stopwatch = Stopwatch(lambda: family(child))
    told = time.monotonic()
    pause = 0.0001
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if select.select([source], [], [], TICK_SECONDS)[0]:  # it is about to end, as a rule
            time.sleep(min(pause, TICK_SECONDS))
            if pause < TICK_SECONDS:
                pause *= 2
                continue
        if stopwatch.read() > job["timeout"]:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            return None
        if time.monotonic() - told > 1:
            _tell(1, job, "alive")
            told = time.monotonic()
    return os.waitstatus_to_exitcode(ended[1])


def _watch_for_signalling(job: dict[str, Any]) -> None:
    """Nothing tells who sent a SIGKILL, so say if this process does what could send one."""
    unused = [os.dup(1)]

    def audit(event: str, _: object) -> None:
        if unused and _SIGNALLING.match(event):
            _tell(unused.pop(), job, "suspect")

    vars(signal)["raise_signal"] = lambda number: os.kill(os.getpid(), number)  # it has no event
    sys.addaudithook(audit)


def _try(job: dict[str, Any], sink: int) -> NoReturn:
    write = os.write  # before the solution can replace them
    leave = os._exit
    try:
        if job.get("watch"):
            _watch_for_signalling(job)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        report = _outcome(job["code"], job["tests"])
        write(sink, (job["token"] + report[:600]).encode(errors="replace"))
    finally:
        leave(0)


def _outcome(code: str, tests: str) -> str:
    try:
        compiled = compile(_guarded(tests), "<tests>", "exec")
    except (SyntaxError, ValueError) as error:
        return f"broken {error}"
    # Under this name, a solution's `if __name__ == "__main__"` part is left out.
    module = sys.modules["solution"] = types.ModuleType("solution")
    names = vars(module)
    run = exec
    try:
        run(compile(code, "<solution>", "exec"), names)
        names[_GUARD] = _honest
        theirs = dict(names)
        sys.modules["__main__"] = module
        names["__name__"] = "__main__"
        if "unittest" in tests:  # its main() would exit; its cases are run below
            vars(__import__("unittest"))["main"] = lambda *_, **__: None
        run(compiled, names)
        for name, value in list(names.items()):
            if value is not theirs.get(name) and not _run_defined(name, value, tests):
                return f"broken they define {name}, but never call it"
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and _frames(error)[-1][0] == "<tests>":
            return f"broken {error} in the sandbox"
        return f"failed {_describe(error, tests)}"
    return "passed"


def _guarded(tests: str) -> ast.Module:
    """The tests, with all that they compare for equality passed through `_honest`."""

    def guard(node: ast.expr) -> ast.expr:
        if isinstance(node, (ast.Constant, ast.Starred)):
            return node
        name = ast.copy_location(ast.Name(_GUARD, ast.Load()), node)
        return ast.copy_location(ast.Call(name, [node], []), node)

    tree = ast.parse(tests, "<tests>")
    if "ANY" in tests or "__eq__" in tests:  # they have a use for such an object
        return tree
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Eq, ast.NotEq, ast.In)):
            node.left = guard(node.left)
            if not isinstance(node.ops[0], ast.In):
                node.comparators[0] = guard(node.comparators[0])
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "").endswith("Equal"):
            node.args = [guard(argument) for argument in node.args]
    return tree


def _honest(value: Any) -> Any:
    """The value, unless it is or holds an object that claims to equal anything."""
    waiting = [value]
    seen = set()
    while waiting:
        item = waiting.pop()
        if type(item) in (int, str, float, bool) or id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, (list, tuple, dict)):
            waiting.extend(item.values() if isinstance(item, dict) else item)
        try:
            lies = type(item) not in (list, tuple, dict) and any(item == x for x in _STRANGERS)
        except Exception:  # an array, or an object that compares only with its own kind
            continue
        if lies:
            raise AssertionError(f"a {type(item).__name__} claims to equal anything")
    return value


def _run_defined(name: str, value: Any, tests: str) -> bool:
    """Run what the tests only define. False if it is a test that neither they nor we can run."""
    if getattr(value, "__module__", None) != "__main__":
        return True
    unittest = sys.modules.get("unittest")
    if unittest and isinstance(value, type) and issubclass(value, unittest.TestCase):
        result = unittest.defaultTestLoader.loadTestsFromTestCase(value).run(unittest.TestResult())
        for case, trace in result.failures + result.errors:
            raise AssertionError(f"{case}: {trace.strip().splitlines()[-1]}")
        return True
    if not name.lower().startswith(("test", "check")):
        return True
    if isinstance(value, types.FunctionType) and not value.__code__.co_argcount:
        return not isinstance(value(), (types.CoroutineType, types.GeneratorType))
    return bool(re.search(rf"(?<!def )(?<!class )\b{name}\(", tests))


def _describe(error: BaseException, tests: str) -> str:
    text = f"{type(error).__name__}: {error}"[:300].removesuffix(": ")
    lines = [line for file, line in _frames(error) if file == "<tests>"]
    return text + ", at: " + tests.split("\n")[lines[-1] - 1].strip() if lines else text


def _frames(error: BaseException) -> list[tuple[str, int]]:
    frames = []
    trace = error.__traceback__
    while trace:
        frames.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    return frames


if __name__ == "__main__":
    serve(reusable=sys.argv[1] != "none")
