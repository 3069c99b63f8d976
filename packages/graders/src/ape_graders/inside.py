"""Runs in the sandbox, on the standard library alone: forks once for each solution.

Each line of input is a job, and each line of output its report. A report counts only with the
job's random token, so nothing that a solution prints, and no way of exiting, makes a pass.
"""

import ast
import ctypes
import gc
import json
import os
import re
import signal
import sys
import types
from typing import Any, NoReturn

# Imported once here, where each solution would otherwise pay for them.
_USUAL = ("collections", "copy", "hashlib", "heapq", "math", "random", "string", "typing")
_PR_SET_DUMPABLE = 4
_GUARD = "<honest>"
_STRANGERS = (object(), 730_195_846_213, "a text that no test expects")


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
        print(json.dumps([job["token"], outcome, detail, clean]), flush=True)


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
    late = []

    def stop(*_: object) -> None:
        late.append(True)
        os.kill(child, signal.SIGKILL)

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, job["timeout"])
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # unreaped, so its id stays its own
    signal.setitimer(signal.ITIMER_REAL, 0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(source, False)
    os.close(sink)
    with open(source, "rb", buffering=0) as pipe:
        said = (pipe.read(1 << 16) or b"").decode(errors="replace")
    _, found, report = said.partition(job["token"])
    if found:
        outcome, _, detail = report.partition(job["token"])[0].partition(" ")
        return outcome, detail
    return ("timeout", "") if late else ("failed", f"Exited ({code}) before the tests had ended")


def _try(job: dict[str, Any], sink: int) -> NoReturn:
    write = os.write  # before the solution can replace them
    leave = os._exit
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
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
