# cython: wraparound=False
"""Splits a line of text into its numbers and its template, which is the text with `#` for each number.

`X: 0.12  Y: -3` has the template `X: # Y: #`. A sketch prints few templates, so what each means is
worked out once (line_forms.py), and only this loop meets every byte.
"""

import math
from array import array

MAX_LINE_BYTES = 1024
_SPACE, _TAB, _NUMBER, _NOT_A_NUMBER, _PLUS, _MINUS, _POINT, _CARET, _UNDERSCORE = b" \t#@+-.^_"
_ZERO, _NINE, _A, _E, _X, _Z = b"09aexz"


def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


def _lower(byte: int) -> int:
    return byte | 0x20


def _is_in_word(byte: int) -> bool:
    return _A <= _lower(byte) <= _Z or _is_digit(byte) or byte in (_UNDERSCORE, _CARET)


class LineScanner:
    def __init__(self) -> None:
        self.numbers = array("d", bytes(8 * MAX_LINE_BYTES))
        self._template, self._text = array("B", bytes(MAX_LINE_BYTES)), b""
        self._last, self._value = b"", 0.0
        self._start = self._end = 0

    def scan(self, text: bytes, start: int, end: int) -> bytes:
        """Gives the template of `text[start:end]`, and fills `numbers`. It has at most MAX_LINE_BYTES."""
        self._text, self._start, self._end = text, start, end
        at, size, count, before, same = start, 0, 0, 0, True
        while at < end:
            byte = text[at]
            may_be_number = _is_digit(byte) or byte in (_MINUS, _PLUS, _POINT)
            after = self._read_number(at, before) if may_be_number else at
            if after > at:
                self.numbers[count] = self._value
                count += 1
                byte, at = _NUMBER, after
            else:
                # Firmware often sends the zero that ends its string, which then opens the next line.
                if byte == _TAB or not (byte or size):
                    byte = _SPACE
                elif byte == _NUMBER:
                    byte = _NOT_A_NUMBER
                at += 1
            if byte != _SPACE or (size and before != _SPACE):
                same = same and self._template[size] == byte
                self._template[size] = byte
                size += 1
            before = byte
        if not same or size != len(self._last):
            self._last = bytes(self._template[:size])
        return self._last

    def _byte(self, at: int) -> int:
        return self._text[at] if self._start <= at < self._end else 0

    def _read_number(self, start: int, before: int) -> int:
        """Gives the end of the number that starts here, and sets `_value`. With none, gives `start`."""
        at = first = self._after_sign(start)
        text, end, value, divisor = self._text, self._end, 0.0, 1.0
        while at < end and _is_digit(byte := text[at]):
            value, at = 10 * value + (byte - _ZERO), at + 1
        has_point = self._byte(at) == _POINT and (at > first or not _is_in_word(before))
        at += has_point
        while has_point and at < end and _is_digit(byte := text[at]):
            value, divisor, at = 10 * value + (byte - _ZERO), 10 * divisor, at + 1
        if at == first + has_point or self._is_part_of_word(start, before, has_point):
            return start
        self._value = (-value if self._byte(start) == _MINUS else value) / divisor
        return self._read_exponent(at) if _lower(self._byte(at)) == _E else at

    def _is_part_of_word(self, start: int, before: int, has_point: bool) -> bool:
        """As in `MPU6050`, `m/s^2`, `ms-2` and `0x68`, but not in `X0.12`."""
        if self._byte(start + 1) == _X and self._byte(start) == _ZERO and _is_in_word(self._byte(start + 2)):
            return True
        if has_point:
            return False
        return _is_in_word(self._byte(start - 2) if before == _MINUS else before)

    def _read_exponent(self, start: int) -> int:
        at = self._after_sign(start + 1)
        if not _is_digit(self._byte(at)):
            return start
        exponent = 0
        while _is_digit(self._byte(at)):
            exponent = min(10 * exponent + self._byte(at) - _ZERO, 300)
            at += 1
        self._value *= math.pow(10.0, -exponent if self._byte(start + 1) == _MINUS else exponent)
        return at

    def _after_sign(self, at: int) -> int:
        byte = self._byte(at)
        return at + 1 if byte in (_MINUS, _PLUS) else at
