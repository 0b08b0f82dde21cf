"""The operators' derivatives, from the formulas in their records, as instructions that compiled code follows.

An instruction is (opcode, x, y), where x and y number its operands: the arguments `a` and `b`, the value `v`, and
then the results of the instructions before it.
"""

import numpy as np

from symlab.expression.operators import OPERATORS, Operator
from symlab.expression.parser import parse
from symlab.fitting.kernels import NAMES, OPCODES

OPERANDS = ("a", "b", "v")
MOST_INSTRUCTIONS = 13
# Two opcodes of its own: fill a row with a number, and end with operand x as the result.
NUMBER, RESULT = -1, -2

# By opcode, argument and instruction.
INSTRUCTIONS = np.zeros((len(NAMES), 2, MOST_INSTRUCTIONS, 3), dtype=np.int64)
NUMBERS = np.zeros(INSTRUCTIONS.shape[:3])


def _assemble(formula: str, instructions: np.ndarray, numbers: np.ndarray) -> None:
    places = iter(range(MOST_INSTRUCTIONS))

    def emit(opcode: int, x: int = 0, y: int = 0, number: float = 0.0) -> int:
        place = next(places)
        instructions[place], numbers[place] = (opcode, x, y), number
        return len(OPERANDS) + place

    def call(operator: Operator, *operands: int) -> int:
        return emit(OPCODES[operator.name], *operands)

    emit(RESULT, parse(formula, OPERANDS).fold(int, lambda number: emit(NUMBER, number=number), call))


for _name, _opcode in OPCODES.items():
    for _argument, _formula in enumerate(OPERATORS[_name].slopes):
        _assemble(_formula, INSTRUCTIONS[_opcode, _argument], NUMBERS[_opcode, _argument])
