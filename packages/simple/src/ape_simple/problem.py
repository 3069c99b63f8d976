"""One problem: finds what its function asks, and has the function judge an answer."""

import random
import traceback
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from numbers import Real
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from ape.checker import CheckResult, Failed, Passed
from ape.errors import Fault, InputError, describe
from ape.text import shorten
from ape_simple import inspection
from ape_simple.asking import CALL, Call, Question, StartingFolder, Work, sandboxed
from ape_simple.value import tries

if TYPE_CHECKING:
    from ape_workspace import Sandbox

_DIFFERS = "asks something different when called again. Draw random values outside it, with a seed"


class Problem:
    def __init__(
        self, name: str, function: Callable[[], Any], weight: float, caller: FrameType
    ) -> None:
        self.name = name
        self.weight = weight
        self.function = function
        self.code = caller.f_code
        self.line = caller.f_lineno
        """Where it was defined."""
        self.folders: dict[Path, StartingFolder] = {}
        """Those that it takes its starting files from."""
        self._variables = inspection.variables(function)

    def check_variables(self) -> None:
        """Refuse a function that reads a loop's variable, whose last value all would share."""
        then = self._variables
        for name, now in inspection.variables(self.function).items() if then else ():
            if then.get(name, now) is not now:
                raise self.mistake(
                    f"uses {name!r}, which was changed after the problem was made. Keep each "
                    f"problem's own value, as in `lambda {name}={name}: ...`"
                )
        self._variables = {}  # from here on, the functions themselves may change them

    @cached_property
    def question(self) -> Question:
        """What the function asks, or `InputError`."""
        state = random.getstate()
        question = self._probe()
        # Two draws from a few values often agree.
        if any(self._probe() != question for _ in range(1 if random.getstate() == state else 20)):
            raise self.mistake(_DIFFERS)
        if not (inspection.returns(self.function) or inspection.only_asserts(self.function)):
            raise self.mistake("neither returns a verdict nor asserts. Is `return` missing?")
        return question

    @property
    def needs_sandbox(self) -> bool:
        used = inspection.variables(self.function).values()
        return self.question.files is not None or any(value is sandboxed for value in used)

    def judge(self, work: Work, sandbox: "Callable[[], Sandbox]") -> CheckResult:
        """The function's verdict, or `Fault` if that is no verdict on this work."""
        for value in tries(work.text):
            call = Call(self.folders, work, sandbox, value)
            result, error = self._call(call)
            if call.fault:
                raise call.fault
        if error and not call.asked:
            raise Fault(str(self.mistake(f"raised {self._explain(error)} before its prompt")))
        if call.asked[:1] != [self.question]:
            raise Fault(str(self.mistake(_DIFFERS)))
        if any(question != self.question for question in call.asked):
            raise Fault(str(self.mistake("has two prompts. Make a problem of each")))
        if error:
            reason = self._explain(error)
            return Failed(reason.replace(f"{work.workspace}/", "") if work.workspace else reason)
        return self._verdict(result)

    def mistake(self, what: str) -> InputError:
        where = f"{Path(self.code.co_filename).name}, line {self.line}"
        return InputError(
            f"{where}: the problem {self.name!r} {what}{'.' * (what[-1] not in '.?')}"
        )

    def _probe(self) -> Question:
        call = Call(self.folders)
        _, error = self._call(call)
        if call.asked:
            return call.asked[0]
        if error:
            raise self.mistake(f"failed before its prompt: {self._explain(error)}") from error
        raise self.mistake("asks nothing. Its function must call promptval or promptdir")

    def _call(self, call: Call) -> tuple[Any, BaseException | None]:
        token = CALL.set(call)
        try:
            return self.function(), None
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit(0) is no pass, and pytest's helpers raise these
            return None, error
        finally:
            CALL.reset(token)

    def _verdict(self, result: Any) -> CheckResult:
        if result is None and inspection.only_asserts(self.function):
            return Passed()
        if (result is None and inspection.short_circuits(self.function)) or _is_empty(result):
            return Failed()
        if type(result).__module__ == "numpy" and result.size == 1:
            result = result.item()
        if not (isinstance(result, Real | Decimal) and 0 <= float(result) <= 1):
            got = shorten(repr(result), 200)
            raise Fault(str(self.mistake(f"returned {got}, not a bool or a score from 0 to 1")))
        return Passed() if result == 1 else Failed(score=float(result))

    def _explain(self, error: BaseException) -> str:
        file = self.code.co_filename
        text = shorten(describe(error), 1000)
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == file]
        return f"{text} ({Path(file).name}, line {lines[-1]})" if lines else text


def _is_empty(result: Any) -> bool:
    """As `text and text[0] == "A"` is for an empty answer."""
    return isinstance(result, str | list) and not result
