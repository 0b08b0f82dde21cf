"""What `classic` and `gplearn` do alike around the evolution itself."""

from abc import ABC, abstractmethod

import numpy as np

from symlab.engine.classic.front import FrontKeeper
from symlab.engine.classic.hyperparameters import in_target_units
from symlab.engine.method import Generation, Improvement, Outcome, Problem, Recipe
from symlab.expression.program import Program
from symlab.model import Equation, Scaling

# How a program was made, in the order of the numbers that stand for these in a breeding plan.
MOVES = ("crossover", "subtree mutation", "hoist mutation", "point mutation", "reproduction", "random")


class PaperEvolution(ABC):
    """Standardised inputs, a front, and gplearn's rule that the last generation's best is the result."""

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self.values = recipe.values
        self.columns = problem.columns
        self.scaling = Scaling.standard(problem.X)
        self.keeper = FrontKeeper(recipe.values["max_nodes"])
        self.solved = False
        self._generation, self._trace = 0, list[Improvement]()
        # The result when a generation has no program that is short enough and can be computed.
        self._constant = self.equation(Program.constant(float(np.median(problem.y))))

    @abstractmethod
    def best(self) -> Program | None:
        """Return the latest generation's program of lowest error, if it has a usable one."""

    def equation(self, program: Program) -> Equation:
        return Equation(program, self.columns, self.scaling)

    def record(
        self, error: float, nodes: int, mean_nodes: float, out_of_bag: float | None, move: str = ""
    ) -> Generation:
        """Apply the stopping criterion to a generation's best error, and describe it. `move` made its best program."""
        self._generation += 1
        if (best := self.best()) and not (self._trace and self._trace[-1].program == best):
            error_in_units = float(in_target_units(error, self.values))
            self._trace.append(Improvement(self._generation, move, int(nodes), error_in_units, "", "", best))
        self.solved = bool(error <= self.values["stopping_criteria"])
        out_of_bag = None if out_of_bag is None else in_target_units(out_of_bag, self.values)
        return Generation(in_target_units(error, self.values), int(nodes), float(mean_nodes), out_of_bag)

    def peek(self) -> Outcome:
        front = self.keeper.front()
        if best := self.best():
            return Outcome(self.equation(best), front)
        return Outcome(front[-1].equation if front else self._constant, front)

    def finish(self) -> Outcome:
        return self.peek()._replace(trace=tuple(self._trace))
